package console

import (
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/report"
)

// The API makes a report by reading the ledger from the mandate's grant on, which
// is too much for each redrawing of a page. So the console keeps a few, each for
// the session that was given it, and not for long, since a note may be erased.
const (
	keptReports = 8
	keepReport  = time.Minute
)

type recentReports struct {
	mu   sync.Mutex
	kept map[reportKey]*keptReport
}

type reportKey struct {
	token, mandate string
	entry          int64
}

type keptReport struct {
	*report.Report
	fetched time.Time
	drop    *time.Timer
}

// report returns a report, which the caller must not change.
func (v *visit) report(id string, entry int64) (*report.Report, error) {
	key := reportKey{v.token, id, entry}
	if r := v.reports.get(key, v.live()); r != nil {
		return r, nil
	}
	fetched, err := v.op.Report(v.ctx, id, entry)
	if err != nil {
		return nil, err
	}
	r := new(report.Report)
	if err := json.Unmarshal(fetched.JSON, r); err != nil {
		return nil, err
	}
	v.reports.put(key, r)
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
