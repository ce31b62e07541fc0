package policy

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// The limits of a picture.
const (
	maxGauges   = 6
	maxMeasured = 32 // numbers, to find those among
	maxDrawn    = 8  // branches of a gauge
)

// Picture shows a reviewer why a call was held.
type Picture struct {
	Summary string
	Gauges  []Gauge
}

// Gauge is one drifting number, with all other numbers held as observed. The
// client package says what its fields mean.
type Gauge struct {
	Name     string    `json:"name"`
	Tool     tool.Name `json:"tool,omitzero"`
	Observed float64   `json:"observed"`
	Low      float64   `json:"low"`
	High     float64   `json:"high"`
	From     float64   `json:"from"`
	To       float64   `json:"to"`
	Min      *float64  `json:"min,omitzero"`
	Max      *float64  `json:"max,omitzero"`
	Caveat   string    `json:"caveat,omitzero"`
	Branches []Branch  `json:"branches,omitempty"`
}

// Branch is a gauge under one assignment of the labels.
type Branch struct {
	Name     string   `json:"name"`
	Observed bool     `json:"observed,omitzero"`
	Witness  *float64 `json:"witness,omitzero"`
	Passes   []Span   `json:"passes"`
}

// Picture explains a review that was decided on these facts. It leaves out what
// it cannot show to be so, or has not worked out by the time that ctx ends.
func (p *Policy) Picture(ctx context.Context, c *Call, f Facts, d action.Decision) Picture {
	picture := Picture{Summary: d.Reason}
	s, err := f.situation()
	if err != nil || !s.doubted || d.Verdict != action.Review {
		return picture
	}
	t := trials.Get().(*trial)
	defer t.release()
	t.start(c, f, s)
	w := drawing{trial: t, call: c, ended: func() bool { return ctx.Err() != nil }}
	if !w.choose(d) || !w.readWitness(d) {
		return picture
	}
	w.listBranches()
	var moved *Gauge
	for _, axis := range w.axesInOrder() {
		g, matters := w.gauge(axis)
		if matters && len(picture.Gauges) < maxGauges {
			picture.Gauges = append(picture.Gauges, g)
		}
		if slices.Equal(w.moved, []int{axis}) {
			moved = &g
		}
	}
	if d.Witness != nil && t.plan.models == 0 { // a model's reason says whose word it is
		picture.Summary = w.summary(moved)
	}
	return picture
}

// drawing is the working space of one picture.
type drawing struct {
	*trial
	call  *Call
	ended func() bool

	witnessed []record // by need; nil without a witness
	moved     []int    // the axes on which the witness differs from what was observed
	branches  [][]int  // the observed one first
	refuting  int      // which of them is the witness's, or -1
	omitted   int
}

// choose finds the combination of records that gave the decision.
func (w *drawing) choose(d action.Decision) bool {
	if w.plan.models > 0 { // whose answer may rest on votes that are not at hand
		return !w.next()
	}
	for more := true; more && !w.ended(); more = w.next() {
		if again := w.judge(); again.Verdict == d.Verdict && again.Category == d.Category && bytes.Equal(again.Witness, d.Witness) {
			return true
		}
	}
	return false
}

// restart goes back to the chosen records, with a full allowance of steps.
func (w *drawing) restart() {
	w.scope.Reset(w.call)
	w.region.Axes = append(w.region.Axes[:0], w.layout.axes...)
	w.load()
	w.region.Reset()
}

// fields visits each field of each fact that is at hand.
func (w *drawing) fields(visit func(need, field int, slot *expr.Slot)) {
	for i, slots := range w.layout.slots {
		for j, slot := range slots {
			visit(i, j, slot)
		}
	}
}

func (w *drawing) readWitness(d action.Decision) bool {
	if d.Witness == nil {
		return true
	}
	facts, err := strictjson.ParseObject(d.Witness)
	w.witnessed = make([]record, len(w.known))
	for i, n := range w.plan.needs {
		if err == nil && !w.lacking.has(i) {
			w.witnessed[i], err = n.fact.record(facts[n.name])
		}
	}
	w.fields(func(i, j int, slot *expr.Slot) {
		if err == nil && slot.Axis >= 0 && w.differs(i, j) {
			w.moved = append(w.moved, slot.Axis)
		}
	})
	return err == nil
}

func (w *drawing) differs(need, field int) bool {
	return !expr.Equal(w.record(need)[field].value, w.witnessed[need][field].value)
}

func (w *drawing) listBranches() {
	refuting := make([]int, len(w.layout.labels))
	w.fields(func(i, j int, slot *expr.Slot) {
		if w.witnessed != nil && slot.Label >= 0 {
			refuting[slot.Label] = w.witnessed[i][j].label
		}
	})
	w.restart()
	w.refuting = -1
	for labels := range w.region.Branches {
		switch {
		case w.witnessed != nil && slices.Equal(labels, refuting):
			w.refuting = len(w.branches)
		case len(w.branches) >= maxDrawn || len(w.branches) == maxDrawn-1 && w.witnessed != nil && w.refuting < 0:
			w.omitted++
			continue
		}
		w.branches = append(w.branches, slices.Clone(labels))
	}
}

// axesInOrder puts first those that the witness moves.
func (w *drawing) axesInOrder() []int {
	axes := slices.Clone(w.moved)
	for axis := range w.layout.axes {
		if !slices.Contains(w.moved, axis) {
			axes = append(axes, axis)
		}
	}
	return axes[:min(len(axes), maxMeasured)]
}

// gauge draws one axis, and reports whether it bears on the outcome.
func (w *drawing) gauge(axis int) (g Gauge, matters bool) {
	var witness float64
	w.fields(func(i, j int, slot *expr.Slot) {
		if slot.Axis != axis {
			return
		}
		if g.Name = w.plan.needs[i].name + "." + slot.Name; len(w.known[i].sources) > 0 {
			g.Tool = w.known[i].sources[w.chosen[i]].Tool
		}
		if w.witnessed != nil {
			witness, _ = w.witnessed[i][j].number.Float()
		}
	})
	if w.restart(); !g.frame(w.region.Axes[axis], w.region.Balls) {
		return g, false
	}
	matters = slices.Contains(w.moved, axis)
	for i, labels := range w.branches {
		spans, known := w.spans(&g, axis, labels)
		if !known {
			g.Branches, g.Caveat = nil, "The limits of this rule cannot be drawn."
			return g, slices.Contains(w.moved, axis)
		}
		b := Branch{Name: w.branchName(labels), Observed: i == 0, Passes: spans}
		// A witness that moves other numbers lies off this line, where the limits are others.
		if i == w.refuting && (len(w.moved) == 0 || slices.Equal(w.moved, []int{axis})) {
			b.Witness = &witness
		}
		g.Branches = append(g.Branches, b)
		matters = matters || slices.ContainsFunc(spans, func(s Span) bool { return s.FromLimit || s.ToLimit })
	}
	g.Caveat = w.caveat()
	return g, matters
}

func (w *drawing) caveat() (text string) {
	if len(w.moved) > 1 {
		text = "Several numbers move together in the witness. "
	}
	if len(w.layout.axes) > 1 {
		text += "The other numbers are held as observed. "
	}
	if w.omitted > 0 {
		text += fmt.Sprintf("Of %d branches, %d are shown. ", w.omitted+len(w.branches), len(w.branches))
	}
	return text[:max(len(text)-1, 0)]
}

// branchName gives the value of a lone label, or else the labels that are wrong.
func (w *drawing) branchName(labels []int) string {
	var all, wrong []string
	w.fields(func(i, j int, slot *expr.Slot) {
		if slot.Label < 0 || w.layout.labels[slot.Label].Swaps == nil {
			return
		}
		value := expr.Show(slot.Values[labels[slot.Label]])
		if all = append(all, w.shortName(i, slot)+" "+value); labels[slot.Label] != w.record(i)[j].label {
			wrong = append(wrong, all[len(all)-1])
		}
	})
	if len(all) == 1 {
		return all[0]
	}
	return cmp.Or(list(wrong), "as observed")
}

// shortName leaves out the fact's name, where there is only one.
func (w *drawing) shortName(need int, slot *expr.Slot) string {
	if len(w.plan.needs) == 1 {
		return slot.Name
	}
	return w.plan.needs[need].name + "." + slot.Name
}

// summary words the witness. Where that moves just the number of one gauge, it
// gives the limit in place of the witness's own value.
func (w *drawing) summary(moved *Gauge) string {
	w.restart()
	var changes []string
	var limit string
	w.fields(func(i, j int, slot *expr.Slot) {
		is := w.witnessed[i][j]
		if slot.Label < 0 && slot.Axis < 0 || !w.differs(i, j) {
			return
		}
		words := change(slot, w.record(i)[j], is.value)
		if slot.Label >= 0 {
			w.scope.Labels[slot.Label] = is.label
		} else if w.scope.Values[slot.Value] = is.value; moved != nil && moved.Branches != nil && w.refuting >= 0 {
			limit = moved.pastLimit(moved.Branches[w.refuting])
			words = cmp.Or(limit, words)
		}
		name := w.shortName(i, slot)
		if name == slot.Name {
			name = "the " + name
		}
		changes = append(changes, name+words)
	})
	summary := "passes as reported, but not if " + list(changes)
	if limit != "" { // past which another rule may refuse than at the witness
		return summary
	}
	return summary + consequence(w.outcome())
}

// pastLimit says how far the number is from the one limit on its way to the
// witness, if there is just one on that side.
func (g *Gauge) pastLimit(b Branch) string {
	s, direction := b.Passes[max(len(b.Passes), 1)-1:], "higher"
	if *b.Witness < g.Observed {
		s, direction = b.Passes[:min(len(b.Passes), 1)], "lower"
	}
	if len(s) == 0 || g.Observed < s[0].From || g.Observed > s[0].To {
		return ""
	}
	by, isLimit, fails := s[0].To-g.Observed, s[0].ToLimit, s[0].toFails
	if direction == "lower" {
		by, isLimit, fails = g.Observed-s[0].From, s[0].FromLimit, s[0].fromFails
	}
	switch amount := brief(certify.Float(g.round(by))); {
	case !isLimit:
		return ""
	case by == 0:
		return " is any " + direction
	case fails:
		return fmt.Sprintf(" is %s %s", amount, direction)
	default:
		return fmt.Sprintf(" is over %s %s", amount, direction)
	}
}
