package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/notice"
)

// DeclareEvery is how often a gateway must call [Store.Declare].
const DeclareEvery = time.Minute

// Backlog is how a receiver's messages stand.
type Backlog struct {
	notice.Receiver
	Waiting     int
	Oldest, Due time.Time // of those
	Problem     string    // of the one that was tried most often
	Delivered   time.Time
	Dropped     int
}

type receiverRow struct {
	Backlog
	process  string
	declared instant
}

func (q *session) receivers() (all []receiverRow) {
	var r receiverRow
	var events string
	var delivered instant
	q.each(`SELECT name, kind, events, enforcer, process, declared, delivered, dropped FROM receivers ORDER BY name`, nil,
		[]any{&r.Name, &r.Kind, &events, &r.Enforcer, &r.process, &r.declared, &delivered, &r.Dropped}, func() {
			r.Events, r.Delivered = nil, delivered.time()
			for event := range strings.FieldsSeq(events) {
				r.Events = append(r.Events, notice.Event(event))
			}
			all = append(all, r)
		})
	return all
}

// Declare has every process queue for these receivers from now on. Any other is
// forgotten once no running gateway declares it, so that nodes with different
// configurations do not undo each other. What waits for that one stays, in case it returns.
func (s *Store) Declare(ctx context.Context, receivers []notice.Receiver) error {
	var known int
	if err := s.read(ctx, func(q *session) error { known = len(q.receivers()); return nil }); err != nil || known+len(receivers) == 0 {
		return err
	}
	return s.write(func(t *tx) error {
		for _, r := range receivers {
			t.declare(r)
		}
		for _, r := range t.receivers() {
			own := slices.ContainsFunc(receivers, func(own notice.Receiver) bool { return own.Name == r.Name })
			if !own && (t.gone(r.process) || t.now.Sub(r.declared.time()) > 5*DeclareEvery) {
				t.exec(`DELETE FROM receivers WHERE name = $1`, r.Name)
			}
		}
		return nil
	})
}

func (t *tx) declare(r notice.Receiver) {
	var events []string
	for _, event := range r.Events {
		events = append(events, string(event))
	}
	t.exec(`INSERT INTO receivers (name, kind, events, enforcer, process, declared, delivered, dropped) VALUES ($1, $2, $3, $4, $5, $6, 0, 0)
		ON CONFLICT (name) DO UPDATE SET kind = $2, events = $3, enforcer = $4, process = $5, declared = $6`,
		r.Name, string(r.Kind), strings.Join(events, " "), r.Enforcer, t.process, int64(at(t.now)))
}

// Backlogs returns those of all receivers, by name.
func (s *Store) Backlogs(ctx context.Context) (all []Backlog, err error) {
	err = s.read(ctx, func(q *session) error {
		for _, r := range q.receivers() {
			var oldest, due instant
			q.row(`SELECT count(*), coalesce(min(queued), 0), coalesce(min(due), 0) FROM outbox WHERE receiver = $1`, args{r.Name}, &r.Waiting, &oldest, &due)
			q.row(`SELECT problem FROM outbox WHERE receiver = $1 ORDER BY attempts DESC LIMIT 1`, args{r.Name}, &r.Problem)
			r.Oldest, r.Due = oldest.time(), due.time()
			all = append(all, r.Backlog)
		}
		return nil
	})
	return all, err
}
