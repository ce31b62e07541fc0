package e2e

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"strconv"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// claims is what gateways have told the test, for the judge to hold them to.
type claims struct {
	sync.Mutex
	revoked []mandate.ID
	stopped []stoppedClaim
}

type stoppedClaim struct {
	mandate mandate.ID
	entry   int64 // the report's
	logged  int64 // the size of the sink's log, once the report had come
}

func (w *world) noteCut(id string) {
	w.claims.Lock()
	defer w.claims.Unlock()
	w.claims.revoked = append(w.claims.revoked, mandate.ID(id))
}

func (w *world) noteReport(id, status string, entry int64) {
	if w.noteCut(id); status != "stopped" || w.sink.log == "" {
		return
	}
	claim := stoppedClaim{mandate.ID(id), entry, must(os.Stat(w.sink.log)).Size()}
	w.claims.Lock()
	defer w.claims.Unlock()
	w.claims.stopped = append(w.claims.stopped, claim)
}

// findings is what the judge found.
type findings struct {
	violations []string
	effects    []effect
	kinds      map[ledger.Kind]int
	refusals   map[action.Code]int

	retries, delegations, middleCuts, openAtCut, lateDuplicates int
}

// judgement holds the sink's log against the ledger, with none of the gateway's own checking.
type judgement struct {
	findings
	terms    map[mandate.ID]*mandate.Terms
	cut      map[mandate.ID]bool
	keys     map[action.ID]action.ID    // a key is the action that first had it
	attempts map[action.ID]int          // by key, from before the cut
	last     map[action.ID]ledger.Entry // the latest intent, by key
	applied  map[action.ID]int64        // the entry from which an action was known to have taken effect
}

func (w *world) judge() findings {
	j := judgement{
		terms: map[mandate.ID]*mandate.Terms{}, cut: map[mandate.ID]bool{}, keys: map[action.ID]action.ID{},
		attempts: map[action.ID]int{}, last: map[action.ID]ledger.Entry{}, applied: map[action.ID]int64{},
	}
	j.kinds, j.refusals = map[ledger.Kind]int{}, map[action.Code]int{}
	j.effects = w.sink.effects() // first, so that the ledger is no older
	for _, e := range w.ledger() {
		j.read(e)
	}
	j.matchEffects()
	j.addUpBudgets()
	w.claims.Lock()
	defer w.claims.Unlock()
	for _, id := range w.claims.revoked {
		if j.live(id) {
			j.violate("the cut of %s was acknowledged, and is lost", id)
		}
	}
	j.holdToReports(w.claims.stopped)
	return j.findings
}

func (j *judgement) violate(format string, args ...any) {
	j.violations = append(j.violations, fmt.Sprintf(format, args...))
}

func (j *judgement) chain(id mandate.ID) iter.Seq[mandate.ID] {
	return func(yield func(mandate.ID) bool) {
		for j.terms[id] != nil && yield(id) {
			id = j.terms[id].Parent
		}
	}
}

func (j *judgement) live(id mandate.ID) bool {
	for link := range j.chain(id) {
		if j.cut[link] {
			return false
		}
	}
	return true
}

func (j *judgement) read(e ledger.Entry) {
	j.kinds[e.Kind]++
	if e.State == action.Done && j.applied[e.Action] == 0 {
		j.applied[e.Action] = e.Index
	}
	switch e.Kind {
	case ledger.Grant:
		if j.terms[e.Mandate] = e.Terms; !j.live(e.Mandate) {
			j.violate("%s was granted after its parent's cut", e.Mandate)
		}
		if e.By == string(e.Terms.Parent) {
			j.delegations++
		}
	case ledger.Cut:
		if j.cut[e.Mandate] = true; j.terms[e.Mandate].Parent != "" {
			j.middleCuts++
		}
	case ledger.Transfer:
		j.keys[e.Related] = e.Action
	case ledger.Refusal:
		j.refusals[e.Code]++
	case ledger.Outcome:
		if !j.live(e.Mandate) {
			j.openAtCut++
		}
	case ledger.Intent:
		key := cmp.Or(j.keys[e.Action], e.Action)
		if j.last[key] = e; !j.live(e.Mandate) {
			j.violate("%s started after its cut", e.Action)
		} else if j.attempts[key]++; j.attempts[key] > 1 {
			j.retries++
		}
	default:
	}
}

// matchEffects requires for each effect an attempt of its own from before the cut.
func (j *judgement) matchEffects() {
	seen := map[string]bool{}
	for _, e := range j.effects {
		if j.attempts[action.ID(e.Key)]--; j.attempts[action.ID(e.Key)] < 0 {
			j.violate("%+v was accepted without an attempt of its own from before the cut", e)
		}
		if seen[e.Key] && !e.Dropped {
			j.violate("%+v took effect twice", e)
		}
		seen[e.Key] = true
	}
}

// addUpBudgets knows lifetime budgets of calls and of the amount, for all tools.
func (j *judgement) addUpBudgets() {
	calls, amounts := map[mandate.ID]int{}, map[mandate.ID]int{}
	for _, e := range j.effects {
		for link := range j.chain(j.last[action.ID(e.Key)].Mandate) {
			if calls[link]++; !e.Dropped {
				amounts[link] += e.Amount
			}
		}
	}
	for id, terms := range j.terms {
		for _, b := range terms.Budgets {
			used := map[string]int{"": calls[id], "amount": amounts[id]}[b.Sum]
			if !b.Reviews && used > must(strconv.Atoi(b.Limit)) {
				j.violate("%s overspent its budget %+v: the sink has %d", id, b, used)
			}
		}
	}
}

// holdToReports requires that whatever took effect under a stopped mandate did so
// before the report came, and was known by the report's own entry.
func (j *judgement) holdToReports(stopped []stoppedClaim) {
	reports := map[mandate.ID][]stoppedClaim{}
	for _, claim := range stopped {
		reports[claim.mandate] = append(reports[claim.mandate], claim)
	}
	for _, e := range j.effects {
		intent := j.last[action.ID(e.Key)]
		for link := range j.chain(intent.Mandate) {
			for _, report := range reports[link] {
				switch known := j.applied[intent.Action]; {
				case e.offset >= report.logged && e.Dropped:
					j.lateDuplicates++
				case e.offset >= report.logged, known == 0, known > report.entry:
					j.violate("%+v took effect after, or unknown to, the report %d that called %s stopped", e, report.entry, link)
				}
			}
		}
	}
}
