package tool

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func glob(t *testing.T, text string) Glob {
	t.Helper()
	g, err := ParseGlob(text)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestMatch(t *testing.T) {
	for text, names := range map[string]struct{ in, out []Name }{
		"bank/pay":         {[]Name{"bank/pay"}, []Name{"bank/pay2", "bank/Pay", "xbank/pay", "bank/x/pay"}},
		"bank/get_*":       {[]Name{"bank/get_", "bank/get_a/b"}, []Name{"bank/get", "docs/get_a"}},
		"bank/a*a":         {[]Name{"bank/aa", "bank/aba"}, []Name{"bank/a", "bank/aab"}},
		"bank/Get balance": {[]Name{"bank/Get balance"}, []Name{"bank/Get"}},
		"*/search":         {[]Name{"docs/search"}, []Name{"docs/x/search"}},
		"*":                {[]Name{"bank/pay", "docs/resources/own_tool"}, []Name{"docs/resources/read"}},
		"docs/*":           {[]Name{"docs/resources"}, []Name{"docs/sampling/createMessage", "docs/prompts/get"}},
		"docs/*/read":      {[]Name{"docs/files/read"}, []Name{"docs/resources/read"}},
		"docs/resources*":  {[]Name{"docs/resources_list"}, []Name{"docs/resources/list"}},
		"docs/resources/*": {[]Name{"docs/resources/read", "docs/resources/templates/list"}, []Name{"docs/prompts/get"}},
		"docs/**":          {[]Name{"docs/search", "docs/resources/read"}, []Name{"bank/pay"}},
		"**":               {[]Name{"bank/pay", "docs/roots/list"}, nil},
	} {
		for _, name := range names.in {
			if !glob(t, text).Match(name) {
				t.Errorf("%s does not match %s", text, name)
			}
		}
		for _, name := range names.out {
			if glob(t, text).Match(name) {
				t.Errorf("%s matches %s", text, name)
			}
		}
	}
	if zero := (Glob{}); zero.Match("") || zero.Match("/") || zero.Contains(glob(t, "a/b")) {
		t.Error("the zero glob matches something")
	}
}

func TestParseGlobRefuses(t *testing.T) {
	longest := "a/" + strings.Repeat("b", MaxLength-2)
	glob(t, longest)
	for _, text := range []string{
		"", "pay", "bank/", "/pay", "***", "bank/pa?", "bank/[ab]", "bank/{a,b}", "a/b,a/c", longest + "b",
		" bank/pay", "bank/pay\n", "bank/p\x00", "bank/\xff",
		"bank/pay bank/refund", "bank/ pay", "bank /pay",
	} {
		if _, err := ParseGlobs("a/b", text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestContains(t *testing.T) {
	for _, c := range []struct {
		outer, inner string
		want         bool
	}{
		{"*", "bank/*", true},
		{"bank/*", "bank/get_*", true},
		{"bank/*_*", "bank/get_*", true},
		{"docs/**", "docs/resources/*", true},
		{"**", "*", true},
		{"*", "**", false},
		{"bank/*", "*/pay", false},
		{"bank/get_*", "bank/*", false},
		{"docs/*", "docs/**", false},
		{"docs/*", "docs/resources/read", false},
	} {
		if got := glob(t, c.outer).Contains(glob(t, c.inner)); got != c.want {
			t.Errorf("%s contains %s: got %t", c.outer, c.inner, got)
		}
	}
}

// spell returns each way to join one to n pieces.
func spell(n int, pieces ...string) []string {
	all := append([]string{}, pieces...)
	if n > 1 {
		for _, rest := range spell(n-1, pieces...) {
			for _, piece := range pieces {
				all = append(all, piece+rest)
			}
		}
	}
	return all
}

// Every pair of short globs is tried against every short name.
func TestContainsIsSound(t *testing.T) {
	var globs Globs
	var names []Name
	for _, bare := range spell(3, "*", "a", "roots", "/", "list") {
		globs = append(globs, glob(t, "s/"+bare), glob(t, "*/"+bare))
		names = append(names, Join("s", bare), Join("t", bare))
	}
	for _, outer := range globs {
		if !outer.Contains(outer) {
			t.Errorf("%s does not contain itself", outer)
		}
		for _, inner := range globs {
			if !outer.Contains(inner) {
				continue
			}
			for _, name := range names {
				if inner.Match(name) && !outer.Match(name) {
					t.Fatalf("%s is said to contain %s, but does not match %s", outer, inner, name)
				}
			}
		}
	}
}

func TestGlobs(t *testing.T) {
	var globs Globs
	if err := json.Unmarshal([]byte(`["bank/pay", "docs/*"]`), &globs); err != nil {
		t.Fatal(err)
	}
	if !globs.Match("docs/a") || globs.Match("bank/a") || !globs.Contains(glob(t, "docs/a*")) || globs.Contains(glob(t, "*")) {
		t.Errorf("%s is not the union of its globs", globs)
	}
	if name, ok := globs[0].Exact(); !ok || name != "bank/pay" {
		t.Errorf("got %s, %t", name, ok)
	}
	if _, ok := globs[1].Exact(); ok {
		t.Error("docs/* is exact")
	}
}

func TestParseName(t *testing.T) {
	if n, err := ParseName("docs/resources/read"); err != nil || n.Server() != "docs" || n.Bare() != "resources/read" {
		t.Errorf("got %q, %v", n, err)
	}
	for _, text := range []string{"", "pay", "bank/", "/pay", "a/" + strings.Repeat("b", MaxLength)} {
		if _, err := ParseName(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzGlob(f *testing.F) {
	f.Add("bank/*", "bank/a*b*", "bank/abab")
	f.Add("*/a*ab", "b*/aa*ab", "b/aaab")
	f.Add("docs/*", "docs/**", "docs/prompts/get")
	f.Fuzz(func(t *testing.T, outerText, innerText, nameText string) {
		globs, errGlobs := ParseGlobs(outerText, innerText)
		name, errName := ParseName(nameText)
		if errGlobs != nil || errName != nil {
			return
		}
		outer, inner := globs[0], globs[1]
		if outer.Contains(inner) && inner.Match(name) && !outer.Match(name) {
			t.Errorf("%s is said to contain %s, but does not match %s", outer, inner, name)
		}
		pattern := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(outer.bare), `\*`, `.*`) + `$`)
		bare := strings.ToValidUTF8(name.Bare(), "?")
		if got := match(outer.bare, bare); got != pattern.MatchString(bare) {
			t.Errorf("match(%q, %q) is %t, unlike %s", outer.bare, bare, got, pattern)
		}
	})
}
