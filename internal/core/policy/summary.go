package policy

import (
	"math/big"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
)

// Summary says what a policy means, for its author to check.
type Summary struct {
	Version  string        `json:"version"`
	Facts    []FactSummary `json:"facts"`
	Rules    []RuleSummary `json:"rules"`
	Warnings []string      `json:"warnings"`
}

// FactSummary describes a declared fact.
type FactSummary struct {
	Name       string         `json:"name"`
	From       []string       `json:"from"`
	Require    string         `json:"require"`
	Key        string         `json:"key,omitzero"`
	When       string         `json:"when,omitzero"`
	MaxAge     string         `json:"max_age,omitzero"`
	Fetch      []string       `json:"fetch,omitempty"`
	SpentBy    []string       `json:"spent_by,omitempty"`
	Supplied   bool           `json:"supplied,omitzero"`
	Faults     int            `json:"faults"`
	Drift      float64        `json:"drift"`
	Box        bool           `json:"box,omitzero"`      // each number may use all of the drift at once
	GrowsBy    float64        `json:"grows_by,omitzero"` // for each GrowsEvery of age that has begun
	GrowsEvery string         `json:"grows_every,omitzero"`
	Branches   float64        `json:"branches"` // at most, were every label read
	Fields     []FieldSummary `json:"fields"`
}

// FieldSummary describes a field, and how wrong it may be.
type FieldSummary struct {
	Name   string           `json:"name"`
	Type   string           `json:"type"`
	Values []string         `json:"values,omitempty"`
	Swaps  bool             `json:"swaps,omitzero"` // a fault can change it
	Range  []jsontext.Value `json:"range,omitempty"`
	// Reach is how far the drift can move it when nothing else moves, in its own units.
	Reach    float64 `json:"reach,omitzero"`
	Growth   float64 `json:"growth,omitzero"`   // what each period of age adds to that
	Relative bool    `json:"relative,omitzero"` // both are shares of its observed size
}

// RuleSummary describes a rule.
type RuleSummary struct {
	Name       string         `json:"name"`
	Line       int            `json:"line"`
	Verdict    action.Verdict `json:"verdict"`
	Tools      []string       `json:"tools"`
	Needs      []string       `json:"needs,omitempty"`
	Reviewers  int            `json:"reviewers,omitzero"` // if more than one
	Expression string         `json:"expression"`
	// Branches is the most that a call of one of its tools is checked on, for
	// each combination of observations.
	Branches float64 `json:"branches"`
}

// Summary describes the policy.
func (p *Policy) Summary() Summary {
	return Summary{p.version, each(p.facts, (*declaration).summary), each(p.rules, p.ruleSummary), p.Warnings()}
}

func (d *declaration) summary() FactSummary {
	s := FactSummary{Name: d.name, From: each(d.from, toolGlob.String), Require: "all",
		MaxAge: d.maxAgeText, SpentBy: each(d.spentBy, toolGlob.String), Supplied: d.supplied}
	s.Fetch = each(d.fetches, func(f *fetch) string { return string(f.tool) })
	if d.anyTool {
		s.Require = "any"
	}
	if len(d.key.parts) > 0 {
		s.Key = d.key.String()
	}
	if d.when != nil {
		s.When = d.when.Canonical
	}
	if d.doubt != nil {
		s.Faults, s.Drift = d.doubt.Faults, d.doubt.Drift
		s.Box, s.GrowsBy, s.GrowsEvery = d.doubt.Box, d.doubt.by, d.doubt.everyText
	}
	all := needed{need: &need{fact: d}, read: slices.Repeat([]bool{true}, len(d.fields))}
	s.Branches = all.mostBranches(s.Faults)
	s.Fields = each(d.fields, func(f *field) FieldSummary { return f.summary(s.Faults, s.Drift, s.GrowsBy) })
	return s
}

func (f *field) summary(faults int, drift, growth float64) FieldSummary {
	s := FieldSummary{Name: f.Name, Type: f.kind, Swaps: f.swaps != nil && faults > 0}
	if f.kind == label {
		s.Values = each(f.Values, expr.Show)
	}
	if f.min != nil {
		s.Range = []jsontext.Value{jsontext.Value(expr.Show(f.min)), jsontext.Value(expr.Show(f.max))}
	}
	if f.drifts() {
		reach := new(big.Rat).Mul(certify.Float(drift).Written(), certify.Float(f.scale).Written())
		if f.kind == "integer" && !f.axis.Relative && growth == 0 {
			reach.SetInt(new(big.Int).Quo(reach.Num(), reach.Denom()))
		}
		s.Reach, _ = reach.Float64()
		s.Growth, _ = new(big.Rat).Mul(certify.Float(growth).Written(), certify.Float(f.scale).Written()).Float64()
		s.Relative = f.axis.Relative
	}
	return s
}

func (p *Policy) ruleSummary(r *rule) RuleSummary {
	s := RuleSummary{Name: r.name, Line: r.node.Position().Line, Verdict: r.verdict, Tools: each(r.tools, toolGlob.String),
		Needs: each(r.needs, func(n *need) string { return n.name }), Reviewers: r.reviewers, Expression: r.test.String()}
	for _, g := range r.tools {
		s.Branches = max(s.Branches, p.plan(example(g.Glob)).branches)
	}
	return s
}
