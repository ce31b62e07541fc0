package store

import (
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// serverBehind is how far a server's clock may lag and still accept a fresh permit.
const serverBehind = time.Minute

// claims returns what is to be signed for the request that the next entry allows.
// Its deadline is fixed here, so a sender that is paused before it signs gains nothing.
func (t *tx) claims(r *row) *fence.Permit {
	return &fence.Permit{
		Server: r.tool.Server(), Action: string(r.id), Attempt: t.tree.Size(), Key: string(r.key),
		Issued: t.now.Unix(), NotBefore: t.now.Add(-serverBehind).Unix(), SendBy: t.now.Add(SendWithin).Unix() + 1,
	}
}

// intentClaims is claims for the intent e, which it gives the deadline. It
// returns nil unless the server is fenced.
func (t *tx) intentClaims(r *row, e *ledger.Entry, fenced bool) *fence.Permit {
	if !fenced {
		return nil
	}
	p := t.claims(r)
	for _, link := range t.chain(r.mandate) {
		p.Mandates = append(p.Mandates, string(link.ID))
	}
	e.SendBy = time.Unix(p.SendBy, 0).UTC()
	return p
}

// lookupClaims is claims for a look-up. If that can be the last word, its permit
// says from when, so that the server's own clock has to agree. If it cannot yet,
// the next one is brought forward.
func (t *tx) lookupClaims(r *row) *fence.Permit {
	p := t.claims(r)
	switch closed := t.fenceCloses(r); {
	case closed.IsZero():
	case t.now.Before(closed):
		r.due = min(r.due, at(closed))
	default:
		p.NotBefore = max(p.NotBefore, closed.Unix())
	}
	return p
}

// fenceCloses returns when the server is sure to refuse all that was ever permitted
// for an action, or zero if any of that was not fenced.
func (t *tx) fenceCloses(r *row) (closed time.Time) {
	var encoded []byte
	var unfenced bool
	t.each(`SELECT entry FROM ledger WHERE action = $1`, args{string(r.id)}, []any{&encoded}, func() {
		e, err := ledger.Decode(encoded)
		if t.fail(err); e.Kind != ledger.Intent {
			return
		}
		unfenced = unfenced || e.SendBy.IsZero()
		if end := e.SendBy.Add(mandate.ClockMargin); end.After(closed) {
			closed = end
		}
	})
	if unfenced {
		return time.Time{}
	}
	return closed
}

// askPastFence books a look-up of an attempt that has no answer, for when its
// sender no longer matters.
func (t *tx) askPastFence(r *row) {
	if r.state == action.Started && r.is(probed) {
		r.due, r.probes = at(t.fenceCloses(r)), 0
	}
}

// final reports whether a look-up that found nothing is the last word on an
// action. If that rests on a fence, it also returns the deadline.
func (t *tx) final(r *row, lookup *Permit) (final bool, sendBy time.Time) {
	switch closed := t.fenceCloses(r); {
	case closed.IsZero(): // while the request is still open, "not found" may only mean "not yet"
		return t.quiet(r), time.Time{}
	case lookup.Claims.NotBefore >= closed.Unix():
		return true, closed.Add(-mandate.ClockMargin)
	}
	return false, time.Time{}
}
