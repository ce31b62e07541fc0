package lab

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Export hands over the lines of a ledger's export, with payloads, in order.
type Export func(visit func(evidence.Line) error) error

// decision is what the ledger holds of one verdict of the rules.
type decision struct {
	entry   ledger.Entry
	call    policy.Call
	grounds action.Grounds
	policy  *policy.Policy // that made it
	lost    error          // why it cannot be made again, if so
}

var errErased = errors.New("its payloads were erased, or too large to keep")

// history is what earlier entries said that a decision may need.
type history struct {
	mandates map[mandate.ID]*mandate.Mandate
	queued   map[action.ID][]byte // the arguments, which a refusal does not repeat
	sources  map[string]map[ledger.PayloadName][]byte
	parsed   map[string]*policy.Policy
}

// maxParsed bounds the policies that are kept compiled.
const maxParsed = 8

func (export Export) decisions(visit func(*decision) error) error {
	h := history{map[mandate.ID]*mandate.Mandate{}, map[action.ID][]byte{}, map[string]map[ledger.PayloadName][]byte{}, map[string]*policy.Policy{}}
	return export(func(line evidence.Line) error {
		e, err := ledger.Decode(line.Entry)
		if err != nil {
			return fmt.Errorf("an entry cannot be read (%w); run `proviso ledger verify`", err)
		}
		payloads := map[ledger.PayloadName][]byte{}
		for _, p := range line.Payloads {
			payloads[p.Name] = p.Data
		}
		d := h.decision(e, payloads)
		if h.note(e, payloads); d == nil {
			return nil
		}
		return visit(d)
	})
}

func (h *history) note(e ledger.Entry, payloads map[ledger.PayloadName][]byte) {
	switch {
	case e.Kind == ledger.Policy && payloads[ledger.Source] != nil:
		h.sources[e.Policy] = payloads
	case e.Kind == ledger.Grant && e.Terms != nil:
		m := &mandate.Mandate{ID: e.Mandate, Terms: mandate.Terms{Name: e.Terms.Name, Labels: e.Terms.Labels}}
		if parent := h.mandates[e.Terms.Parent]; parent != nil {
			m.Depth = parent.Depth + 1
		}
		h.mandates[m.ID] = m
	case e.Kind == ledger.Proposal:
		h.queued[e.Action] = payloads[ledger.Args]
	case e.State != "" && !e.State.Waiting() && !e.State.InDoubt():
		delete(h.queued, e.Action)
	}
}

// decision returns nil for an entry that records no verdict of the rules.
func (h *history) decision(e ledger.Entry, payloads map[ledger.PayloadName][]byte) *decision {
	if e.Policy == "" || e.Digests[ledger.Grounds] == "" {
		return nil
	}
	d := &decision{entry: e}
	if json.Unmarshal(payloads[ledger.Grounds], &d.grounds, jsontext.AllowInvalidUTF8(true)) != nil {
		d.lost = errErased
		return d
	}
	if d.grounds.Unjudged {
		return nil
	}
	args := payloads[ledger.Args]
	if args == nil {
		args = h.queued[e.Action]
	}
	d.call = policy.Call{Tool: e.Tool, Mandate: h.mandates[e.Mandate], Now: d.grounds.Now}
	if d.call.Args, d.lost = strictjson.ParseObject(args); d.lost != nil {
		d.lost = errErased
		return d
	}
	d.policy, d.lost = h.policy(e.Policy)
	return d
}

func (h *history) policy(version string) (*policy.Policy, error) {
	if p := h.parsed[version]; p != nil {
		return p, nil
	}
	source, files := h.sources[version], policy.Files{}
	if source == nil {
		return nil, errors.New("its policy was erased")
	}
	_ = json.Unmarshal(source[ledger.Files], &files) // a file that is lacking will be named
	p, err := policy.Parse("its policy", source[ledger.Source], files.Read)
	if err != nil {
		return nil, err
	}
	if len(h.parsed) == maxParsed {
		clear(h.parsed)
	}
	h.parsed[version] = p
	return p, nil
}

// ReadLedger gives the calls in a ledger, or those of one tool, with the facts
// that p needs of them. Lost hears of each for which the ledger lacks something.
func ReadLedger(p *policy.Policy, export Export, only tool.Name, lost func(index int64, why error)) Records {
	return func(visit func(*Record) error) error {
		return export.decisions(func(d *decision) error {
			approved := d.entry.Kind == ledger.Intent && !d.entry.Observe && *d.entry.Verdict == action.Review
			if approved || only != "" && d.entry.Tool != only { // its request was the same call
				return nil
			}
			var facts policy.Facts
			var unknown []string
			if d.lost == nil {
				facts, unknown = p.Recall(&d.call, d.policy, d.grounds.Facts)
			}
			if why := cmp.Or(d.lost, lacks(unknown)); why != nil {
				lost(d.entry.Index, why)
				return nil
			}
			r := Record{Line: int(d.entry.Index), Call: d.call, Facts: map[string]any{}, Recalled: &facts}
			for _, u := range facts.Used() {
				r.Facts[u.Name], _ = strictjson.Parse(u.Values) // which Recall has parsed
			}
			return visit(&r)
		})
	}
}

func lacks(unknown []string) error {
	if unknown == nil {
		return nil
	}
	return fmt.Errorf("the ledger lacks the fact %s", strings.Join(unknown, ", and "))
}
