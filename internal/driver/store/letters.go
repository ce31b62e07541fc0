package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Letters go from one node to another through the database, so that nodes need no
// address for each other. They are no events, and are not in the ledger. They may
// hold what a server or a user said, so only a holder of the ledger's key can read
// or write one.

const (
	// MaxLetter is the most bytes of one.
	MaxLetter      = 16 << 20
	lettersKeptFor = time.Minute
	collectEvery   = 50 * time.Millisecond
)

const selectLastLetter = `SELECT coalesce(max(number), 0) FROM letters`

// ErrLongLetter means that it is past [MaxLetter].
var ErrLongLetter = errors.New("it is too long to pass between nodes")

// Self is this process's name as a recipient.
func (s *Store) Self() string { return s.process }

// Reachable reports whether a process is known to be present.
func (s *Store) Reachable(ctx context.Context, process string) (present bool) {
	return s.read(ctx, func(q *session) error {
		present = q.presence(process) == Present
		return nil
	}) == nil && present
}

// Post leaves a letter for a process, or with no name for all.
func (s *Store) Post(to string, letter []byte) error {
	if len(letter) > MaxLetter {
		return ErrLongLetter
	}
	return s.write(func(t *tx) error {
		envelope, err := envelopeOf(t.key)
		if t.fail(err); err == nil {
			t.leaveLetter(to, envelope.Seal(nil, nil, letter, []byte(to)))
		}
		return nil
	})
}

// leaveLetter never leaves the table without a letter, from which the numbers go on.
func (t *tx) leaveLetter(to string, sealed []byte) {
	t.exec(`INSERT INTO letters (number, recipient, sent, sealed) VALUES ((`+selectLastLetter+`) + 1, $1, $2, $3)`,
		to, int64(at(t.now)), sealed)
	t.exec(`DELETE FROM letters WHERE sent < $1`, int64(at(t.now.Add(-lettersKeptFor))))
}

func envelopeOf(key *ledger.Key) (cipher.AEAD, error) {
	signature, err := key.SignText("proviso letters\n") // which is always the same, and never shown
	if err != nil {
		return nil, err
	}
	secret := sha256.Sum256(signature)
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Collect gives deliver, in order and until ctx ends, each letter for this process
// that has been posted since it enlisted. One may be lost, but none comes twice.
func (s *Store) Collect(ctx context.Context, deliver func(letter []byte, age time.Duration)) {
	m := mailbox{last: s.lastLetter}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(collectEvery):
		}
		_ = s.read(ctx, func(q *session) error { return m.collect(q, deliver) }) // the next round tries again
		if !m.tidyAt.IsZero() && time.Now().After(m.tidyAt) {
			m.tidyAt = time.Time{}
			_ = s.write(func(t *tx) error { // or else the next letter does
				t.leaveLetter("", nil)
				return nil
			})
		}
	}
}

type mailbox struct {
	last   int64     // the number of the letter that was seen last
	tidyAt time.Time // when the letters seen so far can be deleted
}

func (m *mailbox) collect(q *session, deliver func([]byte, time.Duration)) error {
	var newest int64
	if !q.row(selectLastLetter, nil, &newest) {
		return nil
	}
	if newest <= m.last {
		m.last = newest // which a rollback sets back
		return nil
	}
	key, _, err := q.Key(q.ctx)
	if err != nil {
		return err
	}
	envelope, err := envelopeOf(key)
	if err != nil {
		return err
	}
	const page = 16
	var to string
	var sent instant
	var sealed []byte
	for found := page; found == page && q.err == nil; {
		found = 0
		q.each(`SELECT number, recipient, sent, sealed FROM letters WHERE number > $1 AND number <= $2 AND recipient IN ('', $3) ORDER BY number LIMIT $4`,
			args{m.last, newest, q.process, page}, []any{&m.last, &to, &sent, &sealed}, func() {
				found++
				if letter, err := envelope.Open(nil, nil, sealed, []byte(to)); err == nil {
					m.tidyAt = time.Now().Add(lettersKeptFor + time.Second)
					deliver(letter, q.now().Sub(sent.time()))
				}
			})
	}
	if q.err == nil {
		m.last = newest
	}
	return nil
}
