package e2e

import (
	"sync"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// TestTwelveFaults has the twelve rows of docs/reference/testing.md, each with three gateways on one
// PostgreSQL. The judge has the last word on every one.
func TestTwelveFaults(t *testing.T) {
	t.Parallel()
	needPauses(t)
	pgtest.Shared(t)
	together(t, 6, []part{ // those that wait longest come first
		{"05 paused after the commit", pausedAfterTheCommit},
		{"08 lost events and a partitioned lease holder", eventsAndLeases},
		{"06 cut off from the database", cutOffFromTheDatabase},
		{"09 stepped clocks", steppedClocks},
		{"10 failover, restore and a full disk", theDatabaseGoesBack},
		{"04 paused inside the transaction", pausedInsideTheTransaction},
		{"03 the revoker or the database is killed", killedWhileRevoking},
		{"02 killed at each step", killedAtEachStep},
		{"12 the controls fail", func(t *testing.T) {
			failControls(t, func(t *testing.T, control string) *world { return newFleet(t, fleetOptions{control: control}) })
		}},
		{"07 a lost answer and a late request", func(t *testing.T) {
			together(t, 2, []part{
				{"lost", func(t *testing.T) { newFleet(t, fleetOptions{}).theAnswerIsLost() }},
				{"late", func(t *testing.T) { newFleet(t, fleetOptions{timeout: "1s"}).theRequestArrivesAfterNotFound() }},
			})
		}},
		{"11 widening and transfers", func(t *testing.T) { newFleet(t, fleetOptions{}).onlyAnIndependentSuccessorTakesOver() }},
		{"01 revoked during a storm", func(t *testing.T) { newFleet(t, fleetOptions{}).raceThroughAPI()() }},
	})
}

type part struct {
	name string
	test func(*testing.T)
}

// together runs several parts at a time. They mostly wait, and t.Parallel would run only one for each core.
func together(t *testing.T, atOnce int, parts []part) {
	var running sync.WaitGroup
	room := make(chan struct{}, atOnce)
	for _, p := range parts {
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			t.Run(p.name, p.test)
		})
	}
	running.Wait()
}
