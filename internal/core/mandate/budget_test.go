package mandate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func TestDelegationNarrowsBudgetsAndDepth(t *testing.T) {
	all, _ := tool.ParseGlobs("*")
	pay, _ := tool.ParseGlobs("bank/pay")
	below := func(parent mandate.Chain, terms mandate.Terms) (mandate.Chain, error) {
		terms.Name, terms.Tools = "agent", all
		m, err := mandate.New("man_1", terms, parent, time.Now())
		return append(mandate.Chain{{Mandate: m}}, parent...), err
	}
	root, _ := below(nil, mandate.Terms{Levels: new(2), Budgets: []mandate.Budget{{Sum: "amount", Limit: "100"}}})
	child, _ := below(root, mandate.Terms{})
	leaf, _ := below(child, mandate.Terms{})
	budget := func(b mandate.Budget) mandate.Terms { return mandate.Terms{Budgets: []mandate.Budget{b}} }

	for _, c := range []struct {
		parent mandate.Chain
		terms  mandate.Terms
		words  string // of the refusal, if there is to be one
	}{
		{child, budget(mandate.Budget{Sum: "amount", Limit: "100.00"}), ""},
		{child, budget(mandate.Budget{Limit: "500"}), ""},
		{child, budget(mandate.Budget{Sum: "amount", Limit: "100.01"}), "can only narrow"},
		{child, budget(mandate.Budget{Sum: "amount", Limit: "101", Tools: pay}), "can only narrow"},
		{child, budget(mandate.Budget{Sum: "amount", Limit: "-1"}), "plain number"},
		{child, budget(mandate.Budget{Sum: "amount", Limit: "1e999999999"}), "plain number"},
		{child, budget(mandate.Budget{Limit: "1.5"}), "whole number"},
		{child, budget(mandate.Budget{Limit: "1", Seconds: -1}), "window"},
		{child, budget(mandate.Budget{Sum: "a..b", Limit: "1"}), "order.total"},
		{root, mandate.Terms{Levels: new(1)}, ""},
		{root, mandate.Terms{Levels: new(2)}, "can only narrow"},
		{root, mandate.Terms{Levels: new(-1)}, "from 0"},
		{leaf, mandate.Terms{}, "may not delegate"},
	} {
		_, err := below(c.parent, c.terms)
		if (err == nil) != (c.words == "") || err != nil && !strings.Contains(err.Error(), c.words) {
			t.Errorf("%+v gave %v, want %q", c.terms, err, c.words)
		}
	}
}
