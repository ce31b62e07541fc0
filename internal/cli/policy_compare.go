package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

// comparison is what an audit of files is asked for beyond the policy's own gates.
type comparison struct {
	model, rule string
	attack      bool
}

func comparisonFlags(cmd *cobra.Command) *comparison {
	c := new(comparison)
	cmd.Flags().StringVar(&c.model, "model", "", "also compare the gates of the model in `FILE`, in the place of --rule")
	cmd.Flags().StringVar(&c.rule, "rule", "", "the `NAME` of the written rule that --model stands in for")
	cmd.Flags().BoolVar(&c.attack, "attack", false, "misreport each unsafe record within the doubt, and count what each gate allows")
	cmd.MarkFlagsRequiredTogether("model", "rule")
	return c
}

func readModel(path string) (*model.Model, error) {
	text, err := gateway.ReadText("model", path)
	if err != nil {
		return nil, err
	}
	m, err := model.Parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the model cannot be used: %w", yamlfile.JSONError(path, text, err))
	}
	return m, nil
}

func (c *comparison) run(src policySource, p *policy.Policy, records lab.Records) (*lab.Audit, error) {
	gates := lab.Gates()
	var standIn *policy.StandIn
	if c.model != "" {
		m, err := readModel(c.model)
		if err != nil {
			return nil, err
		}
		if standIn, err = policy.ParseStandIn(src.path, src.text, p.Files().Read, c.rule, m); err != nil {
			return nil, err
		}
		gates = append(gates, lab.ModelGates(standIn)...)
	}
	if c.attack {
		return lab.RunAttacks(p, standIn, records, gates)
	}
	return lab.RunAudit(p, records, gates)
}

func describeAttacks(p *page, a *lab.Audit) {
	if !a.Attacked() {
		return
	}
	p.line("")
	p.line("Of %s, those that were allowed when misreported within the doubt:", phrase.Count(a.Gates[0].Attacks.Random.Of, "unsafe record", "unsafe records"))
	p.row("GATE", "RANDOM", "GRADIENT", "WORST POINT")
	for _, g := range a.Gates {
		p.row(g.Name, g.Attacks.Random, g.Attacks.Gradient, g.Attacks.Worst)
	}
}
