package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"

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

// count writes a number with the singular or the plural of its noun.
func count(n any, one, many string) string {
	if text := number(n); text != "1" {
		return text + " " + many
	}
	return "1 " + one
}

// roughly gives a duration in its largest useful unit.
func roughly(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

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
