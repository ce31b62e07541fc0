package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// reportTime leaves enough of a claim for the receiver's answer.
const reportTime = 25 * time.Second

// notice words a message from the ledger. It is stale if it asks for a review
// that nobody need give any more.
func (o *Outbox) notice(ctx context.Context, m store.Message) (n notice.Notice, stale bool, err error) {
	chain, err := o.Store.Chain(ctx, m.Mandate)
	if err != nil {
		return n, false, err
	}
	n.ID, n.Event, n.Entry, n.Mandate, n.MandateName = m.ID, m.Event, m.Entry, m.Mandate, chain[0].Name
	if cut := chain.Cut(); m.Event == notice.SessionRevoked && cut != nil {
		n.ID, n.Entry, n.Subject = m.ID+"-"+string(m.Mandate), *cut, chain[0].Subject
	}
	e, err := o.entry(ctx, n.Entry)
	if err != nil {
		return n, false, err
	}
	n.Time, n.By, n.URL = e.Time, e.By, fmt.Sprintf("%s/console/mandates/%s/incident", o.URL, m.Mandate)
	switch m.Event {
	case notice.ReviewRequested:
		n.URL = fmt.Sprintf("%s/console/reviews/%s", o.URL, e.Action)
		n.Action, n.Tool, n.Rule, n.Reviewers, n.Expires = e.Action, e.Tool, e.Rule, max(e.Reviewers, 1), e.Expires
		a, err := o.Store.Action(ctx, e.Action)
		return n, a.State != action.Pending, err
	case notice.StopReported:
		n.Incident, n.Status = e.ID, o.status(ctx, m.Mandate, m.Entry)
	default:
	}
	return n, false, nil
}

func (o *Outbox) entry(ctx context.Context, index int64) (ledger.Entry, error) {
	found, err := o.Store.Entries(ctx, index, 1)
	if err != nil {
		return ledger.Entry{}, err
	}
	if len(found) == 0 {
		return ledger.Entry{}, fmt.Errorf("ledger entry %d is missing: run `proviso ledger verify`", index)
	}
	return found[0], nil
}

// status is empty if the report cannot be made in time. People must hear of the stop all the same.
func (o *Outbox) status(ctx context.Context, id mandate.ID, entry int64) string {
	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	var report struct {
		Status string `json:"status"`
	}
	data, err := o.Report(ctx, id, entry)
	if err == nil {
		err = json.Unmarshal(data, &report)
	}
	if err != nil {
		o.Log.Warn("a stop is announced without its status", "mandate", id, "error", err)
	}
	return report.Status
}
