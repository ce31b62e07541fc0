package bench_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// deployConsole adds an executor and a review rule to the bank.
func deployConsole(b *testing.B) *gateway.Config {
	config := deployBank(b, `executors: {job: {tier: 3, command: echo, args: ['{"status":0}'], tools: [bank/*]}}, `)
	for name, text := range map[string]string{
		"policy.yaml": `{version: 1, rules: [{name: small, tools: [bank/pay, executors/job], allow: true}, {name: large, tools: [bank/pay], review: args.amount > 5000}]}`,
		"trust.yaml":  `{version: 1, tier: 3}`,
	} {
		succeed(b, os.WriteFile(filepath.Join(filepath.Dir(config.Path), name), []byte(text), 0o600))
	}
	return config
}

// filled is a running gateway whose ledger covers six days.
type filled struct {
	admin client.Config
	names []string // words in braces and what they stand for, in pairs

	actions             int64
	committing, folding time.Duration
}

// fill writes a ledger through the store's own operations, so each entry is hashed,
// signed and durable, with its payloads. It leaves out only the doors, the policy and
// the servers. Whatever the size, there are as many mandates, and as much open work.
func fill(b *testing.B, entries int64) *filled {
	const span = 6 * 24 * time.Hour
	var behind atomic.Int64
	behind.Store(int64(span))
	now := func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }
	g := startGateway(b, deployConsole(b), now)
	grant := func(name string, parent mandate.ID, budgets ...mandate.Budget) *mandate.Mandate {
		m, _, err := g.State.Grant(mandate.Terms{Name: name, Parent: parent, Tools: orPanic(tool.ParseGlobs("*")), Budgets: budgets}, "benchmark")
		succeed(b, err)
		return &m
	}
	root, old := grant("root", "", mandate.Budget{Reviews: true, Limit: "1000000000"}), grant("old", "")
	agents := make([]*mandate.Mandate, 20)
	for i := range agents {
		agents[i] = grant(fmt.Sprint("agent ", i), root.ID)
	}
	h := history{g.State, orPanic(g.State.Policies(b.Context(), "", 1, 1))[0].Policy, now}
	oldest := h.act(old, "bank/pay", action.Review, 0)
	for i := range 3 {
		h.act(agents[0], "bank/close", action.Allow, int64(i))
	}

	// Of 20 actions, one is denied and one approved. They come to 41 entries.
	f := &filled{actions: entries*20/41 + 1}
	var next atomic.Int64
	var calling sync.WaitGroup
	began := time.Now()
	for range min(256, entries/200+1) { // a small ledger's would cover too much time at once
		calling.Go(func() {
			for i := next.Add(1); i <= f.actions; i = next.Add(1) {
				behind.Store(int64(float64(span) * float64(f.actions-i) / float64(f.actions)))
				h.act(agents[i/20%20], "bank/pay", action.Verdict(min(i%20, 2)), i)
			}
		})
	}
	calling.Wait()
	behind.Store(0)
	f.committing, began = time.Since(began), time.Now()
	succeed(b, g.State.Fold(b.Context()))
	f.folding = time.Since(began)

	f.admin = serve(b, g)
	const minute = "2006-01-02T15:04"
	f.names = append(f.finish(b, string(old.ID)), "{root}", string(root.ID), "{old}", string(old.ID), "{oldest}", string(oldest), "{early}", "500",
		"{since}", now().UTC().Add(-span/2).Format(minute), "{until}", now().UTC().Add(-span/3).Format(minute))
	return f
}

type history struct {
	*gateway.State
	policy string
	now    func() time.Time
}

// act takes one action to its end, with a reviewer's approval if it needs one.
func (h history) act(m *mandate.Mandate, name tool.Name, verdict action.Verdict, n int64) action.ID {
	args := fmt.Appendf(nil, `{"amount":40,"invoice":%d}`, n)
	values := orPanic(strictjson.ParseObject(args))
	p := &store.Proposal{
		Action: action.NewID(h.now(), rand.Uint64()), Mandate: m, Tool: name, Args: args, Values: values, Fingerprint: action.NewFingerprint(name, values),
		Policy: h.policy, Review: 24 * time.Hour, Withdrawn: func() bool { return false },
		Grounds: action.Grounds{Now: h.now(), Decision: action.Decision{Verdict: verdict, Category: action.Unsafe, Rule: "large", Reason: "the rule holds"}},
	}
	switch verdict {
	case action.Allow:
		p.Grounds.Category, p.Grounds.Rule = action.Robust, "small"
	case action.Deny:
		p.Code = action.Denied
	case action.Review:
		orPanic(0, h.Approve(orPanic(h.Commit(p)).Action, "ada", "", 0))
		p.Action = action.NewID(h.now(), rand.Uint64()) // the same call, made again
	}
	ruling := orPanic(h.Commit(p))
	if ruling.Permit != nil {
		orPanic(0, h.Settle(ruling.Permit, action.Answer{Outcome: action.Applied, Result: []byte(`{"content":[{"type":"text","text":"paid"}]}`)}, nil))
	}
	return ruling.Action
}

// finish adds, through the API, work that waits, a run, and two stops.
func (f *filled) finish(b *testing.B, old string) (names []string) {
	ctx, op := b.Context(), orPanic(client.NewOperator(f.admin))
	var held client.Action
	var stopped client.Mandate
	for _, name := range []string{"stopped", "waiting"} {
		m := orPanic(op.Grant(ctx, client.Terms{Name: name, Tools: []string{"bank/*"}}))
		agent := orPanic(client.NewAgent(client.Config{URL: f.admin.URL, Token: m.Token}))
		for i := range 10 {
			held = orPanic(agent.Propose(ctx, client.Proposal{Tool: "bank/pay", Args: json.RawMessage(fmt.Sprintf(`{"amount":%d}`, 6000+i))}))
			for held.State == client.StateQueued {
				held = orPanic(agent.Action(ctx, held.ID))
			}
		}
		if stopped.ID == "" {
			stopped = m
		}
	}
	run := orPanic(op.Start(ctx, "job", client.Start{}))
	for run.Active && run.Problem == "" {
		run = orPanic(op.Run(ctx, run.ID))
	}
	if run.Steps == 0 {
		b.Fatalf("the run is %+v", run)
	}
	orPanic(op.Stop(ctx, stopped.ID, client.StopRequest{}))
	orPanic(op.Stop(ctx, old, client.StopRequest{}))
	return []string{"{held}", held.ID, "{new}", stopped.ID, "{run}", run.ID}
}
