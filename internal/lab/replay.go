package lab

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// MaxListed is the most differences that a replay lists. It counts them all.
const MaxListed = 10_000

// Replayed is what came of making a ledger's decisions again.
type Replayed struct {
	Decisions int `json:"decisions"`
	Same      int `json:"same"`
	Changed   int `json:"changed"`
	Unknown   int `json:"unknown"` // the verdict turns on a fact that the ledger lacks
	Lost      int `json:"lost"`    // the call or its policy cannot be read
	// Moves counts the changes by their verdicts, as in "allow to review".
	Moves       map[string]int `json:"moves"`
	Differences []Difference   `json:"differences"`
	FirstLost   string         `json:"first_lost,omitzero"`
}

// Difference is a decision that comes out otherwise, or may.
type Difference struct {
	Index   int64            `json:"index"`
	Time    time.Time        `json:"time"`
	Action  action.ID        `json:"action"`
	Tool    tool.Name        `json:"tool"`
	Was     action.Decision  `json:"was"`
	Is      *action.Decision `json:"is,omitzero"`
	Unknown string           `json:"unknown,omitzero"` // why there is no Is
}

// Replay makes each decision in a ledger again by p, and compares the verdicts.
// If p is nil it uses each one's own policy, and all of the decision but its
// words must match.
func Replay(p *policy.Policy, export Export) (Replayed, error) {
	r := Replayed{Moves: map[string]int{}}
	err := export.decisions(func(d *decision) error {
		if r.Decisions++; d.lost != nil {
			if r.Lost++; r.Lost == 1 {
				r.FirstLost = fmt.Sprintf("entry %d: %v", d.entry.Index, d.lost)
			}
			return nil
		}
		by := cmp.Or(p, d.policy)
		facts, unknown := by.Recall(&d.call, d.policy, d.grounds.Facts)
		if facts = facts.WithPolls(d.grounds.Polls); p != nil {
			facts = repeatably(p, &d.call, facts)
		}
		was, is := d.grounds.Decision, by.Decide(&d.call, facts)
		diff := Difference{Index: d.entry.Index, Time: d.entry.Time, Action: d.entry.Action, Tool: d.entry.Tool, Was: was}
		switch {
		case lacksVotes(facts) && is.Verdict != action.Allow && (is.Verdict != action.Deny || !policy.Held(is)):
			r.Unknown++
			diff.Unknown = "the ledger lacks the votes that its scorer would have given"
		// No further fact could undo an allow, or a deny rule that holds.
		case unknown != nil && is.Verdict != action.Allow && (is.Verdict != action.Deny || !policy.Held(is)):
			r.Unknown++
			diff.Unknown = lacks(unknown).Error()
		case is.Verdict == was.Verdict && (p != nil || is.Category == was.Category && is.Rule == was.Rule && is.Reviewers == was.Reviewers && bytes.Equal(is.Witness, was.Witness)):
			r.Same++
			return nil
		default:
			r.Changed++
			r.Moves[fmt.Sprintf("%s to %s", was.Verdict, is.Verdict)]++
			diff.Is = &is
		}
		if len(r.Differences) < MaxListed {
			r.Differences = append(r.Differences, diff)
		}
		return nil
	})
	return r, err
}
