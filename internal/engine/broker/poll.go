package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/smooth"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Scorer is an outside scorer of the smoothing gate.
type Scorer struct {
	// Ask takes {"inputs": […]}, and returns what should be {"votes": […]}, with
	// the digest of the module that answered, if one did. Its error may hold no secret.
	Ask     func(ctx context.Context, question []byte) (answer []byte, module string, err error)
	Timeout time.Duration // for all that one decision asks
}

// poll gathers what the smoothed and monitored rules of a call need.
func (b *Broker) poll(ctx context.Context, p *proposal, facts policy.Facts) (_ policy.Facts, err error) {
	var tripped []string
	if p.Monitors = p.rules.Monitors(p.Tool); len(p.Monitors) > 0 {
		if tripped, err = b.config.Store.Tripped(ctx, p.Monitors); err != nil {
			return facts, err
		}
	}
	asker := &pollster{Broker: b, ctx: ctx, proposal: p}
	facts = p.rules.Gather(&p.judged, facts, asker, tripped...)
	if len(facts.Polls()) > 0 && ctx.Err() != nil { // which is no failure of a scorer
		return facts, store.ErrWithdrawn
	}
	return facts, asker.unavailable
}

// pollster serves one decision.
type pollster struct {
	*Broker
	ctx         context.Context
	proposal    *proposal
	deadlines   map[string]time.Time // by scorer
	unavailable error                // the state was
}

func (p *pollster) Seed(rule string, budget smooth.Budget) (string, error) {
	if o := p.proposal.Outside; o != nil && o.DryRun { // which can let no error through
		return rand.Text(), nil
	}
	err := p.config.Store.Draw(p.proposal.Mandate.ID, p.proposal.Tool, rule, budget)
	if errors.Is(err, store.ErrUnavailable) {
		p.unavailable = err
	}
	return rand.Text(), err
}

func (p *pollster) Votes(name string, inputs []jsontext.Value) ([]bool, string, error) {
	full, err := p.withServers()
	if err != nil {
		return nil, "", err
	}
	scorer, known := full.config.Scorers[name]
	if !known {
		return nil, "", errors.New("it is not configured")
	}
	// Before each batch, since a decision can outlast a cut or a freeze by its whole timeout.
	switch code, err := p.config.Store.Barred(p.ctx, p.config.Now(), p.proposal.Mandate.ID, p.proposal.Tool); {
	case err != nil:
		p.unavailable = err
		return nil, "", err
	case code != "":
		return nil, "", fmt.Errorf("it was not asked, as the call is refused as %s", code)
	}
	if p.deadlines == nil {
		p.deadlines = map[string]time.Time{}
	}
	if p.deadlines[name].IsZero() {
		p.deadlines[name] = time.Now().Add(scorer.Timeout)
	}
	ctx, cancel := context.WithDeadline(p.ctx, p.deadlines[name])
	defer cancel()
	votes, module, err := scorer.votes(ctx, inputs)
	if ctx.Err() != nil {
		err = fmt.Errorf("it did not give all its votes within its timeout, %s", scorer.Timeout)
	}
	if err != nil && p.ctx.Err() == nil {
		p.config.Log.Warn("a scorer failed", "scorer", name, "error", err)
	}
	return votes, module, err
}

func (s Scorer) votes(ctx context.Context, inputs []jsontext.Value) ([]bool, string, error) {
	question, err := json.Marshal(map[string]any{"inputs": inputs})
	if err != nil {
		return nil, "", err
	}
	data, module, err := s.Ask(ctx, question)
	if err != nil {
		return nil, "", err
	}
	var answer struct {
		Votes []bool `json:"votes"`
	}
	if json.Unmarshal(data, &answer) != nil || len(answer.Votes) != len(inputs) {
		return nil, "", errors.New(`its answer is not {"votes": […]}, with true or false for each input`)
	}
	return answer.Votes, module, nil
}
