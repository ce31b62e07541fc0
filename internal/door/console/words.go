package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

func shorten(width int, value any) string { return visible.Shorten(asString(value), width) }

// number groups the digits of an integer, or of a decimal in a string.
func number(value any) string {
	if n, ok := value.(*int64); ok && n != nil {
		value = *n
	}
	text := fmt.Sprint(value)
	digits, rest := cutAt(text, func(r rune) bool { return r < '0' || r > '9' })
	for len(digits) > 3 {
		digits, rest = digits[:len(digits)-3], ","+digits[len(digits)-3:]+rest
	}
	return digits + rest
}

func count(n any, one, many string) string { return phrase.Count(number(n), one, many) }

var roughly = phrase.Units{Seconds: " s", Minutes: " min", Hours: " h", Days: " days"}.Roughly

func agoHTML(t, now time.Time) template.HTML {
	switch d := now.Sub(t); {
	case d < -time.Second:
		return timeHTML(t, "in "+roughly(-d))
	case d < 20*time.Second:
		return timeHTML(t, "just now")
	default:
		return timeHTML(t, roughly(d)+" ago")
	}
}

const clockLayout = "2 Jan 2006, 15:04:05 UTC"

func clockHTML(t time.Time) template.HTML { return timeHTML(t, t.UTC().Format(clockLayout)) }

func timeHTML(t time.Time, words string) template.HTML {
	if t.IsZero() {
		return ""
	}
	t = t.UTC()
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, t.Format(time.RFC3339), t.Format(clockLayout), words))
}

// tones colours the states, verdicts, statuses and dispositions. Any other word is grey.
var tones = map[string]string{
	"allow": "good", "applied": "good", "approved": "good", "active": "good", "stopped": "good", "prevented": "good", "robust": "good",
	"enforced": "good", "released": "good", "acknowledged": "warn", "lapsed": "warn", "open": "bad",
	"review": "warn", "pending": "warn", "incomplete": "warn", "completed_after_cut": "warn",
	"deny": "bad", "refused": "bad", "declined": "bad", "rejected": "bad", "revoked": "bad", "uncertain": "bad", "unknown": "bad",
	"started": "info", "accepted": "info", "queued": "info", "frozen": "info", "attested": "info", "transferred": "info",
}

func badgeHTML(value any) template.HTML {
	word := fmt.Sprint(value)
	return template.HTML(`<span class="badge `+tones[word]+`">`) + textHTML(strings.ReplaceAll(word, "_", " ")) + `</span>`
}
