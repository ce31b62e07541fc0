package e2e

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/store/postgres"
)

const (
	nodeKills     = "faults: a node killed"
	shortPauses   = "faults: a node paused"
	longPauses    = "faults: a node paused until others took over"
	shortHoles    = "faults: a black hole before the database"
	longHoles     = "faults: a black hole until others took over"
	resets        = "faults: connections to the database reset"
	lostCommits   = "faults: the answer to a commit dropped"
	databaseKills = "faults: the database killed"
)

var faultKinds = []string{nodeKills, shortPauses, longPauses, shortHoles, longHoles, resets, lostCommits, databaseKills}

// saboteur deals faults from a shuffled deck. They overlap, but one node is always left alone.
type saboteur struct {
	*world
	*tally
	random  *rand.Rand
	deck    []string
	struck  [3]atomic.Bool
	healing sync.WaitGroup
}

func (s *saboteur) strike() {
	if len(s.deck) == 0 { // with more of those that hold nobody else up
		s.deck = slices.Concat(faultKinds, []string{nodeKills, resets, lostCommits, lostCommits})
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	kind, choice := s.deck[0], s.random.IntN(6)
	s.deck = s.deck[1:]
	lasts := time.Duration(200+s.random.IntN(4000)) * time.Millisecond
	if kind == longPauses || kind == longHoles {
		lasts += postgres.SilentAfter + 2*time.Second
	}
	var sound []int
	eventually(s.t, "two nodes are sound", func() bool {
		sound = slices.DeleteFunc([]int{0, 1, 2}, func(i int) bool { return s.struck[i].Load() })
		return len(sound) > 1
	})
	i := sound[choice%len(sound)]
	m := s.nodes[i]
	until := func(heal func()) {
		s.struck[i].Store(true)
		s.healing.Go(func() {
			time.Sleep(lasts)
			heal()
			s.struck[i].Store(false)
		})
	}

	switch kind {
	case nodeKills:
		s.restart(m)
	case databaseKills:
		s.db.Restart(s.t)
	case shortPauses, longPauses:
		until(m.Load().freeze())
	case shortHoles, longHoles:
		m.link.Hold()
		until(m.link.Release)
	case resets:
		m.link.Reset()
		until(m.link.Release)
	case lostCommits:
		receive(s.t, m.link.DropAnswerTo([]string{anIntent, anIntent, anOutcome}[choice/2], itsCommit))
	}
	s.add(kind)
}
