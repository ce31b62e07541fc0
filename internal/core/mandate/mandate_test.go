package mandate

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/testenv"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func globs(texts ...string) tool.Globs {
	gs, err := tool.ParseGlobs(texts...)
	if err != nil {
		panic(err)
	}
	return gs
}

// grant returns the chain of a new mandate, which is named for its depth.
func grant(terms Terms, parent Chain) (Chain, error) {
	m, err := New(ID("man_"+strconv.Itoa(len(parent))), terms, parent, now)
	return append(Chain{{Mandate: m}}, parent...), err
}

func rootTerms() Terms {
	return Terms{Name: "root", Tools: globs("bank/*"), Labels: map[string]string{"team": "ops"}, Expires: now.Add(time.Hour)}
}

func root(t *testing.T) Chain {
	t.Helper()
	chain, err := grant(rootTerms(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

func TestChildInherits(t *testing.T) {
	chain, err := grant(Terms{Name: "child", Tools: globs("bank/pay")}, root(t))
	if err != nil {
		t.Fatal(err)
	}
	m := chain[0]
	if m.Parent != "man_0" || m.Root != "man_0" || m.Depth != 1 || m.Labels["team"] != "ops" || !m.Expires.Equal(now.Add(time.Hour)) {
		t.Errorf("got %+v", m)
	}
}

func TestNewRefuses(t *testing.T) {
	tooManyLabels := map[string]string{}
	for i := range MaxLabels + 1 {
		tooManyLabels[strconv.Itoa(i)] = ""
	}
	for name, c := range map[string]struct {
		parent Chain
		change func(*Terms)
		want   string
	}{
		"blank name":     {nil, func(t *Terms) { t.Name = " " }, "needs a name"},
		"long name":      {nil, func(t *Terms) { t.Name = strings.Repeat("a", MaxText+1) }, "needs a name"},
		"escape in name": {nil, func(t *Terms) { t.Name = "a\x1b[2J" }, "needs a name"},
		"no tools":       {nil, func(t *Terms) { t.Tools = nil }, "at least one tool"},
		"zero glob":      {nil, func(t *Terms) { t.Tools = append(t.Tools, tool.Glob{}) }, "at least one tool"},
		"many tools":     {root(t), func(t *Terms) { t.Tools = slices.Repeat(globs("x/y"), MaxGlobs+1) }, "at most 1000"},
		"many labels":    {nil, func(t *Terms) { t.Labels = tooManyLabels }, "at most 64"},
		"empty key":      {nil, func(t *Terms) { t.Labels[""] = "x" }, "needs a key"},
		"invalid label":  {nil, func(t *Terms) { t.Labels["a"] = "\xff" }, "needs a key"},
		"expired":        {nil, func(t *Terms) { t.Expires = now }, "expired already"},
		"far expiry":     {nil, func(t *Terms) { t.Expires = now.AddDate(8000, 0, 0) }, "too far"},
		"unknown parent": {nil, func(t *Terms) { t.Parent = "man_gone" }, "no such mandate"},
		"revoked parent": {Chain{{Cut: new(int64(0))}}, func(*Terms) {}, "revoked"},
		"wider tools":    {root(t), func(t *Terms) { t.Tools = globs("bank/pay", "bank/**") }, "bank/** is not within"},
		"later expiry":   {root(t), func(t *Terms) { t.Expires = t.Expires.Add(1) }, "ask for no later"},
		"changed label":  {root(t), func(t *Terms) { t.Labels["team"] = "finance" }, `leave out "team"`},
		"added label":    {root(t), func(t *Terms) { t.Labels["admin"] = "" }, `leave out "admin"`},
	} {
		terms := rootTerms()
		c.change(&terms)
		if _, err := grant(terms, c.parent); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	var chain Chain
	for depth := range MaxDepth + 2 {
		var err error
		if chain, err = grant(rootTerms(), chain); (err != nil) != (depth > MaxDepth) {
			t.Fatalf("at depth %d: got %v", depth, err)
		}
	}
}

func TestTermsDoNotChangeAfterTheGrant(t *testing.T) {
	terms := rootTerms()
	chain, err := grant(terms, nil)
	terms.Tools[0], terms.Labels["team"] = globs("**")[0], "finance"
	if m := chain[0]; err != nil || m.Tools.Match("docs/delete") || m.Labels["team"] != "ops" {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestWhatAChildAllowsItsAncestorsAllow(t *testing.T) {
	names := []tool.Name{"bank/pay", "bank/get", "bank/get_all", "bank/resources/read", "docs/get", "docs/prompts/get"}
	someGlobs := rapid.SliceOfN(rapid.StringMatching(`(bank|docs|\*)/(\*|\*\*|get\*|\*get|pay|resources/\*)`), 1, 2)
	someLabels := rapid.MapOfN(rapid.StringMatching(`[ab]`), rapid.StringMatching(`[xy]`), 0, 1)
	testenv.Property(t, func(t *rapid.T) {
		var chain Chain
		for range 40 {
			terms := Terms{Name: "m", Tools: globs(someGlobs.Draw(t, "tools")...), Labels: someLabels.Draw(t, "labels")}
			if hours := rapid.IntRange(0, 3).Draw(t, "hours"); hours > 0 {
				terms.Expires = now.Add(time.Duration(hours) * time.Hour)
			}
			if longer, err := grant(terms, chain); err == nil {
				chain = longer
			}
		}
		for i, child := range chain[:len(chain)-1] {
			parent := chain[i+1]
			if !maps.Equal(child.Labels, parent.Labels) {
				t.Fatalf("the labels %v became %v", parent.Labels, child.Labels)
			}
			for _, name := range names {
				if child.Tools.Match(name) && !parent.Tools.Match(name) {
					t.Fatalf("%s allows %s, and its parent %s does not", child.Tools, name, parent.Tools)
				}
			}
			for hours := range 4 {
				if at := now.Add(time.Duration(hours) * time.Hour); chain[i:].Active(at) == nil && chain[i+1:].Active(at) != nil {
					t.Fatalf("a child outlives its parent at %s", at)
				}
			}
		}
	})
}

func TestActive(t *testing.T) {
	live, end := root(t), now.Add(time.Hour)
	cutAbove := append(root(t), Link{Cut: new(int64(9))}, Link{Cut: new(int64(0))}, Link{Cut: new(int64(4))})
	for name, c := range map[string]struct{ got, want error }{
		"just before expiry":  {live.Active(end.Add(-1)), nil},
		"at expiry":           {live.Active(end), ErrExpired},
		"no chain":            {Chain{}.Active(now), ErrUnknown},
		"revoked ancestor":    {cutAbove.Active(now), ErrRevoked},
		"revoked and expired": {cutAbove.Active(end), ErrRevoked},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if cut := cutAbove.Cut(); cut == nil || *cut != 0 {
		t.Errorf("the cut is %v, not the earliest", cut)
	}
}
