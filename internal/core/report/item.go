package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// item is an action as the fold follows it.
type item struct {
	Item
	first  int64  // the entry that it was met at
	steps  []step // its state at the cut, and each since
	flying bool   // an attempt of it had no certain outcome at the cut
	aging  bool   // it is among the fold's earlier ones
}

type step struct {
	entry       int64
	disposition Disposition
}

// at returns its disposition in the ledger of that size, or none if it came later.
func (it *item) at(size int64) (d Disposition) {
	for _, s := range it.steps {
		if s.entry < size {
			d = s.disposition
		}
	}
	return d
}

// Open reports whether it leaves the action's outcome to be learnt.
func (d Disposition) Open() bool { return d == Pending || d == Unknown }

// move applies an entry to its action, and returns that, if it has one.
func (f *Fold) move(n *node, e *ledger.Entry, event Event) *item {
	if e.State == "" {
		return nil
	}
	it := f.items[e.Action]
	if it == nil {
		it = &item{Item: Item{Action: e.Action, Mandate: e.Mandate, Tool: e.Tool}, first: e.Index}
		f.items[e.Action] = it
		switch {
		case e.Kind == ledger.Proposal || e.Kind == ledger.Request || e.Kind == ledger.Intent:
			f.actions++
		case e.Kind != ledger.Transfer && !e.Conflict: // it ended long ago, and is only being remarked on
			it.State = e.State
			it.Disposition = it.dispose(false)
			it.steps = []step{{0, it.Disposition}}
		}
	}
	f.apply(it, e, event, n.cut() != nil)
	f.forget(it, n)
	return it
}

func (f *Fold) apply(it *item, e *ledger.Entry, event Event, afterOwnCut bool) {
	switch e.Kind {
	case ledger.Intent:
		it.Intent = e.Index
	case ledger.Transfer:
		it.Successor, it.SuccessorAction = e.Successor, e.Related
	case ledger.FollowUp:
		it.FollowUps = append(it.FollowUps, FollowUp{event, e.Owner, e.Related})
	default:
	}
	if e.Conflict {
		it.Conflict = e.Index
	}
	if e.State != it.State {
		f.change(it, e, event, afterOwnCut)
	}
}

func (f *Fold) change(it *item, e *ledger.Entry, event Event, afterOwnCut bool) {
	if f.r.Cut.Entry == 0 {
		it.steps = it.steps[:0]
	} else if it.State.InDoubt() || e.State.InDoubt() || it.State.Waiting() && e.State == action.Done {
		it.flying = true // also if it waited for a retry, with an earlier attempt in doubt
	}
	it.State, it.Code, it.Entry, it.KnownBy = e.State, e.Code, e.Index, ""
	if it.State == action.Done || it.State == action.State(action.Rejected) {
		it.KnownBy = knownBy(e)
	}
	if it.FencedAt = (time.Time{}); e.Kind == ledger.Resolution {
		it.FencedAt = e.SendBy
	}
	if it.KnownBy == byStatement {
		it.Attestation = new(event)
	}
	it.Disposition = it.dispose(afterOwnCut)
	it.steps = append(it.steps, step{e.Index, it.Disposition})
}

const byStatement = "statement"

func knownBy(e *ledger.Entry) string {
	switch {
	case e.Door != "":
		return byReport
	case e.Kind == ledger.Late:
		return "late answer"
	case e.Kind != ledger.Resolution:
		return "answer"
	case e.By != "":
		return byStatement
	case e.Related != "":
		return "retry"
	}
	return "look-up"
}

func (it *item) dispose(afterCut bool) Disposition {
	switch it.State {
	case action.Queued, action.Pending, action.Approved, action.Started, action.Unfinished:
		return Pending
	case action.Declined, action.Refused, action.Expired, action.Cancelled, action.State(action.NotSent):
		return Prevented
	case action.Transferred:
		return Transferred
	case action.Done, action.State(action.Rejected):
		switch {
		case it.KnownBy == byStatement:
			return Attested
		case afterCut:
			return CompletedAfterCut
		}
		return CompletedEarlier
	default:
		return Unknown
	}
}

// forget bounds the items that ended before the cut. It spares those that a
// person or a contradiction has marked.
func (f *Fold) forget(it *item, n *node) {
	switch successor := f.nodes[it.Successor]; {
	case successor != nil && successor.inside: // the new action stands for it
		delete(f.items, it.Action)
	case f.r.Cut.Entry != 0 || !it.forgettable() || it.aging:
	case it.Disposition == Prevented && n.cut() == nil: // it had no effect, and no cut is why
		delete(f.items, it.Action)
	default:
		it.aging, f.earlier = true, append(f.earlier, it)
	}
	if len(f.earlier) > MaxEarlier {
		oldest := f.earlier[0]
		if f.earlier, oldest.aging = f.earlier[1:], false; oldest.forgettable() {
			delete(f.items, oldest.Action)
		}
	}
}

func (it *item) forgettable() bool {
	return !it.Disposition.Open() && it.Attestation == nil && it.FollowUps == nil && it.Conflict == 0 && it.StartedAfterCut == 0
}

// sorted returns the items, oldest first.
func (f *Fold) sorted() []*item {
	return slices.SortedFunc(maps.Values(f.items), func(a, b *item) int { return cmp.Compare(a.first, b.first) })
}

// contradicted reports whether it has two outcomes, and nobody has taken that on since.
func (it *Item) contradicted() bool {
	return it.Conflict != 0 && !slices.ContainsFunc(it.FollowUps, func(u FollowUp) bool { return u.Owner != "" && u.Entry > it.Conflict })
}

// Detail says for people what its disposition rests on. It is no part of the JSON.
func (it *Item) Detail() string {
	parts := []string{string(it.State)}
	switch {
	case it.State == action.Started:
		parts[0] = "committed, with no answer yet"
	case it.State == action.Unfinished:
		parts[0] = "accepted by the server, and not known to have ended"
	case it.State == action.Unresolved && it.Door != "":
		parts[0] = "allowed, and " + who(it.Door) + " has not said whether it took effect"
	case it.KnownBy == byReport:
		parts[0] += ", by the word of " + who(it.Door)
	case it.State == action.Unresolved:
		parts[0] = "may or may not have taken effect"
	case it.Disposition == Transferred:
		parts[0] = fmt.Sprintf("to %s, as %s", it.Successor, it.SuccessorAction)
	case it.Code == action.MandateRevoked && it.State != action.Cancelled && it.Tool.Server() == tool.Executors:
		parts[0] = "a run, ended by the cut"
	case it.Code == action.MandateRevoked:
		parts[0] = "cancelled by the cut"
	case it.KnownBy != "" && it.KnownBy != "answer" && it.KnownBy != byStatement:
		parts[0] += ", known by a " + it.KnownBy
	}
	if !it.FencedAt.IsZero() {
		parts = append(parts, "its server's fence refuses it since "+it.FencedAt.Format(time.RFC3339))
	}
	if a := it.Attestation; a != nil {
		if it.KnownBy == byStatement {
			parts = nil
		}
		parts = append(parts, fmt.Sprintf("%s states that it was %s%s", a.By, a.Outcome, a.Quote()))
	}
	if it.StartedAfterCut != 0 {
		parts = append(parts, fmt.Sprintf("STARTED AFTER THE CUT, at entry %d", it.StartedAfterCut))
	}
	if it.Conflict != 0 {
		parts = append(parts, fmt.Sprintf("entry %d contradicts an earlier outcome", it.Conflict))
	}
	for _, u := range it.FollowUps {
		if u.Reversal != "" {
			parts = append(parts, "reversed by "+string(u.Reversal))
		}
		parts = append(parts, cmp.Or(u.Owner, u.By)+" answers for it"+u.Quote())
	}
	return strings.Join(parts, "; ")
}

// Quote returns its note, to follow a sentence.
func (e Event) Quote() string {
	switch {
	case e.Erased:
		return " (the note was erased)"
	case e.Note != "":
		return ": “" + e.Note + "”"
	}
	return ""
}

// Groups returns the items of each disposition that has some, for people: the
// most pressing first, and in each the newest first.
func (r *Report) Groups() (groups [][]*Item) {
	for _, d := range dispositions {
		var group []*Item
		for i := range slices.Backward(r.Items) {
			if r.Items[i].Disposition == d {
				group = append(group, &r.Items[i])
			}
		}
		if group != nil {
			groups = append(groups, group)
		}
	}
	return groups
}
