package policy

import (
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// MaxReviewers is the most people that a rule can ask for.
const MaxReviewers = 10

func (r *rule) setReviewers(n *yamlfile.Node) error {
	count, err := n.Int()
	switch {
	case err != nil:
		return err
	case count < 1 || count > MaxReviewers:
		return n.Errorf("reviewers must be from 1 to the limit of %d", MaxReviewers)
	case r.verdict == action.Deny && r.test != nil:
		return n.Errorf("nobody reviews what a deny rule refuses; remove reviewers, or write review in place of deny")
	case count > 1:
		r.reviewers = count
	}
	return nil
}

// reviewers returns how many must approve a call that goes to review, or 0 for one.
//
// An allow rule counts whether or not it holds. Otherwise a worse call, or one
// whose look-up was skipped, would need fewer people than one that nearly passed.
func (t *trial) reviewers() (most int) {
	for i, r := range t.plan.rules {
		if r.reviewers > most && (r.verdict == action.Allow || !t.neverHolds(i)) {
			most = r.reviewers
		}
	}
	return most
}

// neverHolds reports whether a review rule is shown to be false for every record
// within the doubt.
func (t *trial) neverHolds(rule int) bool {
	if t.plan.rules[rule].needs&t.lacking != 0 {
		return false
	}
	clear(t.chosen)
	for more := true; more; more = t.next() {
		if t.load(); !t.isFalse(rule) || t.doubted && !t.staysFalse(rule) {
			return false
		}
	}
	return true
}

func (t *trial) isFalse(rule int) bool {
	holds, err := t.plan.rules[rule].test.Holds(&t.scope)
	return !holds && err == nil && !t.scope.Exhausted()
}

func (t *trial) staysFalse(rule int) bool {
	observed := slices.Clone(t.scope.Values)
	t.region.Reset()
	for labels := range t.region.Branches {
		copy(t.scope.Labels, labels)
		formula := t.layout.idle[rule](&t.scope)
		proof, _ := t.region.Check(formula, 0)
		if proof == certify.None || !t.isFalse(rule) {
			return false
		}
		if proof == certify.Close {
			for point := range t.region.Suspects(formula, proof) {
				if t.move(point) && !t.isFalse(rule) {
					return false
				}
			}
			copy(t.scope.Values, observed)
		}
		if t.region.Exhausted() {
			return false
		}
	}
	return true
}

// lowerIdle lowers the claim that it is false, for each review rule that asks for
// several reviewers.
func (pl *plan) lowerIdle(l *expr.Layout, lacking needSet) map[int]func(*expr.Scope) *certify.Formula {
	idle := map[int]func(*expr.Scope) *certify.Formula{}
	for i, r := range pl.rules {
		if r.reviewers > 0 && r.verdict == action.Review && r.needs&lacking == 0 {
			idle[i] = l.Lower(r.test.Is(l, false))
		}
	}
	return idle
}
