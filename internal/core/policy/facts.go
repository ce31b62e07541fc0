package policy

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Needs is what one call's decision rests on.
type Needs struct {
	Subjects []fact.Subject // what to load
	Spends   []fact.Subject // what committing the call spends, whichever rule lets it through

	plan *plan
	keys []boundKey // by need
}

type boundKey struct {
	canonical string
	shown     []byte
	err       error // why it could not be computed
}

// Needs returns the subjects that the rules for a call are about.
func (p *Policy) Needs(c *Call) Needs {
	needs := Needs{plan: p.plan(c.Tool)}
	if len(needs.plan.needs) == 0 {
		return needs
	}
	var scope expr.Scope
	scope.Reset(c)
	for _, n := range needs.plan.needs {
		var k boundKey
		k.canonical, k.shown, k.err = n.key.eval(&scope)
		if needs.keys = append(needs.keys, k); k.err != nil {
			continue
		}
		subject := fact.Subject{Fact: n.fact.name, Key: k.canonical}
		if !slices.Contains(needs.Subjects, subject) {
			needs.Subjects = append(needs.Subjects, subject)
			if n.spent {
				needs.Spends = append(needs.Spends, subject)
			}
		}
	}
	return needs
}

// Facts is what is known for one call.
type Facts struct {
	plan  *plan
	known []known // by need
	polls []action.Poll
}

// known is one needed fact: its records, or why there are none.
type known struct {
	key      boundKey
	records  []record
	sources  []fact.Observation // of the records, unless they were given
	spelt    [][]byte           // the canonical JSON of each source's values
	earlier  *known             // the same need in an earlier selection, or nil
	lack     *lack
	ages     []time.Duration // of the records
	doubt    *doubt
	branches float64
}

// lack says why a fact cannot be used.
type lack struct {
	why      why
	tools    []tool.Name // the look-ups that would help
	either   bool        // any one of them would
	answered bool        // an unreadable answer, and no mere failure, is still fresh
	problem  string      // for reviewers only: it may hold a value
}

// why is ordered by how much it tells: the last that applies is reported.
type why uint8

const (
	missing why = iota
	stale
	spent
	unreadable
	invalid
	keyless
)

func (w why) String() string {
	return [...]string{"missing", "stale", "spent", "unreadable", "invalid", "missing, as its key cannot be computed"}[w]
}

// clockSkew is how far in the future an observation may be dated and still be fresh.
const clockSkew = 5 * time.Second

// Select picks the observations that count. For each subject, obs holds the
// newest from each tool in the mandate tree, and those of its fact that have
// [fact.UnknownKey].
func (n Needs) Select(obs []fact.Observation, now time.Time) Facts {
	return n.Reselect(Facts{}, obs, now)
}

// Reselect is [Needs.Select], but does not read again the values that it read for
// earlier. A commit runs it while every other call waits.
func (n Needs) Reselect(earlier Facts, obs []fact.Observation, now time.Time) Facts {
	facts := Facts{plan: n.plan, known: make([]known, len(n.keys))}
	for i, key := range n.keys {
		need := &n.plan.needs[i]
		k := &facts.known[i]
		k.key, k.doubt, k.branches = key, need.fact.doubt, need.branches
		if earlier.plan == n.plan {
			k.earlier = &earlier.known[i]
		}
		if key.err != nil {
			k.lack = &lack{why: keyless, problem: key.err.Error()}
		} else if k.lack = k.pick(need.fact, obs, now); k.lack != nil {
			k.records, k.sources, k.spelt = nil, nil, nil
		}
	}
	return facts
}

// pick gathers every fresh record, and says what is lacking, if anything.
func (k *known) pick(d *declaration, obs []fact.Observation, now time.Time) *lack {
	blocked, wanting := &lack{why: unreadable}, &lack{either: d.anyTool}
	for _, t := range d.tools() {
		o := newest(d, k.key.canonical, t, obs)
		if o == nil {
			wanting.tools = append(wanting.tools, t)
			continue
		}
		fresh := (d.maxAge == 0 || now.Sub(o.At) <= d.maxAge) && o.At.Sub(now) <= clockSkew
		switch r, spelt, problem := k.read(d, o); {
		case r == nil:
			blocked.tools, blocked.problem = append(blocked.tools, t), problem
			blocked.answered = blocked.answered || fresh && !o.Failed
		case o.Spent:
			wanting.tools, wanting.why = append(wanting.tools, t), spent
		case !fresh:
			wanting.tools, wanting.why = append(wanting.tools, t), max(wanting.why, stale)
		default:
			k.add(r, spelt, o, now)
		}
	}
	if k.pickSupplied(d, obs, now) {
		wanting.tools = nil
	}
	switch {
	case blocked.tools != nil && !d.anyTool:
		blocked.tools = append(blocked.tools, wanting.tools...)
		return blocked
	case blocked.tools != nil:
		return blocked
	case k.records == nil || wanting.tools != nil && !d.anyTool:
		return wanting
	}
	return nil
}

// newest returns a tool's latest answer that may be about the key, or nil.
func newest(d *declaration, key string, t tool.Name, obs []fact.Observation) (latest *fact.Observation) {
	for i := range obs {
		o := &obs[i]
		if o.Fact != d.name || o.Tool != t || o.Shape != d.shape || o.Key != key && o.Key != fact.UnknownKey {
			continue
		}
		if latest == nil || o.Index > latest.Index || o.Index == latest.Index && o.Values == nil {
			latest = o
		}
	}
	return latest
}

func (k *known) add(r record, spelt []byte, o *fact.Observation, now time.Time) {
	k.records, k.spelt, k.sources, k.ages = append(k.records, r), append(k.spelt, spelt), append(k.sources, *o), append(k.ages, now.Sub(o.At))
}

// read returns an observation's record, or nil and why it is unreadable. It
// checks again, as a range or a label's values may have changed since.
func (k *known) read(d *declaration, o *fact.Observation) (r record, spelt []byte, problem string) {
	if len(o.Values) == 0 || o.Key == fact.UnknownKey {
		return nil, nil, o.Problem
	}
	for i := 0; k.earlier != nil && i < len(k.earlier.sources); i++ {
		if bytes.Equal(k.earlier.sources[i].Values, o.Values) {
			return k.earlier.records[i], k.earlier.spelt[i], ""
		}
	}
	parsed, err := strictjson.Parse(o.Values)
	if err == nil {
		r, err = d.record(parsed)
	}
	if err != nil {
		return nil, nil, err.Error()
	}
	return r, strictjson.AppendCanonical(make([]byte, 0, len(o.Values)), parsed), ""
}

// Used returns the observations that were picked.
func (f Facts) Used() (used []fact.Used) {
	for i, k := range f.known {
		n := f.plan.needs[i]
		for _, o := range k.sources {
			u := fact.Used{Name: n.name, Fact: o.Fact, Tool: o.Tool, Values: o.Values, Index: o.Index, At: o.At}
			if len(n.key.parts) > 0 {
				u.Key = k.key.shown
			}
			used = append(used, u)
		}
	}
	return used
}

// Digest identifies the values that were picked, and which facts are lacking.
// Looking a fact up again changes it only if the answer does.
func (f Facts) Digest() [32]byte {
	text := make([]byte, 0, 512)
	for i, k := range f.known {
		n := f.plan.needs[i]
		text = fmt.Appendf(text, "%q %q %q %d\n", n.name, n.fact.name, k.key.canonical, len(k.records))
		for j, o := range k.sources {
			text = append(append(append(strconv.AppendQuote(text, string(o.Tool)), ' '), k.spelt[j]...), '\n')
		}
	}
	return sha256.Sum256(text)
}
