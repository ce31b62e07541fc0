package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

// Past is what the reports on a mandate and its descendants have learnt of each
// source, by name. It outlasts the configuration, so that nothing drops out of
// the account just by vanishing.
type Past map[string]*trail

type trail struct {
	owner   string
	items   map[string]Outside
	barrier int64 // the highest
}

// Add takes in the runs in the order of their entries.
func (p Past) Add(r *Run) {
	for _, t := range p {
		for id, o := range t.items {
			if o.open() {
				o.Listed = Listed{ID: id, State: stateUnknown}
				t.items[id] = o
			}
		}
	}
	for i, s := range r.Sources {
		if p[s.Name] == nil {
			p[s.Name] = &trail{items: map[string]Outside{}}
		}
		t := p[s.Name]
		t.owner = s.Owner
		for n, scan := range r.Scans {
			for _, item := range scan.Readings[i].Answer.Items {
				active := t.items[item.ID].WasActive || item.State == stateActive
				if n < len(r.Scans)-1 {
					item = Listed{ID: item.ID, State: stateUnknown}
				}
				t.items[item.ID] = Outside{s.Name, item, active}
			}
		}
		t.barrier = slices.Max(append(r.barriers(i), t.barrier))
	}
}

// owed returns the IDs that a source has still to answer for.
func (p Past) owed(source string) (ids []string) {
	if t := p[source]; t != nil {
		for id, o := range t.items {
			if o.open() {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (p Past) outside() (all []Outside) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		for _, id := range slices.Sorted(maps.Keys(p[name].items)) {
			all = append(all, p[name].items[id])
		}
	}
	return all
}

// recall takes in an earlier report on a mandate of the tree.
func (f *Fold) recall(n *node, run *Run) {
	for i, s := range run.Sources {
		// A run asks only about its own subtree, so it makes up for no failure above that.
		f.unanswered[s.Name] = slices.DeleteFunc(f.unanswered[s.Name], n.covers)
		if run.failure(i) != "" || s.Contract.Type == closure.Unbounded ||
			f.past.regress(run, i) != "" || !slices.IsSorted(run.barriers(i)) {
			f.unanswered[s.Name] = append(f.unanswered[s.Name], n)
		}
	}
	f.past.Add(run)
}

func (n *node) covers(other *node) bool {
	for other != nil && other != n {
		other = other.parent
	}
	return other == n
}

// regress says how a source's barrier went backwards, if it did.
func (p Past) regress(r *Run, source int) string {
	t, barriers := p[r.Sources[source].Name], r.barriers(source)
	if t == nil || len(barriers) == 0 || slices.Min(barriers) >= t.barrier {
		return ""
	}
	return fmt.Sprintf("gave the barrier %d, though it gave %d in an earlier run", slices.Min(barriers), t.barrier)
}

const gapExcluded = "excluded"

// pastGaps finds what earlier runs left that this one cannot close. It returns
// those of the gaps that an exclusion covers, and whether there are others.
func (f *Fold) pastGaps() (excluded []Gap, blind bool) {
	for _, name := range slices.Sorted(maps.Keys(f.past)) {
		owner, problem, mend := f.past[name].owner, "", "Declare it again"
		switch i, owed := slices.IndexFunc(f.run.Sources, func(s Source) bool { return s.Name == name }), len(f.past.owed(name)); {
		case i >= 0:
			owner, problem, mend = f.run.Sources[i].Owner, f.past.regress(f.run, i), "Mend it"
		case owed > 0:
			problem = "is no longer declared, and left " + phrase.Count(owed, "item", "items") + " open"
		case len(f.unanswered[name]) > 0:
			problem = "is no longer declared, and its last answer did not rule out open work"
		}
		switch exclusion, found := f.run.Exclusion(name); {
		case problem == "":
		case found:
			excluded = append(excluded, Gap{gapExcluded, fmt.Sprintf("The source %s %s. An exclusion covers that: “%s”.", name, problem, exclusion), owner})
		default:
			blind = true
			f.r.gap("source", owner, `The source %[1]s %s. %s, or check it yourself and add an exclusion that begins with its name and a colon, such as "%[1]s: shut down and checked".`, name, problem, mend)
		}
	}
	return excluded, blind
}

// Exclusion returns the one that begins with a name and a colon.
func (r *Run) Exclusion(name string) (_ string, found bool) {
	for _, text := range r.Exclusions {
		if strings.HasPrefix(text, name+":") {
			return text, true
		}
	}
	return "", false
}

// Standing gives its state for people.
func (o Outside) Standing() string {
	if o.WasActive && o.State != stateActive {
		return o.State + ", but was active after the cut"
	}
	return o.State
}
