package activity

import (
	"slices"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Term is something that is true of an action, and that it can be found by.
type Term struct{ Field, Value string }

// Any is true of every action.
var Any = Term{}

// Filter chooses the actions of which all that it names is true.
type Filter struct {
	Mandate                                      mandate.ID // with its subtree
	Server, Tool, Verdict, Rule, Category, State string
}

// Terms returns what the filter asks for, the likely rarest first.
func (f Filter) Terms() []Term {
	if terms := f.appendTerms(nil); len(terms) > 0 {
		return terms
	}
	return []Term{Any}
}

func (f Filter) appendTerms(terms []Term) []Term {
	for _, term := range [...]Term{
		{"mandate", string(f.Mandate)}, {"rule", f.Rule}, {"tool", f.Tool}, {"category", f.Category},
		{"state", f.State}, {"verdict", f.Verdict}, {"server", f.Server},
	} {
		if term.Value != "" {
			terms = append(terms, term)
		}
	}
	return terms
}

// Terms returns all that is true of an action. Above are its mandate's ancestors.
func (t *Trail) Terms(above []mandate.ID) []Term {
	terms := Filter{
		Mandate: t.Mandate, Server: t.Tool.Server(), Tool: string(t.Tool),
		Verdict: t.Verdict, Rule: t.Rule, Category: string(t.Category), State: string(t.State),
	}.appendTerms(make([]Term, 0, 8+len(above)))
	for _, id := range above {
		terms = Filter{Mandate: id}.appendTerms(terms)
	}
	return append(terms, Any)
}

// Match reports whether the filter chooses an action.
func (f Filter) Match(t *Trail, above []mandate.ID) bool {
	has := t.Terms(above)
	return !slices.ContainsFunc(f.Terms(), func(term Term) bool { return !slices.Contains(has, term) })
}
