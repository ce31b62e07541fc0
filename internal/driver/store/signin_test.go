package store_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func (w *world) link(s *store.Store, name string) mandate.Token {
	w.Helper()
	_, link, err := s.MakeLink(name, mandate.Reviewer)
	w.ok(err)
	return link
}

func (w *world) session(s *store.Store, name string) mandate.Token {
	w.Helper()
	_, token, err := s.Redeem(w.link(s, name))
	w.ok(err)
	return token
}

func (w *world) signedIn(s *store.Store, what string, token mandate.Token, want bool) {
	w.Helper()
	if _, err := s.Operator(w.Context(), token); (err == nil) != want || err != nil && !errors.Is(err, store.ErrNoOperator) {
		w.Errorf("%s: got %v, want it let in: %v", what, err, want)
	}
}

func TestALinkIsRedeemedOnceAmongProcesses(t *testing.T) {
	w := newWorld(t)
	stores := []*store.Store{w.open(), w.open(), w.open()}
	link := w.link(stores[0], "local:ada")
	var all sync.WaitGroup
	var opened atomic.Int64
	for i := range 12 {
		all.Go(func() {
			if _, _, err := stores[i%3].Redeem(link); err == nil {
				opened.Add(1)
			} else if !errors.Is(err, store.ErrNoLink) {
				t.Error(err)
			}
		})
	}
	if all.Wait(); opened.Load() != 1 || len(must(stores[1].Sessions(t.Context()))) != 1 {
		t.Errorf("the link opened %d sessions", opened.Load())
	}
}

func TestLinksAndSessionsLapse(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	link, token := w.link(s, "local:ada"), w.session(s, "local:ada")
	w.later(mandate.LinkLife)
	if _, _, err := s.Redeem(link); !errors.Is(err, store.ErrNoLink) {
		t.Errorf("an old link: %v", err)
	}
	w.signedIn(s, "a session", token, true)
	w.later(mandate.SessionLife)
	w.signedIn(s, "an old session", token, false)

	first := w.session(s, "local:ada")
	for range 20 {
		w.later(time.Second)
		token = w.session(s, "local:ada")
	}
	w.signedIn(s, "the first of too many", first, false)
	w.signedIn(s, "the last of them", token, true)
}

func TestRemovingAnOperatorEndsItsSessionsAndLinks(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	_, _, err := s.AddOperator("ada", mandate.Admin, "test")
	w.ok(err)
	link, token, namesake := w.link(s, "ada"), w.session(s, "ada"), w.session(s, "local:ada")
	w.ok(s.RemoveOperator("ada", "test"))
	if _, _, err := s.MakeLink("ada", mandate.Reviewer); !errors.Is(err, store.ErrNoOperator) {
		t.Errorf("a link that raced the removal: %v", err)
	}
	_, _, err = s.AddOperator("ada", mandate.Admin, "test")
	w.ok(err)
	if _, _, err := s.Redeem(link); !errors.Is(err, store.ErrNoLink) {
		t.Errorf("its link: %v", err)
	}
	w.signedIn(s, "its session", token, false)
	w.signedIn(s, "that of the account with its name", namesake, true)
}

func TestAPersonHasOneNameAndNobodyElseHasIt(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	name := func(issuer, id, label string) string {
		opened, _, err := s.SignIn(mandate.Subject{Issuer: issuer, ID: id}, label, mandate.Reviewer)
		w.ok(err)
		return opened.Name
	}
	for _, label := range []string{"ada@example.com", "ada@example.com", "renamed@example.com"} {
		if got := name("a", "1", label); got != "oidc:ada@example.com" {
			t.Errorf("as %s she is %s", label, got)
		}
	}
	// Whoever takes another's fallback as a label does not get it.
	squatted := strings.TrimPrefix(mandate.Subject{Issuer: "a", ID: "3"}.Names("ada@example.com")[1], "oidc:")
	seen := map[string]bool{"oidc:ada@example.com": true}
	for _, other := range [][3]string{
		{"a", "2", squatted}, {"a", "3", "ada@example.com"}, {"b", "1", "ada@example.com"}, {"a", "4", "two\nlines"}, {"a", "5", strings.Repeat("x", 300)},
	} {
		got := name(other[0], other[1], other[2])
		if seen[got] || !mandate.Plain(got) || !strings.HasPrefix(got, "oidc:") {
			t.Errorf("%q is named %q", other, got)
		}
		seen[got] = true
	}
	for _, taken := range []string{"oidc:ada@example.com", "local:root", "man_1", "act_1"} {
		if _, _, err := s.AddOperator(taken, mandate.Admin, "test"); err == nil {
			t.Errorf("an operator may be called %s", taken)
		}
	}
}

func TestASubjectHasOneLiveMandateAndNoneToFallBackOn(t *testing.T) {
	w := newWorld(t)
	s, who := w.open(), mandate.Subject{Issuer: "https://login.example", ID: "bot"}
	grant := func(terms mandate.Terms) (mandate.ID, error) {
		terms.Name, terms.Tools, terms.Subject = "agent", must(tool.ParseGlobs("*")), who
		m, _, err := s.Grant(terms, "test")
		return m.ID, err
	}
	bound := func(want mandate.ID, revoked bool) {
		t.Helper()
		if b := must(s.Binding(t.Context(), who)); b.Mandate.ID != want || b.Revoked.IsZero() == revoked {
			t.Fatalf("it has %s since %v, want %s", b.Mandate.ID, b.Revoked, want)
		}
	}
	parent := w.grant(s, "")
	first := must(grant(mandate.Terms{Parent: parent.ID}))
	must(s.Freeze(store.Scope{Mandate: first}, true, "test", ""))
	if _, err := grant(mandate.Terms{}); err == nil || !strings.Contains(err.Error(), string(first)) {
		t.Fatalf("a second mandate: %v", err)
	}
	must(s.Revoke(t.Context(), parent.ID, "test", ""))
	bound(first, false)

	bound(must(grant(mandate.Terms{Expires: w.now().Add(time.Hour)})), true)
	w.later(time.Hour)
	bound(must(grant(mandate.Terms{})), true)

	for _, other := range []mandate.Subject{{Issuer: who.Issuer + "/", ID: who.ID}, {Issuer: who.Issuer, ID: "Bot"}, {Issuer: who.Issuer, ID: "bot\x00"}, {}} {
		if _, err := s.Binding(t.Context(), other); !errors.Is(err, mandate.ErrUnknown) {
			t.Errorf("%q: %v", other, err)
		}
	}
}
