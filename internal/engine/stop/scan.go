package stop

import (
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// maxScans leaves room for something to change once, and then be confirmed twice.
const maxScans = 4

// scan scans until two in a row agree, and keeps every one.
func (r *run) scan(ctx context.Context) error {
	var sources []source.Source
	if r.Stopper.Sources != nil {
		sources = r.Stopper.Sources()
	}
	var lag int64
	for _, s := range sources {
		if r.Run.Sources = append(r.Run.Sources, s.Source); s.Contract.MaxLag != nil {
			lag = max(lag, *s.Contract.MaxLag)
		}
	}
	mandates, err := r.Store.Subtree(ctx, r.id)
	if err == nil {
		err = r.carry(ctx)
	}
	if err != nil {
		return err
	}
	question := report.Question{Version: report.Version, Incident: r.incident, Mandate: r.id, Mandates: mandates}

	var before []store.Action
	for since := r.Quiesced; len(r.Scans) < maxScans; since = r.Scans[len(r.Scans)-1].Ended {
		// A scan counts as read at its end, so its lag has to pass before its start.
		if !sleep.For(ctx, time.Duration(since+lag)*time.Millisecond-time.Since(r.began)) {
			return ctx.Err()
		}
		open, err := r.scanOnce(ctx, sources, question)
		if err != nil {
			return err
		}
		if len(r.Scans) > 1 && r.Steady() && slices.EqualFunc(before, open, func(a, b store.Action) bool { return a.ID == b.ID && a.State == b.State }) {
			break
		}
		before = open
	}
	return nil
}

// scanOnce reads the gateway last, so that work on its way there is seen at least once.
func (r *run) scanOnce(ctx context.Context, sources []source.Source, question report.Question) ([]store.Action, error) {
	scan := report.Scan{Began: r.now()}
	for i, s := range sources {
		question.Scan, question.Known = report.ScanID(len(r.Scans)), nil
		for _, item := range r.Listed(i, len(r.Scans)) {
			question.Known = append(question.Known, item.ID)
		}
		scan.Readings = append(scan.Readings, s.Ask(ctx, question))
	}
	open, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	head, err := r.head(ctx)
	if err != nil {
		return nil, err
	}
	scan.Size, scan.Ended = head.Size, r.now()
	r.Scans = append(r.Scans, scan)
	return open, ctx.Err()
}

// carry finds what the sources are to be asked about again. The report works
// that out anew, so it also counts a run that ends in the meantime.
func (r *run) carry(ctx context.Context) error {
	entries, err := r.Store.Reports(ctx, r.id)
	if err != nil {
		return err
	}
	r.Past = report.Past{}
	for _, entry := range entries {
		payloads, err := r.Store.SaltedPayloads(ctx, entry)
		if err != nil {
			return err
		}
		earlier, err := report.ReadRun(payloads)
		if err != nil {
			return damaged(err)
		}
		r.Past.Add(earlier)
	}
	return nil
}
