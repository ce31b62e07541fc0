package yamlfile

import (
	"strings"
	"testing"
	"time"
)

func TestParseWhen(t *testing.T) {
	now := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2d":                        "2027-01-29T00:00:00Z",
		"2027-01-31T18:00:00+01:00": "2027-01-31T17:00:00Z",
		"2027-01-31 18:00:00Z":      "2027-01-31T18:00:00Z",
		"2027-01-31 18:00:00":       "a time with its zone",
		"2027-03-01":                "such as 2027-03-01T00:00:00Z",
		"01/02/2027":                "give a duration",
	} {
		at, err := ParseWhen(text, now, Ago)
		got := at.Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
