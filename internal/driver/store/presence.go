package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// Presence is what is known of a gateway process.
type Presence uint8

const (
	// Gone is a process that can send nothing more. That takes proof.
	Gone Presence = iota
	// Silent is one that has not been heard from. Nobody waits for it, but it may
	// only be paused or cut off, and still send what it had committed.
	Silent
	// Present is one that runs, as far as is known.
	Present
)

// Querier is a pool, or the connection of a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, params ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, params ...any) *sql.Row
}

// presence gives one answer about a process throughout a session.
func (q *session) presence(process string) Presence {
	switch process {
	case "":
		return Gone
	case q.process:
		return Present
	}
	known, asked := q.presences[process]
	if !asked {
		if known = q.roll(process)[process]; q.err != nil {
			return Present
		}
		if q.presences == nil {
			q.presences = map[string]Presence{}
		}
		q.presences[process] = known
	}
	return known
}

func (q *session) roll(only string) (found map[string]Presence) {
	if q.err == nil {
		ctx, cancel := q.bounded()
		defer cancel()
		found, q.err = q.db.Presence(ctx, q.querier(), only)
	}
	return found
}

// heardSince reports whether a process that is present has shown so since a moment.
func (q *session) heardSince(process string, moment time.Time) (heard bool) {
	if q.err == nil {
		ctx, cancel := q.bounded()
		defer cancel()
		heard, q.err = q.db.Heard(ctx, q.querier(), process, time.Since(moment))
	}
	return heard
}

// gone reports whether no such process is left to send or to hear anything.
func (q *session) gone(process string) bool { return q.presence(process) == Gone }

// abandoned reports whether an attempt is under way that nobody should wait for.
func (q *session) abandoned(r *row) bool {
	return r.state == action.Started && q.presence(r.process) != Present
}

// takeOver makes an abandoned attempt uncertain.
func (t *tx) takeOver(r *row) {
	if t.gone(r.process) {
		t.settle(r, action.Answer{Outcome: action.Uncertain}, sealNote("the gateway process ended before it recorded an outcome"))
		return
	}
	t.leaveBehind(r, "the gateway process fell silent before it recorded an outcome, and may yet send")
}

// leaveBehind makes an attempt uncertain whose process may yet have an answer.
func (t *tx) leaveBehind(r *row, why string) {
	// Kept apart from the action, which a retry gives another process.
	t.exec(`INSERT INTO strays (action, intent, process) VALUES ($1, $2, $3)`, string(r.id), r.intent, r.process)
	t.settle(r, action.Answer{Outcome: action.Uncertain, Listening: true}, sealNote(why))
}

// strayed reports whether a permit's attempt was taken over from this process.
func (t *tx) strayed(permit *Permit) bool {
	return t.row(`SELECT TRUE FROM strays WHERE action = $1 AND intent = $2 AND process = $3`,
		args{string(permit.Action), permit.Intent, t.process}, new(bool))
}

// quiet reports whether no process is left to send any attempt of an action, or
// to hear its answer.
func (q *session) quiet(r *row) bool {
	var process string
	senders := []string{r.process}
	q.each(`SELECT process FROM strays WHERE action = $1`, args{string(r.id)}, []any{&process}, func() { senders = append(senders, process) })
	for _, sender := range senders {
		if !q.gone(sender) {
			return false
		}
	}
	return true
}
