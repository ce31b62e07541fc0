// Package stop revokes a mandate, winds down what was under way, and accounts for it.
package stop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// MaxWait is the longest that one stop waits for outcomes.
const MaxWait = time.Hour

// Stopper stops the mandates of one deployment.
type Stopper struct {
	Store *store.Store
	// Sources is called after the cut, so that none of them can stand in its way.
	Sources    func() []source.Source
	Exclusions []string
	// Receivers are those of signals. SendSignals delivers to them until stop is called.
	Receivers   []notice.Receiver
	SendSignals func(context.Context) (stop func())
	// Follow, if set, asks servers about work in doubt while no gateway runs.
	Follow func(context.Context) (stop func(), err error)
}

// Stop cuts the mandate before it does anything else, and returns its report as
// JSON. Called again, it continues the same incident.
func (s *Stopper) Stop(ctx context.Context, request store.StopRequest, wait time.Duration) ([]byte, error) {
	r := &run{Stopper: s, id: request.Mandate, began: time.Now()}
	cut, err := s.Store.Revoke(ctx, request.Mandate, request.By, request.Note)
	if errors.Is(err, mandate.ErrUnknown) {
		return nil, err
	}
	if err != nil {
		if chain, _ := s.Store.Chain(ctx, request.Mandate); chain.Cut() == nil {
			return nil, fmt.Errorf("%s is NOT known to be revoked, so run the stop again: %w", request.Mandate, err)
		}
		return nil, CutStands(request.Mandate, cut.Cut, err)
	}
	r.cut, r.Version, r.Quiesced, r.Run.Exclusions = cut.Cut, report.Version, r.now(), s.Exclusions
	data, err := r.windDown(ctx, request, min(wait, MaxWait))
	if err != nil {
		return nil, CutStands(request.Mandate, cut.Cut, err)
	}
	return data, nil
}

// CutStands is the error of a stop that failed after its cut.
func CutStands(id mandate.ID, cut int64, err error) error {
	return fmt.Errorf("%s is revoked, and that cut stands (ledger entry %d), but there is no report until this is mended and the stop is run again: %w", id, cut, err)
}

// run is one stop, from its cut on.
type run struct {
	*Stopper
	report.Run
	id       mandate.ID
	cut      int64
	incident string
	began    time.Time
}

// now is the run's monotonic clock, rounded up to a millisecond.
func (r *run) now() int64 { return (time.Since(r.began) + time.Millisecond - 1).Milliseconds() }

func (r *run) windDown(ctx context.Context, request store.StopRequest, wait time.Duration) (_ []byte, err error) {
	if r.incident, err = r.Store.Incident(request); err != nil {
		return nil, err
	}
	stopSending, err := r.signal(ctx)
	if err != nil {
		return nil, err
	}
	defer stopSending()
	if err := r.awaitOutcomes(ctx, wait); err != nil {
		return nil, err
	}
	if err := r.awaitLeases(ctx, wait); err != nil {
		return nil, err
	}
	if err := r.awaitReceivers(ctx, wait); err != nil {
		return nil, err
	}
	if err := r.awaitReports(ctx, wait); err != nil {
		return nil, err
	}
	r.Waited = r.now() - r.Quiesced
	if err := r.scan(ctx); err != nil {
		return nil, err
	}
	if err := r.listProcesses(ctx); err != nil {
		return nil, err
	}
	seen, err := r.Payloads()
	if err != nil {
		return nil, err
	}
	entry, err := r.Store.RecordReport(r.id, r.incident, request.By, seen)
	if err != nil {
		return nil, err
	}
	return r.Report(ctx, r.id, entry)
}

// open first has the ledger record what a dead process left.
func (r *run) open(ctx context.Context) ([]store.Action, error) {
	if err := r.Store.Sweep(ctx); err != nil {
		return nil, err
	}
	return r.Store.OpenActions(ctx, r.id)
}

func (r *run) listProcesses(ctx context.Context) error {
	grants, err := r.Store.Grants(ctx, r.id)
	if err != nil {
		return err
	}
	processes, err := r.Store.Processes(ctx, grants[len(grants)-1])
	for _, p := range processes {
		r.Processes = append(r.Processes, report.Process(p))
	}
	return err
}

// signal has the cut sent to the receivers, until stop is called.
func (r *run) signal(ctx context.Context) (stop func(), err error) {
	if len(r.Receivers) == 0 {
		return func() {}, nil
	}
	if err := r.Store.Signal(r.id, r.Receivers); err != nil {
		return nil, err
	}
	return r.SendSignals(ctx), nil
}
