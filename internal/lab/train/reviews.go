package train

import (
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/lab"
)

// Reviews gives the calls that were put to reviewers, each labelled with the last
// answer that it got, if any. Lost hears of each whose facts the ledger lacks.
func Reviews(lesson *policy.Lesson, export lab.Export, lost func(index int64)) lab.Records {
	return func(visit func(*lab.Record) error) error {
		var entry ledger.Entry // that is being read
		var all []*lab.Record
		requests := map[action.ID]*lab.Record{}
		wanted := func() bool { return entry.Kind == ledger.Request && lesson.Covers(entry.Tool) }
		watched := func(next func(evidence.Line) error) error {
			return export(func(line evidence.Line) error {
				entry, _ = ledger.Decode(line.Entry) // next reports a failure
				switch r := requests[entry.Action]; {
				case entry.Kind == ledger.Request:
					delete(requests, entry.Action) // what follows answers this one
				case r != nil && (entry.Kind == ledger.Approval && entry.State == action.Approved || entry.Kind == ledger.Rejection):
					r.Extra[0] = entry.Kind == ledger.Approval
				}
				return next(line)
			})
		}
		missing := func(index int64, _ error) {
			if wanted() {
				lost(index)
			}
		}
		err := lab.ReadLedger(lesson.Policy, watched, "", missing)(func(r *lab.Record) error {
			if len(r.Facts) < len(lesson.Inputs(r.Call.Tool)) {
				missing(entry.Index, nil)
			} else if wanted() {
				kept := &lab.Record{Line: r.Line, Call: r.Call, Facts: r.Facts, Extra: make([]any, 1)}
				all, requests[entry.Action] = append(all, kept), kept
			}
			return nil
		})
		for i := 0; err == nil && i < len(all); i++ {
			err = visit(all[i])
		}
		return err
	}
}
