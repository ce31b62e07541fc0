package report

import "github.com/proviso-gate/proviso/internal/core/ledger"

// Advance applies a later entry about one of the report's items, with that entry's
// note, as the next report will. The result is for people, and is no evidence.
func (r *Report) Advance(it Item, e *ledger.Entry, note string) Item {
	moved := item{Item: it}
	if e.State != "" {
		event := eventOf(e)
		event.Note = note
		(&Fold{r: Report{Cut: r.Cut}}).apply(&moved, e, event, true)
	}
	return moved.Item
}
