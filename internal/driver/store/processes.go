package store

import (
	"context"
	"os"
	"time"
)

// Process is a gateway process that has used the state.
type Process struct {
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	// Enforced is the last ledger index that it has acted on. Its next commit
	// reads all that follows, so a process that lags still cannot pass a cut.
	Enforced int64 `json:"enforced"`
	Alive    bool  `json:"alive"`
}

// Enlist lets this process commit actions. Call it once, before any other use.
func (s *Store) Enlist() error {
	s.process = newID("")
	if err := s.db.Enlist(s.process); err != nil {
		return unavailable(err)
	}
	host, _ := os.Hostname() // it only helps people to find the process
	return s.write(func(t *tx) error {
		t.exec(`INSERT INTO processes (id, host, pid, started, enforced) VALUES ($1, $2, $3, $4, 0)`,
			s.process, host, os.Getpid(), int64(at(t.now)))
		return nil
	})
}

// Processes returns every gateway process, in the order that they started.
func (s *Store) Processes(ctx context.Context) (processes []Process, err error) {
	err = s.read(ctx, func(q *session) error {
		var p Process
		var started instant
		q.each(`SELECT id, host, pid, started, enforced FROM processes ORDER BY started`, nil,
			[]any{&p.ID, &p.Host, &p.PID, &started, &p.Enforced}, func() {
				p.Started, p.Alive = started.time(), !s.gone(p.ID)
				processes = append(processes, p)
			})
		return nil
	})
	return processes, err
}
