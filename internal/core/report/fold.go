package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Fold makes a report from the lines of an export. They must hold the grants of
// the mandate's ancestors, and every entry from its own grant to the report's:
// that nothing followed the cut cannot be shown from a choice of entries.
type Fold struct {
	r     Report
	proof *evidence.Proof
	run   *Run // set by the report's entry, after which lines only add to the proof

	nodes  map[mandate.ID]*node
	top    *node
	latest time.Time // of any entry since the cut
	breach int64     // the last entry that acted under a cut

	items   map[action.ID]*item
	earlier []*item // those that ended before the cut, oldest first
	actions int

	hosted map[action.ID]*Hosted
	native map[tool.Name]plan.Tier // executors that have run outside the sandbox

	recoveries []ledger.Entry // since the grant
	rolledBack bool           // with none since

	past       Past
	unanswered map[string][]*node // by source: the mandates for which its last answer was not good
}

// node is a mandate in the stopped tree, or above it.
type node struct {
	Mandate
	parent   *node
	children []*node
	inside   bool
	own      *Event // its own cut

	leases     []Lease
	releasedBy []Event
	signals    map[string]*Receiver // of its own cut, by name
}

// cut returns the first cut so far of the mandate or an ancestor, or nil.
func (n *node) cut() (first *Event) {
	for ; n != nil; n = n.parent {
		if n.own != nil && (first == nil || n.own.Entry < first.Entry) {
			first = n.own
		}
	}
	return first
}

// NewFold starts on the report of a mandate that has the given entry, in a
// ledger whose checkpoint is trusted.
func NewFold(checkpoint ledger.Checkpoint, id mandate.ID, entry int64) *Fold {
	return &Fold{
		r:     Report{Version: Version, Mandate: id, Entry: entry},
		proof: evidence.NewProof(checkpoint), nodes: map[mandate.ID]*node{}, items: map[action.ID]*item{},
		hosted: map[action.ID]*Hosted{}, native: map[tool.Name]plan.Tier{},
		past: Past{}, unanswered: map[string][]*node{},
	}
}

// Quotes reports whether the report uses the payloads of the next entry: the
// tree's scans, and operators' notes, but never what an agent or a server wrote.
func (f *Fold) Quotes(e *ledger.Entry) bool {
	n := f.nodes[e.Mandate]
	switch e.Kind {
	case ledger.Cut:
		return n != nil && f.r.Cut.Entry == 0 && (n == f.top || !n.inside)
	case ledger.Incident:
		return e.Mandate == f.r.Mandate
	case ledger.Resolution, ledger.FollowUp:
		return n != nil && n.inside && e.By != ""
	default:
		return e.Index == f.r.Entry || e.Kind == ledger.Report && n != nil && n.inside
	}
}

// Add takes the next line.
func (f *Fold) Add(line evidence.Line) error {
	e, err := f.proof.Add(line)
	switch {
	case err != nil || f.run != nil:
		return err
	case e == nil && f.top != nil:
		return evidence.Flaw("entries after the grant of %s are left out, so an attempt could be hidden among them", f.r.Mandate)
	case e == nil:
		return nil
	}
	event := eventOf(e)
	if f.Quotes(e) {
		event.Note = strings.ToValidUTF8(string(find(line.Payloads, ledger.Note)), "\uFFFD")
		event.Erased = event.Note == "" && e.Digests[ledger.Note] != ""
	}
	f.clock(e.Time)
	f.host(f.nodes[e.Mandate], e)
	f.lease(f.nodes[e.Mandate], e)
	f.loss(e)
	f.nodes[e.Mandate].signal(e)

	switch n := f.nodes[e.Mandate]; {
	case e.Index == f.r.Entry:
		return f.end(e, line.Payloads)
	case e.Kind == ledger.Grant:
		return f.grant(e)
	case n == nil:
	case e.Kind == ledger.Cut && n.own == nil:
		if n.own = &event; f.top.cut() == n.own {
			f.r.Cut, f.latest = event, e.Time
		}
	case e.Kind == ledger.Incident && n == f.top:
		f.r.Requests = append(f.r.Requests, event)
		f.r.Owner, f.r.NextReview = cmp.Or(e.Owner, f.r.Owner, e.By), cmp.Or(e.Due, f.r.NextReview)
	case e.Kind == ledger.Report && n.inside:
		run, err := ReadRun(line.Payloads)
		if err != nil {
			return fmt.Errorf("entry %d, an earlier report: %w", e.Index, err)
		}
		f.recall(n, run)
	case n.inside:
		f.act(n, e, event)
	}
	return nil
}

func (f *Fold) clock(t time.Time) {
	if f.r.Cut.Entry == 0 {
		return
	}
	if f.r.Window.Skew = max(f.r.Window.Skew, f.latest.Sub(t).Milliseconds()); t.After(f.latest) {
		f.latest = t
	}
}

func (f *Fold) grant(e *ledger.Entry) error {
	if e.Terms == nil || f.nodes[e.Mandate] != nil {
		return evidence.Flaw("entry %d is not a first and whole grant of %s", e.Index, e.Mandate)
	}
	n := &node{Mandate: Mandate{ID: e.Mandate, Terms: *e.Terms, Grant: e.Index}, parent: f.nodes[e.Terms.Parent]}
	switch {
	case f.top == nil && n.parent == nil && n.Parent != "":
		return evidence.Flaw("the grant of %s, the parent of %s, is left out", n.Parent, n.ID)
	case n.ID == f.r.Mandate:
		f.top, n.inside = n, true
		f.r.Audit.From, f.r.Window.Granted = e.Index, e.Time
	case n.parent != nil && n.parent.inside:
		n.inside, n.Depth, n.parent.children = true, n.parent.Depth+1, append(n.parent.children, n)
	case f.top != nil:
		return nil // another tree
	}
	if n.Depth > mandate.MaxDepth {
		return evidence.Flaw("entry %d delegates deeper than any mandate can", e.Index)
	}
	f.nodes[n.ID] = n
	f.barred(n, e)
	return nil
}

// barred audits an entry that needs a live mandate, and reports whether it had none.
func (f *Fold) barred(n *node, e *ledger.Entry) bool {
	cut := n.cut()
	if cut != nil {
		f.breach = e.Index
		f.r.Audit.Problem = cmp.Or(f.r.Audit.Problem, fmt.Sprintf("entry %d acts under %s after its cut, entry %d", e.Index, n.ID, cut.Entry))
	}
	return cut != nil
}

func (f *Fold) act(n *node, e *ledger.Entry, event Event) {
	it := f.move(n, e, event)
	f.perform(it, e)
	if e.Kind == ledger.Intent && e.Observe {
		f.r.Observed++
	}
	switch afterCut := f.r.Cut.Entry != 0; {
	case e.Kind == ledger.Intent && f.barred(n, e):
		if f.r.StartedAfterCut++; it != nil {
			it.StartedAfterCut = e.Index
		}
	case e.Kind == ledger.Proposal || e.Kind == ledger.Acceptance || e.Kind == ledger.Run || e.Kind == ledger.Step:
		f.barred(n, e)
	case e.Kind == ledger.Late && afterCut:
		f.r.LateAnswers = append(f.r.LateAnswers, event)
	case e.Kind == ledger.Refusal && afterCut:
		if f.r.Refused++; f.r.Refused <= MaxRefusals {
			f.r.Refusals = append(f.r.Refusals, event)
		}
	}
}

func (f *Fold) end(e *ledger.Entry, payloads []ledger.Payload) error {
	if e.Kind != ledger.Report || e.Mandate != f.r.Mandate || f.r.Cut.Entry == 0 || len(f.r.Requests) == 0 {
		return evidence.Flaw("entry %d is not the report of a stop of %s that follows its grant, cut and request", e.Index, f.r.Mandate)
	}
	run, err := ReadRun(payloads)
	if err != nil {
		return err
	}
	for i, scan := range run.Scans {
		if scan.Size <= f.r.Cut.Entry || scan.Size > e.Index {
			return evidence.Flaw("%s read the ledger at %d entries, which is not between the cut and the report", ScanID(i), scan.Size)
		}
	}
	run.Past = f.past
	f.run, f.r.Incident, f.r.Audit.Root = run, e.ID, f.proof.Reached().Root
	f.r.Window.From, f.r.Window.To = f.r.Cut.Time, e.Time
	return nil
}

func eventOf(e *ledger.Entry) Event {
	return Event{Entry: e.Index, Time: e.Time, Mandate: e.Mandate, Action: e.Action, Tool: e.Tool, Code: e.Code, Outcome: e.Outcome, By: e.By}
}
