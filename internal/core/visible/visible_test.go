package visible_test

import (
	"testing"

	"github.com/proviso-gate/proviso/internal/core/visible"
)

func TestWhatIsSpeltOut(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë paid €5 to 東京 and שלום 🙂": "Zoë paid €5 to 東京 and שלום 🙂",
		"\x00\t\r\n\x1b\x7f\u0085":     `\u0000\u0009\u000d\u000a\u001b\u007f\u0085`,
		"\u202e\u2066\u200f\u061c":     `\u202e\u2066\u200f\u061c`,
		"\u200b\u00ad\ufe0f\u3164":     `\u200b\u00ad\ufe0f\u3164`,
		"\u2028\U000e0041":             `\u2028\udb40\udc41`,
		"\xff":                         "\ufffd",
	} {
		if got := visible.Line(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	if got := visible.Lines("a\r\nb"); got != "a\\u000d\nb" {
		t.Errorf("got %q", got)
	}
}
