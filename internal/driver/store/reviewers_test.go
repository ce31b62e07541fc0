package store_test

import (
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func TestTwoReviewers(t *testing.T) {
	w := newWorld(t)
	s := w.open()
	id := w.enqueue(s, w.grant(s, ""), `{}`, 1)
	ask := func(reviewers int, policy string) {
		w.try(s, id, func(p *store.Proposal) {
			p.Grounds.Verdict, p.Grounds.Reviewers, p.Policy = action.Review, reviewers, policy
		})
	}
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}

	// One approval does not do for a call that has since come to need two.
	ask(0, "v1")
	w.ok(s.Approve(id, "rita", "", 0))
	ask(2, "v1")
	w.want(s, id, action.Pending)

	first := must(s.Request(t.Context(), id)).Entry
	w.ok(s.Approve(id, "rita", "known", first))
	refused(s.Approve(id, "Rita ", "", first), "another reviewer's")
	w.want(s, id, action.Pending)
	w.ok(s.Approve(id, "sam", "", first))
	w.want(s, id, action.Approved)
	if r := must(s.Request(t.Context(), id)); len(r.Answers) != 2 || r.Answers[0].By != "rita" || r.Answers[0].Note != "known" || r.Reviewers != 2 {
		t.Fatalf("%+v", r)
	}

	// A new request starts from none, and takes no approval that was meant for the old one.
	ask(2, "v2")
	refused(s.Approve(id, "tom", "", first), "another request")
	w.ok(s.Approve(id, "rita", "", 0))
	w.want(s, id, action.Pending)
	w.ok(s.Reject(id, "sam", ""))
	refused(s.Approve(id, "tom", "", 0), "was rejected")
}
