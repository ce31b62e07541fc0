package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

var (
	runAttempts = flag.Int("attempts", 1000, "how many attempts TestLongRun makes at least, with a revocation for each hundred")
	runSeed     = flag.Uint64("seed", 1, "the seed of TestLongRun's calls and faults")
)

// overtime is how much longer than usual a process may have to live.
func overtime() time.Duration { return 5*time.Minute + time.Duration(*runAttempts)*50*time.Millisecond }

// tally counts what happens in a run.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

func (t *tally) of(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

func TestLongRun(t *testing.T) {
	t.Parallel()
	together(t, 2, []part{{"under faults", runUnderFaults}, {"beside a gateway that caches", runBesideACache}})
}

func runUnderFaults(t *testing.T) {
	w := newFleet(t, fleetOptions{db: pgtest.Start(t), timeout: "2s"})
	began, counts := time.Now(), &tally{}
	c := &crowd{world: w, tally: counts, random: rand.New(rand.NewPCG(*runSeed, 1))}
	s := &saboteur{world: w, tally: counts, random: rand.New(rand.NewPCG(*runSeed, 2))}
	ctx, disperse := context.WithCancel(t.Context())
	defer c.working.Wait()
	defer s.healing.Wait()
	defer disperse()
	c.working.Go(func() { c.work(ctx) })

	enough := func() bool {
		for _, what := range append(faultKinds, saidStopped, saidOtherwise, string(action.BudgetExhausted), agentsRetries) {
			if counts.of(what) == 0 {
				return false
			}
		}
		return w.sink.counts().Accepted >= *runAttempts && counts.of(revocations) >= *runAttempts/100
	}
	for !enough() {
		for next := w.sink.counts().Accepted + max(*runAttempts/100, 100); w.sink.counts().Accepted < next; {
			before := w.sink.counts().Accepted
			eventually(t, "the nodes go on paying", func() bool { time.Sleep(40 * time.Millisecond); return w.sink.counts().Accepted > before })
		}
		if s.strike(); t.Failed() || time.Since(began) > overtime() {
			t.Fatalf("gave up, with the counts %v", counts.counts)
		}
	}
	s.healing.Wait() // so that whatever a paused node held has its chance to land
	disperse()
	c.working.Wait()
	eventually(t, "nothing is on its way to the sink", func() bool { return w.sink.counts().Delayed == 0 })
	took := time.Since(began)

	found := w.verdict()
	taken := map[string]bool{}
	for _, e := range found.effects {
		if strings.HasPrefix(e.Ref, afterTheCut) || taken[e.Ref] && !e.Dropped {
			if found.violations = append(found.violations, e.Ref); len(found.violations) < 20 {
				t.Errorf("%+v was asked for after its cut was acknowledged, or an agent's retry paid twice", e)
			}
		}
		taken[e.Ref] = true
	}
	var text strings.Builder
	show := func(what string, got, least int) {
		if fmt.Fprintf(&text, "\n%8d  %s", got, what); got < least {
			t.Errorf("the run was too tame to show anything: it had %d of %q, and needs %d", got, what, least)
		}
	}
	show("attempts", found.kinds[ledger.Intent], *runAttempts)
	show("  that were retries", found.retries, 1)
	show("  that were under way at their cut", found.openAtCut, 1)
	show("requests that the sink accepted", len(found.effects), *runAttempts)
	show("requests that its fence refused", w.sink.counts().RefusedPayments, 0)
	show("queued calls", found.kinds[ledger.Proposal], 1)
	show(agentsRetries, counts.of(agentsRetries), 1)
	show("late answers", found.kinds[ledger.Late], 1)
	show("delegations", found.delegations, 1)
	show("revocations", found.kinds[ledger.Cut], *runAttempts/100)
	show("  of a middle mandate", found.middleCuts, 1)
	show("calls refused as revoked", found.refusals[action.MandateRevoked], 1)
	show("calls refused for a budget", found.refusals[action.BudgetExhausted], 1)
	for _, what := range append([]string{saidStopped, saidOtherwise}, faultKinds...) {
		show(what, counts.of(what), 1)
	}
	show("duplicates that the sink dropped after a report said stopped", found.lateDuplicates, 0)
	show("VIOLATIONS", len(found.violations), 0)
	t.Logf("seed %d, %s, and %s to judge:%s", *runSeed, took.Round(time.Second), (time.Since(began) - took).Round(time.Second), &text)
}
