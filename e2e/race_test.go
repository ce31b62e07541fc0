package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/report"
)

// storm is agents that call, queue, retry and delegate under one mandate, at
// several gateways and as fast as they can.
type storm struct {
	*world
	nodes  []*process
	grant  grant
	paid   atomic.Int64
	cut    atomic.Bool // the revocation has returned
	halted atomic.Int64
}

const stormClients = 12

func (s *storm) rage(ctx context.Context, clients *sync.WaitGroup) {
	for i := range stormClients {
		clients.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				late := s.cut.Load()
				code := s.act(s.nodes[i%len(s.nodes)], (i/len(s.nodes)+n)%4, fmt.Sprint(s.grant.ID, "-", i, "-", n))
				switch {
				case code == client.CodeMandateRevoked:
					s.halted.Add(1)
					return
				case late && s.control == "":
					s.t.Errorf("after the revocation returned, an agent got %q", code)
				case code == "":
					s.paid.Add(1)
				}
			}
		})
	}
}

// act returns the code of a refusal, if there was one.
func (s *storm) act(node *process, kind int, ref string) string {
	ctx, g := s.t.Context(), s.grant
	switch kind {
	case 0:
		child, err := node.holder(g).Delegate(ctx, client.Terms{Name: "child", Tools: []string{"bank/pay"}})
		if err != nil {
			return codeOf(err)
		}
		g = grant{child.ID, child.Token}
	case 1:
		a, err := node.holder(g).Propose(ctx, client.Proposal{Tool: "bank/repeatable", Args: []byte(order(ref, dropAnswer)), Tries: 3})
		return a.Code + codeOf(err)
	}
	_, r := node.agent(g).post(ctx, callMessage(1, "pay", order(ref, "")))
	return r.code
}

func codeOf(err error) string {
	if refusal, ok := err.(*client.Error); ok { //nolint:errorlint // the client wraps none
		return refusal.Code
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// race revokes a middle mandate during a storm, and then its root. Unless it is
// a control, it returns the report on that.
func (w *world) race(nodes []*process, revoke func(id string)) (r report.Report) {
	root := w.grant()
	middle := &storm{world: w, nodes: nodes, grant: w.grant("--parent", root.ID)}
	sibling := &storm{world: w, nodes: nodes, grant: w.grant("--parent", root.ID)}
	ctx, calm := context.WithCancel(w.t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer calm()
	middle.rage(ctx, &clients)
	sibling.rage(ctx, &clients)

	for _, step := range []struct {
		*storm
		id string
	}{{middle, middle.grant.ID}, {sibling, root.ID}} {
		before := step.paid.Load()
		eventually(w.t, "the agents are at work", func() bool { return step.paid.Load() > before+50 })
		revoke(step.id)
		step.cut.Store(true)
		eventually(w.t, "every agent has been refused", func() bool { return step.halted.Load() == stormClients })
	}
	if w.control != "" {
		return r
	}
	w.account(root.ID, "30s")
	r = w.report(root.ID)
	w.holdAgainstSink(r)
	return r
}

// holdAgainstSink requires that whatever was open at the cut is named, and that
// each certain outcome is the one in the sink's log.
func (w *world) holdAgainstSink(r report.Report) {
	paid, unnamed := map[action.ID]bool{}, w.openAtCut(string(r.Mandate))
	for _, e := range w.sink.effects() {
		paid[action.ID(e.Key)] = true
	}
	applied := 0
	for _, it := range r.Items {
		delete(unnamed, it.Action)
		if !it.Disposition.Open() && paid[it.Action] != (it.State == action.Done) {
			w.t.Errorf("the report has %+v, and that the sink paid it is %v", it, paid[it.Action])
		}
		if it.State == action.Done {
			applied++
		}
	}
	if len(unnamed) > 0 || applied == 0 {
		w.t.Errorf("the report has %d payments, and lacks these that were open at the cut: %v", applied, unnamed)
	}
}

// raceThroughAPI revokes at a gateway that is itself busy.
func (w *world) raceThroughAPI() (round func()) {
	nodes := []*process{w.gateway(), w.gateway(), w.gateway()}
	admin := w.administrator()(nodes[0])
	return func() {
		w.race(nodes, func(id string) { must(admin.Revoke(w.t.Context(), id, client.Remark{})) })
	}
}

func TestRevokingDuringAStorm(t *testing.T) {
	round := newWorld(t, "").raceThroughAPI()
	for range 2 {
		round()
	}
}

func TestRevokingWithWrongClocks(t *testing.T) {
	w := newWorld(t, "")
	nodes := []*process{w.node(fault{Clock: time.Hour}), w.node(fault{Clock: -time.Hour}), w.gateway()}
	for _, clock := range []time.Duration{time.Hour, -time.Hour} {
		r := w.race(nodes, func(id string) { w.revoker(fault{Clock: clock}, id).acknowledges(true) })
		since := w.ledger()[r.Cut.Entry : r.Entry+1]
		latest, skew := since[0].Time, time.Duration(0)
		for _, e := range since {
			if skew = max(skew, latest.Sub(e.Time)); e.Time.After(latest) {
				latest = e.Time
			}
		}
		// A cut that is dated an hour ahead comes before its report all the same.
		if got := r.Window; got.Skew != skew.Milliseconds() || !got.From.Equal(since[0].Time) || !got.To.Equal(since[len(since)-1].Time) ||
			clock > 0 && !got.To.Before(got.From) || !r.Audit.Passed {
			t.Errorf("with the revoker's clock off by %s, the ledger is out of order by %s, and the report has %+v, %+v", clock, skew, got, r.Audit)
		}
	}
}
