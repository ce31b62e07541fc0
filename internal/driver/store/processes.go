package store

import (
	"context"
	"math"
	"os"
	"slices"
	"time"
)

// Process is a gateway process that has used the state.
type Process struct {
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	// Enforced is the last ledger index that it has acted on, but for up to a second
	// of its own intents and outcomes. Its next commit reads all that follows, so a
	// process that lags still cannot pass a cut.
	Enforced int64 `json:"enforced"`
	Alive    bool  `json:"alive"`           // it is not known to have ended
	Silent   bool  `json:"silent,omitzero"` // but it has not been heard from
}

// Enlist lets this process commit actions. Call it once, before any other use.
func (s *Store) Enlist() error {
	s.process = newID("")
	if err := s.db.Enlist(s.process); err != nil {
		return unavailable(err)
	}
	return s.write(func(t *tx) error {
		t.enlist()
		t.row(selectLastLetter, nil, &s.lastLetter)
		return nil
	})
}

func (t *tx) enlist() {
	host, _ := os.Hostname() // it only helps people to find the process
	t.exec(`INSERT INTO processes (id, host, pid, started, enforced) VALUES ($1, $2, $3, $4, 0) ON CONFLICT DO NOTHING`,
		t.process, host, os.Getpid(), int64(at(t.now)))
}

// Processes returns, in the order that they started, the gateway processes that
// are present, and those others that have acted on an entry or a later one.
func (s *Store) Processes(ctx context.Context, since int64) (processes []Process, err error) {
	err = s.read(ctx, func(q *session) error {
		var p Process
		var started instant
		list := func(where string, params ...any) {
			q.each(`SELECT id, host, pid, started, enforced FROM processes WHERE `+where, params,
				[]any{&p.ID, &p.Host, &p.PID, &started, &p.Enforced}, func() {
					p.Started = started.time()
					processes = append(processes, p)
				})
		}
		if since < math.MaxInt64 {
			list(`enforced >= $1`, since)
		}
		// Read second, or a process that has just enlisted would seem gone.
		roll := q.roll("")
		for id, presence := range roll {
			if presence == Present && !slices.ContainsFunc(processes, func(p Process) bool { return p.ID == id }) {
				list(`id = $1`, id)
			}
		}
		for i, p := range processes {
			processes[i].Alive, processes[i].Silent = roll[p.ID] != Gone, roll[p.ID] == Silent
		}
		return nil
	})
	slices.SortStableFunc(processes, func(a, b Process) int { return a.Started.Compare(b.Started) })
	return processes, err
}

// Present returns the gateway processes that run. Those that have ended cost it nothing.
func (s *Store) Present(ctx context.Context) ([]Process, error) {
	return s.Processes(ctx, math.MaxInt64)
}
