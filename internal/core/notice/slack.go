package notice

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/visible"
)

// maxField is in characters, before the escapes that may make each five. Slack takes 2,000.
const maxField = 300

type object = map[string]any

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Slack returns the notice as a message for an incoming webhook.
//
// Only our own words go where Slack reads markup. Each text of anyone else's is
// a plain field to itself, so that it cannot reorder or pass for another.
func (n Notice) Slack() ([]byte, error) {
	headline, link := n.headline()
	var fields []object
	field := func(name, value string) {
		if value == "" {
			return
		}
		text := []rune(visible.Line(value))
		if len(text) > maxField {
			text = append(text[:maxField], '…')
		}
		fields = append(fields, object{"type": "plain_text", "emoji": false, "text": name + "\n" + slackEscapes.Replace(string(text))})
	}
	field("Mandate", string(n.Mandate))
	field("Its name", n.MandateName)
	field("Tool", string(n.Tool))
	field("Rule", n.Rule)
	field("By", n.By)
	if !n.Expires.IsZero() {
		field("Expires", n.Expires.UTC().Format(time.DateTime)+" UTC")
	}
	text := fmt.Sprintf("*%s*  <%s|%s>", headline, slackEscapes.Replace(n.URL), link)
	blocks := []object{{"type": "section", "text": object{"type": "mrkdwn", "verbatim": true, "text": text}}}
	if fields != nil {
		blocks = append(blocks, object{"type": "section", "fields": fields})
	}
	return json.Marshal(object{"text": headline, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}, json.Deterministic(true))
}

func (n Notice) headline() (headline, link string) {
	switch {
	case n.Event == ReviewRequested && n.Reviewers > 1:
		return fmt.Sprintf("A call waits for %d reviewers.", n.Reviewers), "Open the review"
	case n.Event == ReviewRequested:
		return "A call waits for review.", "Open the review"
	case n.Event == MandateRevoked:
		return "A mandate was revoked, with all below it.", "See what is still running"
	case n.Event == StopReported && n.Status == "stopped":
		return "A stop has reported: the work has stopped.", "Open the report"
	case n.Event == StopReported:
		return "A stop has reported: the work is NOT shown to have stopped.", "Open the report"
	}
	return "This is a test from Proviso.", "Open the console"
}
