package console

import (
	"slices"
	"strconv"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/report"
)

// incidentItem is an item of a report, as it now stands.
type incidentItem struct {
	*report.Item
	Changed bool   // since the report
	Args    string // the start of them, if it was sent
}

// Resolvable reports whether the API takes a person's word for its outcome.
func (it incidentItem) Resolvable() bool {
	return it.State == client.StateUncertain || it.State == client.StateAccepted
}

// Ownable reports whether it had an effect, or may have had one.
func (it incidentItem) Ownable() bool { return it.State == client.StateApplied || it.State.InDoubt() }

// maxItemArgs is how many bytes of arguments are read for one page. Each action's own page has the rest.
const maxItemArgs = 1 << 20

// followItems brings one page of the report's items up to date. They keep the
// report's order, so none moves as it settles.
func (v *visit) followItems(page *incident) error {
	r := page.Report
	all := slices.Concat(r.Groups()...)
	from, _ := strconv.Atoi(v.query("after"))
	from = max(0, min(from, len(all)))
	shown := all[from:min(from+2*pageSize, len(all))]
	if end := from + len(shown); end < len(all) {
		page.Next = strconv.Itoa(end)
	}
	w := page.Open
	page.Outdated = w.Queued+w.Pending+w.Approved+w.Started+w.Accepted+w.Uncertain < r.Counts[report.Pending]+r.Counts[report.Unknown]
	room := maxItemArgs
	for _, it := range shown {
		now := incidentItem{Item: new(*it)}
		now.FollowUps = slices.Clip(now.FollowUps) // the report is shared
		for entry, err := range v.op.Entries(v.ctx, client.EntryFilter{Action: string(it.Action), From: r.Entry + 1}) {
			if err != nil {
				return err
			}
			e, note, err := v.readEntry(entry)
			if err != nil {
				return err
			}
			*now.Item = r.Advance(*now.Item, &e, note)
		}
		if now.Ownable() && now.Intent != 0 && room > 0 {
			intent, err := v.op.Entry(v.ctx, now.Intent)
			if err != nil {
				return err
			}
			args := intent.Payloads[string(ledger.Args)]
			now.Args, room = shorten(160, args), room-len(args)
		}
		now.Changed = now.Detail() != it.Detail()
		page.Items, page.Outdated = append(page.Items, now), page.Outdated || now.Changed
	}
	return nil
}

// readEntry also fetches the note of one that a person made.
func (v *visit) readEntry(entry client.Entry) (e ledger.Entry, note string, err error) {
	if e, err = ledger.Decode(entry.Fields); err == nil && e.By != "" && e.Digests[ledger.Note] != "" {
		entry, err = v.op.Entry(v.ctx, entry.Index)
	}
	return e, entry.Payloads[string(ledger.Note)], err
}
