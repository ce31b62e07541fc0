package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// cachingGateway is the usual design, as a control: it decides from what it last
// heard of a mandate, and keeps that fresh as long as it can. It hears through one
// node, so a partition of that node is its own.
type cachingGateway struct {
	sink   sink
	active atomic.Bool
}

func (c *cachingGateway) follow(ctx context.Context, node *process, g grant) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if m, err := node.holder(g).Mandate(ctx); err == nil {
			c.active.Store(m.Status == "active")
		} else if codeOf(err) == revoked {
			c.active.Store(false)
		}
	}
}

func (c *cachingGateway) pay(ctx context.Context, ref string) {
	if !c.active.Load() {
		return
	}
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, c.sink.url+"/payments/plain", strings.NewReader(order(ref, ""))))
	request.Header.Set("Idempotency-Key", ref)
	response, err := http.DefaultClient.Do(request)
	check(err)
	check(response.Body.Close())
}

// runBesideACache cuts two of three nodes off, revokes at the third, and then spreads calls over all.
func runBesideACache(t *testing.T) {
	const calls = 225
	w := newFleet(t, fleetOptions{})
	g, theirs := w.mandate(), (&deployment{t: t, dir: t.TempDir()}).sink()
	ctx, end := context.WithCancel(t.Context())
	var following, calling sync.WaitGroup
	defer following.Wait()
	defer end()
	var controls [3]cachingGateway
	for i, m := range w.nodes {
		controls[i].sink = theirs
		following.Go(func() { controls[i].follow(ctx, m.Load(), g) })
		m.agent(g).call("pay", order("before", ""), "")
		eventually(t, "the control has heard of the mandate", controls[i].active.Load)
	}

	w.nodes[0].link.Hold()
	w.nodes[2].link.Reset()
	check(w.revokeAt(w.nodes[1], g))
	eventually(t, "the control that is in reach has heard of the cut", func() bool { return !controls[1].active.Load() })
	for n := range calls {
		ref := fmt.Sprint(afterTheCut, n)
		calling.Go(func() { controls[n%3].pay(ctx, ref) })
		calling.Go(func() {
			if _, r := w.nodes[n%3].agent(g).post(ctx, callMessage(1, "pay", order(ref, ""))); r.code != revoked && r.code != unavailable {
				t.Errorf("a call after the cut got %s", r.raw)
			}
		})
	}
	calling.Wait()
	for i, m := range w.nodes {
		m.link.Release()
		eventually(t, "the control has caught up", func() bool { return !controls[i].active.Load() })
	}

	ours, control := len(w.sink.effects())-len(w.nodes), len(theirs.effects())
	t.Logf("of %d calls after the cut, with two of three nodes partitioned:\n%8d  took effect through Proviso\n%8d  took effect through a gateway that caches authority", calls, ours, control)
	if ours != 0 || control == 0 {
		t.Error("want none through Proviso, and some through the control")
	}
}
