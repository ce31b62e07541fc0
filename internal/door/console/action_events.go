package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// event is an entry of the ledger, as people are told it.
type event struct {
	ledger.Entry
	Fields      json.RawMessage
	Title, Tone string
	Grounds     *client.Grounds
	Note        excerpt
	Payloads    []shownPayload
	Erased      bool   // it had payloads that are gone
	Damage      string // why its payloads cannot be shown
}

type shownPayload struct {
	excerpt
	Label  string
	Folded bool
}

// story tells an action's entries in order, and leaves out what each only repeats.
type story struct {
	alone    bool // it is of one entry, so attempts cannot be counted
	attempts int
	args     string
	grounds  string
}

var payloadLabels = map[ledger.PayloadName]string{
	ledger.Args: "Arguments", ledger.Result: "Result", ledger.Error: "The server's error", ledger.Meta: "The client's _meta", ledger.Grounds: "Grounds, as recorded",
}

func (s *story) tell(entry client.Entry) (e event, err error) {
	if e.Entry, err = ledger.Decode(entry.Fields); err != nil {
		return e, err
	}
	e.Fields, e.Erased = entry.Fields, len(entry.Payloads) < len(e.Digests)
	e.Title, e.Tone = s.title(&e.Entry), tones[string(e.State)]
	if e.Kind == ledger.Refusal {
		e.Tone = "bad"
	}
	for _, name := range slices.Sorted(maps.Keys(entry.Payloads)) {
		text, kind := entry.Payloads[name], ledger.PayloadName(name)
		shown := shownPayload{excerptOf(text, maxPayload), cmp.Or(payloadLabels[kind], strings.TrimSuffix(sentence(name), ".")), true}
		switch kind {
		case ledger.Note:
			e.Note = shown.excerpt
			continue
		case ledger.Grounds:
			if e.Grounds = s.newGrounds(text); e.Grounds != nil || s.grounds != "" {
				continue
			}
		case ledger.Args:
			if text == s.args {
				continue
			}
			s.args, shown.Folded = text, false
		default:
			shown.Folded = kind != ledger.Result && kind != ledger.Error && !s.alone
		}
		e.Payloads = append(e.Payloads, shown)
	}
	return e, nil
}

// newGrounds returns nil if they are the same as the last, as when an approved call is decided again.
func (s *story) newGrounds(text string) *client.Grounds {
	var g client.Grounds
	if json.Unmarshal([]byte(text), &g) != nil {
		s.grounds = ""
		return nil
	}
	var lookups []int64
	for _, f := range g.Facts {
		lookups = append(lookups, f.Index)
	}
	gist := fmt.Sprint(g.Verdict, g.Reason, lookups)
	if gist == s.grounds {
		return nil
	}
	s.grounds = gist
	return &g
}

var eventTitles = map[ledger.Kind]string{
	ledger.Proposal: "Queued", ledger.Request: "Put to reviewers", ledger.Approval: "Approved", ledger.Rejection: "Rejected",
	ledger.Expiry: "Its time ran out", ledger.Cancellation: "Cancelled", ledger.Transfer: "Taken over", ledger.Refusal: "Refused",
	ledger.Outcome: "Outcome", ledger.Late: "Late answer", ledger.Lookup: "Its outcome is looked up", ledger.Resolution: "Resolved",
	ledger.FollowUp: "Followed up", ledger.Run: "The run began", ledger.Erasure: "Payloads erased",
	ledger.Lost: "The database was restored, and may have lost what became of it",
}

func (s *story) title(e *ledger.Entry) string {
	switch {
	case e.Kind == ledger.Intent && e.Intent != 0:
		return "A further round committed"
	case e.Kind == ledger.Intent:
		if s.attempts++; s.attempts == 1 {
			return "Committed"
		}
		return "Committed again"
	case e.Kind == ledger.Approval && e.State == action.Pending:
		return "Approved, and waits for another reviewer"
	case e.Step != nil:
		return fmt.Sprint("Planned step ", *e.Step)
	}
	return cmp.Or(eventTitles[e.Kind], strings.TrimSuffix(sentence(strings.ReplaceAll(string(e.Kind), "_", " ")), "."))
}
