package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/signal"
)

// signal queues the word that a mandate is cut. Its descendants follow in
// [tx.signalChildren], so that a large tree does not slow the cut.
func (t *tx) signal(r notice.Receiver, id mandate.ID) {
	entry := t.append(ledger.Entry{Kind: ledger.Signal, Mandate: id, ID: r.Name, Owner: r.Enforcer})
	t.exec(`INSERT INTO signals_sent (mandate, receiver, enforcer, entry, acknowledged) VALUES ($1, $2, $3, $4, FALSE)
		ON CONFLICT (mandate, receiver) DO UPDATE SET enforcer = $3, entry = $4, acknowledged = FALSE`, string(id), r.Name, r.Enforcer, entry)
	t.post(r.Name, notice.SessionRevoked, entry, id)
}

// signalChildren leaves out those with a cut of their own, which had its own signals.
func (t *tx) signalChildren(m Message) {
	t.exec(insertMessage+`SELECT o.receiver, o.entry, child.id, o.id, o.event, o.queued, o.due, 0, '', 0, ''
		FROM outbox o JOIN mandates child ON child.parent = o.mandate
		WHERE o.receiver = $1 AND o.entry = $2 AND o.mandate = $3 AND child.cut IS NULL`, m.key()...)
}

// acknowledge records that a receiver has taken the last of a cut's signals.
func (t *tx) acknowledge(m Message) error {
	queued, err := t.entry(m.Entry)
	if err == nil {
		t.append(ledger.Entry{Kind: ledger.Acknowledgement, Mandate: queued.Mandate, ID: m.Receiver})
		t.exec(`UPDATE signals_sent SET acknowledged = TRUE WHERE mandate = $1 AND receiver = $2`, string(queued.Mandate), m.Receiver)
	}
	return err
}

// Signalled is how far a receiver has got with a cut.
type Signalled struct {
	Receiver, Enforcer     string
	Acknowledged, Enforced bool
	entry                  int64
}

// signalled also returns the mandate whose cut was the first to bind this one.
func (q *session) signalled(id mandate.ID) (cut mandate.ID, all []Signalled) {
	chain := q.chain(id)
	first := chain.Cut()
	if first == nil {
		return "", nil
	}
	cut = chain[slices.IndexFunc(chain, func(l mandate.Link) bool { return l.Cut != nil && *l.Cut == *first })].ID
	var s Signalled
	q.each(`SELECT receiver, enforcer, acknowledged, entry FROM signals_sent WHERE mandate = $1`, args{string(cut)},
		[]any{&s.Receiver, &s.Enforcer, &s.Acknowledged, &s.entry}, func() { all = append(all, s) })
	for i, s := range all {
		all[i].Enforced = s.Enforcer != "" && slices.ContainsFunc(chain, func(l mandate.Link) bool {
			return q.row(`SELECT entry FROM releases WHERE mandate = $1 AND holder = $2`, args{string(l.ID), s.Enforcer}, new(int64))
		})
	}
	return cut, all
}

// Signalled returns the receivers for which a mandate's cut was queued.
func (s *Store) Signalled(ctx context.Context, id mandate.ID) (all []Signalled, err error) {
	err = s.read(ctx, func(q *session) error {
		_, all = q.signalled(id)
		return nil
	})
	return all, err
}

// Signal queues a mandate's cut for each of these receivers that came after it,
// has since got another enforcer, or was given up on.
func (s *Store) Signal(id mandate.ID, receivers []notice.Receiver) error {
	return s.writeFirst(func(t *tx) error {
		cut, sent := t.signalled(id)
		if cut == "" {
			return fmt.Errorf("%s is not revoked, so there is nothing to signal", id)
		}
		for _, r := range receivers {
			i := slices.IndexFunc(sent, func(s Signalled) bool { return s.Receiver == r.Name })
			if i >= 0 {
				r.Enforcer = cmp.Or(r.Enforcer, sent[i].Enforcer)
			}
			if i < 0 || r.Enforcer != sent[i].Enforcer || !sent[i].Acknowledged && !t.waiting(r.Name, sent[i].entry) {
				t.signal(r, cut)
			}
		}
		return nil
	})
}

// keepTokens is how long a token is known as a repeat. By then it is too old for
// any mandate that it did not cut the first time.
const keepTokens = 7 * 24 * time.Hour

// RevokeSubjects cuts the mandates that a transmitter's event is about, and returns
// them. It returns nil only once that is durable. A repeat cuts nothing, nor does
// an event from before the grant; where the clocks leave that in doubt, it cuts.
func (s *Store) RevokeSubjects(ctx context.Context, event *signal.Revocation, by string) (cut []mandate.ID, err error) {
	digest := sha256.Sum256([]byte(event.Issuer + "\x00" + event.ID))
	words := sealNote(fmt.Sprintf("session-revoked %.200q of %s. %.1000s", event.ID, event.At.Format(time.RFC3339), event.Reason))
	err = s.writeFirst(func(t *tx) error {
		t.exec(`DELETE FROM signals_taken WHERE expires < $1`, int64(at(t.now)))
		repeat := t.row(`SELECT expires FROM signals_taken WHERE digest = $1`, args{digest[:]}, new(int64))
		if !repeat {
			t.exec(`INSERT INTO signals_taken (digest, expires) VALUES ($1, $2)`, digest[:], int64(max(at(t.now.Add(keepTokens)), at(event.At.Add(keepTokens)))))
		}
		for _, who := range event.Subjects {
			id, _ := t.binding(who)
			if earlier := t.chain(id).Cut(); earlier != nil {
				t.keepAgain(*earlier)
			} else if id != "" && !repeat && !t.granted(id).After(event.At.Add(time.Second+mandate.ClockMargin)) {
				t.cut(id, by, words)
				cut = append(cut, id)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, id := range cut {
		_ = s.clear(ctx, &Revocation{Mandate: id}) // the cut stands, and a sweep finishes this
	}
	return cut, nil
}

func (q *session) granted(id mandate.ID) time.Time {
	var index int64
	q.row(`SELECT entry FROM mandates WHERE id = $1`, args{string(id)}, &index)
	grant, err := q.entry(index)
	q.fail(err)
	return grant.Time
}
