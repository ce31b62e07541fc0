package lab

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Proposal is a doubt for one fact.
type Proposal struct {
	Faults int                 `json:"faults"`
	Drift  float64             `json:"drift"`
	Scales map[string]float64  `json:"scales,omitempty"`
	Swaps  map[string][][2]any `json:"-"` // of the labels that lack some
	MaxAge string              `json:"max_age,omitzero"`
}

// yaml returns the keys to put into the policy.
func (p Proposal) yaml(fact policy.Input) string {
	var fields, relative []string
	for _, f := range fact.Fields {
		if scale, ok := p.Scales[f.Name]; ok {
			fields = append(fields, fmt.Sprintf("      %s: {scale: %s}\n", f.Name, numeral(scale)))
		}
		if swaps := p.Swaps[f.Name]; swaps != nil {
			pairs := each(swaps, func(swap [2]any) string { return fmt.Sprintf("[%s, %s]", scalar(swap[0]), scalar(swap[1])) })
			fields = append(fields, fmt.Sprintf("      %s: {swaps: [%s]}\n", f.Name, strings.Join(pairs, ", ")))
		}
		if f.Relative {
			relative = append(relative, f.Name)
		}
	}
	text := fmt.Sprintf("facts:\n  %s:\n", fact.Fact.Name)
	if p.MaxAge != "" {
		text += fmt.Sprintf("    max_age: %s\n", p.MaxAge)
	}
	if fields != nil {
		text += "    fields: # beside each one's other keys\n" + strings.Join(fields, "")
	}
	text += fmt.Sprintf("    doubt: {faults: %d, drift: %s", p.Faults, numeral(p.Drift))
	if fact.Fact.Box {
		text += ", shape: box"
	}
	if relative != nil {
		text += fmt.Sprintf(", relative: [%s]", strings.Join(relative, ", "))
	}
	return text + "}\n"
}

func scalar(label any) string {
	if word, ok := label.(string); ok {
		return strconv.Quote(word)
	}
	return string(strictjson.AppendCanonical(nil, label))
}

// amended returns the policy with a proposal's own text pasted in, so that what
// is tried is what the user gets.
func (c *calibrator) amended(proposal *Proposal) (*policy.Policy, policy.Input, error) {
	if proposal == nil {
		return c.policy, c.fact, nil
	}
	text, err := paste(c.source, proposal.yaml(c.fact), c.fact.Fact.Name)
	var p *policy.Policy
	if err == nil {
		p, err = policy.Parse("the policy", text, c.policy.Files().Read)
	}
	if err != nil {
		return nil, policy.Input{}, fmt.Errorf("the doubt that the records show cannot be declared: %w", err)
	}
	facts := p.Declared()
	return p, facts[slices.IndexFunc(facts, func(in policy.Input) bool { return in.Name == c.fact.Fact.Name })], nil
}

func paste(source []byte, patch, fact string) ([]byte, error) {
	root, err := yamlfile.Parse("the policy", source)
	if err != nil {
		return nil, err
	}
	flat, err := root.JSON() // without anchors, through which a change would reach other facts
	if err != nil {
		return nil, err
	}
	var whole, part yaml.Node
	if err := yaml.Unmarshal(flat, &whole); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal([]byte(patch), &part); err != nil {
		return nil, err
	}
	merge(whole.Content[0], part.Content[0], nil, []string{"facts", fact, "doubt"})
	return yaml.Marshal(&whole)
}

// merge adds one mapping's keys to another. At the path whole it replaces.
func merge(into, from *yaml.Node, path, whole []string) {
	if from.Kind != yaml.MappingNode || into.Kind != yaml.MappingNode || slices.Equal(path, whole) {
		*into = *from
		return
	}
	for entry := range slices.Chunk(from.Content, 2) {
		at := 0
		for at < len(into.Content) && into.Content[at].Value != entry[0].Value {
			at += 2
		}
		if at == len(into.Content) {
			into.Content = append(into.Content, entry[0], new(yaml.Node))
		}
		merge(into.Content[at+1], entry[1], append(path, entry[0].Value), whole)
	}
}
