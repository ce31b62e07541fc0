package store_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/signal"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

var (
	hook  = notice.Receiver{Name: "hook", Kind: notice.Webhook, Events: notice.Events}
	proxy = notice.Receiver{Name: "proxy", Kind: notice.Signals}
)

func (w *world) declare(s *store.Store, receivers ...notice.Receiver) {
	w.ok(s.Declare(w.Context(), receivers))
}

// claim requires that so many messages are due.
func (w *world) claim(s *store.Store, receiver string, want int) []store.Message {
	w.Helper()
	claimed := must(s.Claim(w.Context(), receiver, 100))
	if len(claimed) != want {
		w.Fatalf("%s has %+v due, want %d", receiver, claimed, want)
	}
	return claimed
}

func (w *world) revoke(s *store.Store, m *mandate.Mandate) {
	must(s.Revoke(w.Context(), m.ID, "test", ""))
}

func TestAReceiverHearsOnlyWhatItAskedForSinceItCame(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	w.revoke(s, w.grant(s, ""))
	w.declare(s, hook, notice.Receiver{Name: "reviews", Kind: notice.Slack, Events: []notice.Event{notice.ReviewRequested}})
	w.claim(s, "hook", 0)

	other := w.open() // which knows of no receiver
	w.declare(other)
	m := w.grant(other, "")
	must(other.Commit(propose(m, action.Review, `{}`)))
	must(other.Commit(propose(m, action.Review, `{}`))) // joins the request
	w.revoke(other, m)
	w.revoke(other, m)
	must(other.RecordReport(m.ID, "inc_1", "test", nil))
	var events []notice.Event
	for _, m := range w.claim(s, "hook", 3) {
		events = append(events, m.Event)
	}
	if w.claim(s, "reviews", 1); !slices.Equal(events, notice.Events) {
		t.Errorf("got %v", events)
	}

	w.later(6 * store.DeclareEvery)
	w.declare(other)
	if w.revoke(other, w.grant(other, "")); len(must(s.Backlogs(t.Context()))) != 0 {
		t.Error("a receiver that nobody declares is kept")
	}
	w.later(store.KeepMessages)
	if dropped := must(s.DropOld(t.Context())); dropped["hook"] != 3 {
		t.Errorf("dropped %v", dropped)
	}
	w.claim(s, "hook", 0)
}

func TestAMessageHasOneSenderAtATime(t *testing.T) {
	w := newWorld(t)
	a, b := w.open(), w.open()
	w.declare(a, hook)
	for range 20 {
		w.revoke(a, w.grant(a, ""))
	}
	var claimed [2][]store.Message
	var racing sync.WaitGroup
	for i, s := range []*store.Store{a, b} {
		racing.Go(func() {
			for range 20 {
				claimed[i] = append(claimed[i], must(s.Claim(t.Context(), "hook", 1))...)
			}
		})
	}
	if racing.Wait(); len(claimed[0])+len(claimed[1]) != 20 {
		t.Fatalf("20 messages were claimed %d and %d times", len(claimed[0]), len(claimed[1]))
	}

	w.later(store.ClaimFor) // both were frozen
	again := w.claim(a, "hook", 20)
	w.ok(b.Undelivered(slices.Concat(claimed[:]...)[0], "too late", 0))
	w.claim(b, "hook", 0)
	w.ok(a.Undelivered(again[0], "it is down", time.Hour))
	w.ok(a.Delivered(again[1]))
	w.ok(a.Close())
	for deadline := time.Now().Add(store.ClaimFor / 2); len(must(b.Claim(t.Context(), "hook", 100))) != 18; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the claims of a process that has ended still hold")
		}
	}
	if backlog := must(b.Backlogs(t.Context()))[0]; backlog.Waiting != 19 || backlog.Delivered.IsZero() {
		t.Errorf("%+v", backlog)
	}
}

func TestACutIsAcknowledgedOnlyWithItsLastSignal(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	root := w.grant(s, "")
	child, earlier := w.grant(s, root.ID), w.grant(s, root.ID)
	w.grant(s, child.ID)
	w.revoke(s, earlier)
	w.declare(s, proxy)
	w.revoke(s, root)
	acknowledged := func(want bool) {
		t.Helper()
		last := must(s.Entries(t.Context(), must(s.Size(t.Context()))-1, 1))[0]
		if got := must(s.Signalled(t.Context(), child.ID))[0]; got.Acknowledged != want || (last.Kind == ledger.Acknowledgement) != want {
			t.Fatalf("%+v, after %+v", got, last)
		}
	}
	deliver := func(m store.Message) { w.ok(s.Delivered(m)) }

	deliver(w.claim(s, "proxy", 1)[0])
	stuck := w.claim(s, "proxy", 1)[0]
	w.ok(s.Undelivered(stuck, "refused", time.Hour))
	deliver(w.claim(s, "proxy", 1)[0]) // its child does not wait for it
	acknowledged(false)

	// What was given up counts for nothing, and a stop queues it again, once.
	w.later(store.KeepMessages + time.Second)
	must(s.DropOld(t.Context()))
	deliver(stuck)
	acknowledged(false)
	for range 2 {
		w.ok(s.Signal(child.ID, []notice.Receiver{proxy}))
	}
	for range 3 {
		acknowledged(false)
		deliver(w.claim(s, "proxy", 1)[0])
	}
	w.ok(s.Signal(root.ID, []notice.Receiver{proxy}))
	acknowledged(true)
}

func TestAnEventCutsOnceAndNothingGrantedAfterIt(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	who := mandate.Subject{Issuer: "https://idp.example", ID: "bot"}
	grant := func() {
		_, _, err := s.Grant(mandate.Terms{Name: "bot", Subject: who, Tools: must(tool.ParseGlobs("*"))}, "test")
		w.ok(err)
	}
	send := func(id string, age time.Duration, want int) {
		t.Helper()
		event := &signal.Revocation{Issuer: who.Issuer, ID: id, At: w.now().Add(-age), Subjects: []mandate.Subject{who}}
		if cut := must(s.RevokeSubjects(t.Context(), event, "signal:idp")); len(cut) != want {
			t.Fatalf("%s cut %v, want %d", id, cut, want)
		}
	}
	send("nobody's", 0, 0)
	grant()
	send("old", time.Minute, 0)
	send("ahead", -30*24*time.Hour, 1)
	send("another", 0, 0)
	w.later(20 * 24 * time.Hour)
	grant()
	send("ahead", -10*24*time.Hour, 0)
	send("by a clock that lags", time.Second, 1)
}
