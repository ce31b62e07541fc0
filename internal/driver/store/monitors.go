package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/monitor"
	"github.com/proviso-gate/proviso/internal/core/smooth"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// ErrNoMonitor means that nothing has been counted under a rule's name.
var ErrNoMonitor = errors.New("no rule of that name has used a monitor or an error budget")

// Monitor is what is counted of a learned rule. It goes by the rule's name, so
// that no edit of the policy starts it afresh by accident. Its terms and its
// budget are those last used, and zero if there were none.
type Monitor struct {
	Rule string `json:"-"`

	Terms  monitor.Terms `json:"terms"`
	State  monitor.State `json:"state"`
	Allows int64         `json:"allows"`
	Since  int64         `json:"since"` // the entry of its last reset

	Budget    smooth.Budget `json:"budget"`
	Spent     smooth.Risk   `json:"spent"`
	Decisions int64         `json:"decisions"`
}

func (q *session) monitor(rule string) (m Monitor, found bool) {
	var encoded []byte
	if found = q.row(`SELECT state FROM monitors WHERE rule = $1`, args{rule}, &encoded); found {
		q.fail(json.Unmarshal(encoded, &m))
	}
	m.Rule = rule
	return m, found
}

func (t *tx) saveMonitor(m *Monitor) {
	encoded, err := json.Marshal(m)
	t.fail(err)
	t.exec(`INSERT INTO monitors (rule, tripped, state) VALUES ($1, $2, $3) ON CONFLICT (rule) DO UPDATE SET tripped = $2, state = $3`,
		m.Rule, m.State.Tripped, string(encoded))
}

// Monitors returns them all, by rule.
func (s *Store) Monitors(ctx context.Context) (all []Monitor, err error) {
	err = s.read(ctx, func(q *session) error {
		var rule string
		var encoded []byte
		q.each(`SELECT rule, state FROM monitors ORDER BY rule`, nil, []any{&rule, &encoded}, func() {
			m := Monitor{Rule: rule}
			q.fail(json.Unmarshal(encoded, &m))
			all = append(all, m)
		})
		return nil
	})
	return all, err
}

// Tripped returns the rules among these whose monitors have tripped.
func (s *Store) Tripped(ctx context.Context, rules map[string]monitor.Terms) (tripped []string, err error) {
	err = s.read(ctx, func(q *session) error {
		tripped = q.tripped(rules)
		return nil
	})
	return tripped, err
}

func (q *session) tripped(rules map[string]monitor.Terms) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rules)), func(rule string) bool {
		return !q.row(`SELECT TRUE FROM monitors WHERE rule = $1 AND tripped`, args{rule}, new(bool))
	})
}

// Barred says why a mandate may not call a tool, or nothing if it may.
func (s *Store) Barred(ctx context.Context, now time.Time, id mandate.ID, name tool.Name) (code action.Code, err error) {
	err = s.read(ctx, func(q *session) error {
		code = q.barredAt(now, q.chain(id), name)
		return nil
	})
	return code, err
}

// Draw takes one decision from a rule's error budget, for good: noise that is
// drawn afterwards counts, whether or not its call is ever committed.
func (s *Store) Draw(id mandate.ID, name tool.Name, rule string, budget smooth.Budget) error {
	var spent bool
	err := s.write(func(t *tx) error {
		if code := t.barred(t.chain(id), name); code != "" {
			return fmt.Errorf("the call is refused as %s", code)
		}
		m, _ := t.monitor(rule)
		hadSome := m.Budget.Each == 0 || m.Budget.Left(m.Spent) > 0 // an edit can end it too
		if spent = budget.Left(m.Spent) == 0; !spent {
			m.Spent, m.Decisions = m.Spent+budget.Each, m.Decisions+1
		}
		m.Budget = budget
		if t.saveMonitor(&m); budget.Left(m.Spent) == 0 && (hadSome || !spent) {
			t.append(ledger.Entry{Kind: ledger.Exhaustion, Rule: rule})
		}
		return nil
	})
	if err == nil && spent {
		return errors.New("its error budget is spent; `proviso monitor renew` starts another")
	}
	return err
}

// Restart starts a rule's monitor afresh for a [ledger.Reset], and its error
// budget for a [ledger.Renewal].
func (s *Store) Restart(kind ledger.Kind, rule, by, note string) (m Monitor, err error) {
	words := sealNote(note)
	err = s.write(func(t *tx) error {
		if err := t.mayGive(); err != nil {
			return err
		}
		var found bool
		if m, found = t.monitor(rule); !found {
			return fmt.Errorf("%w: %.80q", ErrNoMonitor, rule)
		}
		entry := t.append(ledger.Entry{Kind: kind, Rule: rule, By: by}, words)
		if kind == ledger.Reset {
			m.State, m.Allows, m.Since = monitor.State{}, 0, entry
		} else {
			m.Spent, m.Decisions = 0, 0
		}
		t.saveMonitor(&m)
		return nil
	})
	return m, err
}
