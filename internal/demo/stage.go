package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// Stage leaves work for whoever opens the console: a tree of mandates, payments
// that wait for review, and some that are queued for tomorrow. They are proposed
// through the queue, so an approval pays at once, with no agent left running.
func Stage(ctx context.Context, config gateway.Config, version string) error {
	return perform(ctx, config, version, func(Line) {}, (*story).stage)
}

// stagedPayments are made in order. Those that the policy holds each show another category.
var stagedPayments = []struct {
	by, customer string
	amount       int
	delay        time.Duration
	state        string
}{
	{"invoices", "soylent", 4200, 0, client.StateApplied},
	{"refunds", "soylent", 180, 0, client.StateApplied},
	{"invoices", "globex", 1250, 0, client.StatePending},
	{"refunds", "hooli", 89, 0, client.StatePending},
	{"invoices", "umbrella", 3400, 0, client.StatePending},
	{"invoices", "initech", 900, 0, client.StateRefused},
	{"invoices", "soylent", 700, 12 * time.Hour, client.StateQueued},
}

func (s *story) stage(ctx context.Context) error {
	tools, pay := []string{"bank/*"}, []string{"bank/pay"}
	root, err := s.operator.Grant(ctx, client.Terms{
		Name: "accounts-payable", Tools: tools, Expires: time.Now().Add(7 * 24 * time.Hour),
		Budgets: []client.Budget{{Tools: pay, Sum: "amount", Limit: "20000"}},
	})
	if err != nil {
		return err
	}
	agents := map[string]*client.Agent{}
	for name, limit := range map[string]string{"invoices": "10000", "refunds": "500"} {
		m, err := s.operator.Grant(ctx, client.Terms{Name: name, Parent: root.ID, Tools: tools, Budgets: []client.Budget{{Tools: pay, Sum: "amount", Limit: limit}}})
		if err != nil {
			return err
		}
		if agents[name], err = client.NewAgent(client.Config{URL: s.url, Token: m.Token}); err != nil {
			return err
		}
	}
	for _, p := range stagedPayments {
		lookUp := client.Proposal{Tool: "bank/credit_check", Args: fmt.Appendf(nil, `{"customer":%q}`, p.customer)}
		payment := client.Proposal{Tool: "bank/pay", Args: fmt.Appendf(nil, `{"customer":%q,"amount":%d}`, p.customer, p.amount), At: time.Now().Add(p.delay)}
		if err := reach(ctx, agents[p.by], lookUp, client.StateApplied); err != nil {
			return err
		}
		if err := reach(ctx, agents[p.by], payment, p.state); err != nil {
			return err
		}
	}
	return nil
}

// reach proposes a call, and waits for it to come to a state.
func reach(ctx context.Context, by *client.Agent, p client.Proposal, state string) error {
	a, err := by.Propose(ctx, p)
	for err == nil && a.State != state {
		if !a.Active || a.State == client.StatePending {
			return fmt.Errorf("%s %s is %s, and should be %s", p.Tool, p.Args, a.State, state)
		}
		time.Sleep(10 * time.Millisecond) // a long poll would wait for the reviewer
		a, err = by.Action(ctx, a.ID)
	}
	return err
}
