package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// ErrNoOffer means that no offer of that ID was made to the mandate.
var ErrNoOffer = errors.New("no such offer")

// Offer is queued work that a successor may take over. Nothing moves until the
// successor's own holder accepts.
type Offer struct {
	ID        string      `json:"id"`
	Source    mandate.ID  `json:"source"`
	Successor mandate.ID  `json:"successor"`
	Actions   []action.ID `json:"actions"`
	Accepted  bool        `json:"accepted"`
}

// transferable reports whether a successor could run the action without
// repeating an effect: it was queued, no attempt is in doubt, and it still
// waits or was stopped only by a cut. A directive stays with its run, whose
// executor might otherwise ask again.
func (r *row) transferable() bool {
	return r.proposal != 0 && !r.is(directed) && r.doubts == 0 && (r.state.Waiting() || r.state == action.Cancelled && r.code == action.MandateRevoked)
}

// Offer offers the queued work of a subtree, or only some of it, to a mandate
// that is live, independent of it, and covers that work alone.
func (s *Store) Offer(ctx context.Context, source, successor mandate.ID, only []action.ID, by, note string) (Offer, error) {
	offer := Offer{ID: newID("off_"), Source: source, Successor: successor}
	err := s.read(ctx, func(q *session) error {
		chain, err := q.independent(offer)
		if err != nil {
			return err
		}
		only = slices.Compact(slices.Sorted(slices.Values(only)))
		for _, r := range q.rows(subtree+selectRows+`WHERE proposal <> 0 AND state IN ('queued', 'pending', 'approved', 'cancelled')
			AND mandate IN (SELECT id FROM subtree)`, string(source)) {
			if _, named := slices.BinarySearch(only, r.id); !r.transferable() || r.deadline <= at(s.now()) || len(only) > 0 && !named {
				continue
			}
			if !chain[0].Tools.Match(r.tool) {
				return fmt.Errorf("%s does not cover %s, which %s calls: name only the actions that it covers", successor, r.tool, r.id)
			}
			offer.Actions = append(offer.Actions, r.id)
		}
		if len(offer.Actions) == 0 || len(offer.Actions) < len(only) {
			return fmt.Errorf("%s has no such work to transfer: only queued actions that are unexpired and in no doubt can be", source)
		}
		return nil
	})
	if err != nil {
		return Offer{}, err
	}
	actions, err := json.Marshal(offer.Actions)
	if err != nil {
		return Offer{}, err
	}
	words := sealNote(note)
	return offer, s.write(func(t *tx) error {
		t.append(ledger.Entry{Kind: ledger.Offer, ID: offer.ID, Mandate: source, Successor: successor, By: by}, words)
		t.exec(`INSERT INTO offers (id, source, successor, actions) VALUES ($1, $2, $3, $4)`,
			offer.ID, string(source), string(successor), string(actions))
		return nil
	})
}

func (q *session) independent(o Offer) (successor mandate.Chain, err error) {
	if q.chain(o.Source) == nil {
		return nil, unknownMandate(o.Source)
	}
	if successor = q.chain(o.Successor); successor == nil {
		return nil, unknownMandate(o.Successor)
	}
	if successor.Includes(o.Source) {
		return nil, fmt.Errorf("%s has its authority from %s, so it cannot succeed it: choose an independent mandate", o.Successor, o.Source)
	}
	if err := successor.Active(q.now()); err != nil {
		return nil, fmt.Errorf("%s cannot take over: %w", o.Successor, err)
	}
	return successor, nil
}

// Offers returns the offers made to a mandate.
func (s *Store) Offers(ctx context.Context, successor mandate.ID) (offers []Offer, err error) {
	err = s.read(ctx, func(q *session) error {
		o := Offer{Successor: successor}
		var actions []byte
		q.each(`SELECT id, source, actions, accepted FROM offers WHERE successor = $1 ORDER BY id`,
			args{string(successor)}, []any{&o.ID, &o.Source, &actions, &o.Accepted}, func() {
				o.Actions = nil
				q.fail(json.Unmarshal(actions, &o.Actions))
				offers = append(offers, o)
			})
		return nil
	})
	return offers, err
}

// Acceptance is what became of an offer's work.
type Acceptance struct {
	Offer string                  `json:"offer"`
	Moved map[action.ID]action.ID `json:"moved"` // the new action for each old one
	Left  []action.ID             `json:"left,omitempty"`
}

// Accept moves an offer's work to its successor. What has run or run out since
// the offer stays behind, as does what might repeat an effect. Each new action
// keeps its idempotency keys, and takes the whole path under its new mandate.
// After an error, calling again moves the rest.
func (s *Store) Accept(ctx context.Context, id string, successor mandate.ID) (Acceptance, error) {
	offers, err := s.Offers(ctx, successor)
	if err != nil {
		return Acceptance{}, err
	}
	i := slices.IndexFunc(offers, func(o Offer) bool { return o.ID == id })
	if i < 0 {
		return Acceptance{}, fmt.Errorf("%w to this mandate: %.80q", ErrNoOffer, id)
	}
	offer := offers[i]
	err = s.write(func(t *tx) error {
		if _, err := t.independent(offer); err != nil || offer.Accepted {
			return err
		}
		t.append(ledger.Entry{Kind: ledger.Acceptance, ID: id, Mandate: successor, By: string(successor)})
		t.exec(`UPDATE offers SET accepted = TRUE WHERE id = $1`, id)
		return nil
	})
	if err != nil {
		return Acceptance{}, err
	}

	a := Acceptance{Offer: id, Moved: map[action.ID]action.ID{}}
	var barred error
	err = s.update(offer.Actions, func(t *tx, r *row) {
		chain := t.chain(successor) // afresh: it may be revoked half way
		if barred = cmp.Or(chain.Active(t.now), t.mayGive()); barred != nil {
			return
		}
		if r.transferable() && r.deadline > at(t.now) && !t.beforeRecovery(r) {
			t.transfer(r, &chain[0].Mandate, id)
		}
		if next, err := t.load(r.successor); err == nil && next.mandate == successor {
			a.Moved[r.id] = next.id
		} else {
			a.Left = append(a.Left, r.id)
		}
	})
	if err = errors.Join(err, barred); err != nil {
		return Acceptance{}, fmt.Errorf("%s cannot take over all of it: %w", successor, err)
	}
	return a, nil
}

// beforeRecovery reports whether an action could have been transferred, and sent, in
// entries that are gone.
func (t *tx) beforeRecovery(r *row) bool {
	if t.standing.recovered == 0 {
		return false
	}
	proposal, err := t.entry(r.proposal)
	return err != nil || at(proposal.Time) <= t.standing.recovered
}

func (t *tx) transfer(old *row, successor *mandate.Mandate, offer string) {
	arguments, err := t.arguments(old)
	if err != nil {
		return // they were erased, so there is nothing to take over
	}
	values, err := strictjson.ParseObject(arguments)
	if err != nil {
		return
	}
	fingerprint := action.NewFingerprint(old.tool, values)
	if t.mightRepeat(old, fingerprint, successor.ID) {
		return
	}
	next := &row{
		id: action.NewID(t.now, mathrand.Uint64()), mandate: successor.ID, tool: old.tool, call: callID(successor, fingerprint),
		notBefore: old.notBefore, deadline: old.deadline, tries: old.tries, key: old.key,
	}
	if next.key == "" {
		next.key = old.id
	}
	old.successor = next.id
	old.end(action.Transferred, "", t.now)
	t.record(old, ledger.Entry{Kind: ledger.Transfer, ID: offer, Successor: successor.ID, Related: next.id})
	t.enqueue(next, old.id, seal(ledger.Args, arguments))
	t.exec(`INSERT INTO idempotency_keys (mandate, key, action, fingerprint)
		SELECT $2, key, $3, fingerprint FROM idempotency_keys WHERE action = $1`,
		string(old.id), string(successor.ID), string(next.id))
}

// mightRepeat reports whether an action could do again, under a successor, what
// only its own tree holds it back from, or what the successor has asked for itself.
func (t *tx) mightRepeat(old *row, fingerprint action.Fingerprint, successor mandate.ID) bool {
	for _, r := range t.rows(selectIdentical, callID(t.mandate(old.mandate), fingerprint)) {
		if t.refresh(r); r.call != nil && (r.unheard() || r.state == action.Started || r.state == action.Declined) {
			return true
		}
	}
	var used bool
	return t.row(`SELECT TRUE FROM idempotency_keys WHERE mandate = $2 AND key IN (SELECT key FROM idempotency_keys WHERE action = $1)`,
		args{string(old.id), string(successor)}, &used)
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }
