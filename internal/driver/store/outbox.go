package store

import (
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
)

const (
	// ClaimFor is how long a message is left to the live process that claimed it.
	ClaimFor = time.Minute
	// KeepMessages is how long one is tried.
	KeepMessages = 72 * time.Hour
)

// Message is one that a process has claimed, and must now settle.
type Message struct {
	Receiver string
	Entry    int64
	Mandate  mandate.ID
	ID       string
	Event    notice.Event
	Attempts int // this one among them
}

// announce queues a message about an entry for each receiver that wants it.
func (t *tx) announce(event notice.Event, entry int64, id mandate.ID) {
	for _, r := range t.receivers() {
		switch {
		case r.Kind == notice.Signals && event == notice.MandateRevoked:
			t.signal(r.Receiver, id)
		case slices.Contains(r.Events, event):
			t.post(r.Name, event, entry, id)
		}
	}
}

const insertMessage = `INSERT INTO outbox (receiver, entry, mandate, id, event, queued, due, attempts, process, claimed, problem) `

func (t *tx) post(receiver string, event notice.Event, entry int64, id mandate.ID) {
	t.exec(insertMessage+`VALUES ($1, $2, $3, $4, $5, $6, $6, 0, '', 0, '')`, receiver, entry, string(id), newID("msg_"), string(event), int64(at(t.now)))
}

const isMessage = ` WHERE receiver = $1 AND entry = $2 AND mandate = $3`

func (m Message) key(more ...any) args {
	return append(args{m.Receiver, m.Entry, string(m.Mandate)}, more...)
}

// Claim takes up to limit of a receiver's messages that are due. No other process
// gets them until they are settled, this one has ended, or [ClaimFor] has passed.
func (s *Store) Claim(ctx context.Context, receiver string, limit int) (claimed []Message, err error) {
	if err := s.read(ctx, func(q *session) error { claimed = q.dueMessages(receiver, s.now(), 1); return nil }); err != nil || claimed == nil {
		return nil, err
	}
	err = s.write(func(t *tx) error {
		claimed = t.dueMessages(receiver, t.now, limit)
		for _, m := range claimed {
			if m.Event == notice.SessionRevoked && m.Attempts == 1 {
				t.signalChildren(m)
			}
			t.exec(`UPDATE outbox SET attempts = $4, process = $5, claimed = $6`+isMessage, m.key(m.Attempts, t.process, int64(at(t.now.Add(ClaimFor))))...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

func (q *session) dueMessages(receiver string, now time.Time, limit int) (due []Message) {
	const window = 128 // more than all processes hold at once
	type held struct {
		Message
		process string
		until   instant
	}
	var all []held
	h := held{Message: Message{Receiver: receiver}}
	q.each(`SELECT entry, mandate, id, event, attempts + 1, process, claimed FROM outbox WHERE receiver = $1 AND due <= $2 ORDER BY due, entry LIMIT $3`,
		args{receiver, int64(at(now)), window}, []any{&h.Entry, &h.Mandate, &h.ID, &h.Event, &h.Attempts, &h.process, &h.until}, func() { all = append(all, h) })
	for _, h := range all {
		// A command is no gateway process, so only time ends its claim.
		if len(due) < limit && (h.until <= at(now) || h.process != "" && q.gone(h.process)) {
			due = append(due, h.Message)
		}
	}
	return due
}

// Delivered ends a message. It counts even if its claim has run out meanwhile.
func (s *Store) Delivered(m Message) error {
	return s.write(func(t *tx) error {
		if !t.row(`SELECT attempts FROM outbox`+isMessage, m.key(), new(int)) {
			return nil
		}
		t.exec(`DELETE FROM outbox`+isMessage, m.key()...)
		t.exec(`UPDATE receivers SET delivered = $2 WHERE name = $1`, m.Receiver, int64(at(t.now)))
		if m.Event == notice.SessionRevoked && !t.waiting(m.Receiver, m.Entry) {
			return t.acknowledge(m)
		}
		return nil
	})
}

func (q *session) waiting(receiver string, entry int64) bool {
	return q.row(`SELECT attempts FROM outbox WHERE receiver = $1 AND entry = $2 LIMIT 1`, args{receiver, entry}, new(int))
}

// Withdraw ends a message that is no longer worth sending.
func (s *Store) Withdraw(m Message) error {
	return s.write(func(t *tx) error {
		t.exec(`DELETE FROM outbox`+isMessage, m.key()...)
		return nil
	})
}

// Undelivered gives a message back, unless another attempt has taken it over.
func (s *Store) Undelivered(m Message, problem string, wait time.Duration) error {
	return s.write(func(t *tx) error {
		t.exec(`UPDATE outbox SET due = $5, problem = $6, process = '', claimed = 0`+isMessage+` AND attempts = $4`,
			m.key(m.Attempts, int64(at(t.now.Add(wait))), problem)...)
		return nil
	})
}

// DropOld gives up the messages that are past [KeepMessages], and counts them by
// receiver. The signals of one cut go together, so the rest cannot pass for all.
func (s *Store) DropOld(ctx context.Context) (dropped map[string]int, err error) {
	before := int64(at(s.now().Add(-KeepMessages)))
	count := func(q *session) {
		var name string
		var n int
		dropped = map[string]int{}
		q.each(`SELECT receiver, count(*) FROM outbox WHERE queued < $1 GROUP BY receiver`, args{before}, []any{&name, &n}, func() { dropped[name] = n })
	}
	if err := s.read(ctx, func(q *session) error { count(q); return nil }); err != nil || len(dropped) == 0 {
		return nil, err
	}
	err = s.write(func(t *tx) error {
		count(&t.session)
		for name, n := range dropped {
			t.exec(`UPDATE receivers SET dropped = dropped + $2 WHERE name = $1`, name, n)
		}
		t.exec(`DELETE FROM outbox WHERE queued < $1`, before)
		return nil
	})
	return dropped, err
}
