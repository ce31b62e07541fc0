package console

import (
	"slices"
	"strings"
	"testing"
)

func TestNoCellActsOrHides(t *testing.T) {
	for text, want := range map[string]string{
		"bank/pay-out":         "bank/pay-out",
		"2027-01-31T09:00:00Z": "2027-01-31T09:00:00Z",
		"=1+1":                 "'=1+1",
		"+1":                   "'+1",
		"-1":                   "'-1",
		" \u00a0@SUM(A1)":      "' \u00a0@SUM(A1)",
		"＝1":                   "'＝1",
		`a;=1,-2;"+3`:          `a;'=1,'-2;"'+3`,
		"\t=1":                 `\u0009=1`,
		"a\r\n=1\u202e":        `a\u000d\u000a=1\u202e`,
	} {
		if got := inertCell(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestNoLineOfADiffPassesForItsHeader(t *testing.T) {
	var got []string
	for _, line := range diffListing("diff before/a after/a\n--- before/a\n+++ after/a\n@@ -1 +1,2 @@\n--- x\n+++ y\n+diff z\n").Lines {
		got = append(got, line.Class+":"+line.Text)
	}
	if want := []string{"file:a", "muted:@@ -1 +1,2 @@", "bad:--- x", "good:+++ y", "good:+diff z"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if l := diffListing(strings.Repeat("é", maxListing)); l.Left != maxListing {
		t.Errorf("%d bytes are said to be left out", l.Left)
	}
}
