package api

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
)

// Paging is the query of every list. Like [Waiting], it is exported only
// because huma passes over an embedded type that is not.
type Paging struct {
	After string `query:"after" doc:"The next of the page before."`
	Limit int    `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
}

// pageOf pages a list that is short enough to be read whole, in the order of a key.
func pageOf[T any](all []T, p Paging, key func(T) string) client.Page[T] {
	all = slices.DeleteFunc(all, func(item T) bool { return key(item) <= p.After })
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	if len(all) <= p.Limit {
		return client.Page[T]{Items: all}
	}
	return client.Page[T]{Items: all[:p.Limit], Next: key(all[p.Limit-1])}
}

// Waiting is the query of a long poll.
type Waiting struct {
	Wait int `query:"wait" minimum:"0" maximum:"300" doc:"How many seconds the answer may be held back for."`
}

// poll calls look, and again at each new entry (about an action, if one is
// given), until it is content or the wait is over.
func (s *server) poll(ctx context.Context, w Waiting, about action.ID, look func() (content bool, err error)) error {
	waiting, stop := context.WithTimeout(ctx, s.whileValid(ctx, time.Duration(w.Wait)*time.Second))
	defer stop()
	if w.Wait > 0 {
		go func() {
			select {
			case <-s.Closing:
				stop()
			case <-waiting.Done():
			}
		}()
	}
	for {
		size, err := s.Store.Size(ctx) // before the look, so that no entry falls between them
		if err != nil {
			return err
		}
		if content, err := look(); content || err != nil || waiting.Err() != nil {
			return err
		}
		nap, wake := context.WithTimeout(waiting, time.Second) // time runs out, and a process dies, without an entry
		_ = s.Store.AwaitAction(nap, size, about)              // whatever ended it, the next look finds out
		wake()
	}
}

// before reads After, in a list that goes back through the ledger.
func (p Paging) before() (int64, error) {
	if p.After == "" {
		return math.MaxInt64, nil
	}
	before, err := strconv.ParseInt(p.After, 10, 64)
	if err != nil || before <= 0 {
		return 0, invalid("after must be the next of the page before")
	}
	return before, nil
}
