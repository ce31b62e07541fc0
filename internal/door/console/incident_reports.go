package console

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/report"
)

// The API makes a report by reading the ledger from the mandate's grant on, which
// is too much for each redrawing of a page. So the console keeps a few, and not
// for long, since a note may be erased. Visitors share them, as every role that
// is admitted may read every report.
const (
	keptReports = 8
	keepReport  = time.Minute
)

type recentReports struct {
	mu     sync.Mutex
	kept   map[reportKey]*keptReport
	making map[reportKey]*making
}

type reportKey struct {
	mandate string
	entry   int64
}

type keptReport struct {
	*report.Report
	fetched time.Time
	drop    *time.Timer
}

// reportWait is how long a page waits for one. Under an old mandate it may take
// minutes, in which people must see what is still running.
const reportWait = time.Second

// making is a request for a report, which all who want that one share.
type making struct {
	done   chan struct{}
	report *report.Report
	err    error
}

// report returns a report, which the caller must not change, or nil if it is still being made.
func (v *visit) report(id string, entry int64) (*report.Report, error) {
	key := reportKey{id, entry}
	if r := v.reports.get(key, v.live()); r != nil {
		return r, nil
	}
	m := v.makeReport(key)
	select {
	case <-m.done:
		v.reports.forget(key, m)
		return m.report, m.err
	case <-time.After(reportWait):
		return nil, nil
	}
}

func (v *visit) makeReport(key reportKey) *making {
	c, op := &v.reports, v.op
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.making[key]; m != nil {
		return m
	}
	if c.making == nil {
		c.making = map[reportKey]*making{}
	}
	m := &making{done: make(chan struct{})}
	c.making[key] = m
	ctx, cancel := v.untilClosing(context.WithoutCancel(v.ctx))
	go func() {
		defer cancel()
		var fetched client.StopReport
		if fetched, m.err = op.Report(ctx, key.mandate, key.entry); m.err == nil {
			m.report, m.err = c.keep(key.mandate, fetched)
		}
		if close(m.done); m.err != nil {
			time.AfterFunc(keepReport, func() { c.forget(key, m) }) // unless a page has shown the error by then
		} else {
			c.forget(key, m)
		}
	}()
	return m
}

func (c *recentReports) forget(key reportKey, m *making) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.making[key] == m {
		delete(c.making, key)
	}
}

func (c *recentReports) keep(id string, fetched client.StopReport) (*report.Report, error) {
	r := new(report.Report)
	if err := json.Unmarshal(fetched.JSON, r); err != nil {
		return nil, err
	}
	c.put(reportKey{id, r.Entry}, r)
	return r, nil
}

// get keeps a report for as long as a page goes on showing it.
func (c *recentReports) get(key reportKey, shown bool) *report.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.kept[key]
	if k == nil || !shown && time.Since(k.fetched) > keepReport {
		return nil
	}
	k.drop.Reset(keepReport)
	return k.Report
}

func (c *recentReports) put(key reportKey, r *report.Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		c.kept = map[reportKey]*keptReport{}
	}
	for other, k := range c.kept {
		if other == key || len(c.kept) >= keptReports {
			k.drop.Stop()
			delete(c.kept, other)
		}
	}
	c.kept[key] = &keptReport{r, time.Now(), time.AfterFunc(keepReport, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.kept, key)
	})}
}
