package phrase_test

import (
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/phrase"
)

func TestPhrases(t *testing.T) {
	roughly := phrase.Units{Seconds: "s", Minutes: "m", Hours: "h", Days: "d"}.Roughly
	for want, got := range map[string]string{
		"0 entries": phrase.Count(0, "entry", "entries"), "1 entry": phrase.Count(int64(1), "entry", "entries"),
		"1,000 entries": phrase.Count("1,000", "entry", "entries"),
		"0s":            roughly(-time.Hour), "59s": roughly(59 * time.Second), "90m": roughly(90 * time.Minute),
		"47h": roughly(47 * time.Hour), "2d": roughly(48 * time.Hour),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
