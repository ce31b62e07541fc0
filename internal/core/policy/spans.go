package policy

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
)

// Span is a stretch of a gauge between whose ends the rules are proved to allow
// the call. An end is either a limit, which the evaluator has confirmed, or the
// gauge's own.
type Span struct {
	From      float64 `json:"from"`
	To        float64 `json:"to"`
	FromLimit bool    `json:"from_limit,omitzero"`
	ToLimit   bool    `json:"to_limit,omitzero"`

	fromFails, toFails bool // the limit itself does
}

const (
	probes = 32   // the steps in which a gauge is searched for spans
	hair   = 1e-6 // the share of a gauge that counts as just past a limit
)

// frame sets out a gauge, unless its number does not drift or floats cannot draw it.
func (g *Gauge) frame(a certify.Axis, balls []certify.Ball) bool {
	g.Observed, _ = a.At.Float()
	least, _ := a.Min.Float()
	most, _ := a.Max.Float()
	reach := a.Scale * balls[a.Ball].Drift
	if a.Relative {
		reach *= math.Abs(g.Observed)
	}
	if a.Kind == certify.Whole {
		reach = math.Floor(reach * (1 + 0x1p-50))
	}
	if !math.IsInf(least, 0) {
		g.Min, g.Max = &least, &most
	}
	if g.From, g.To = least, most; most-least > 20*reach {
		g.From, g.To = max(least, g.Observed-4*reach), min(most, g.Observed+4*reach)
	}
	if width := g.To - g.From; !(width > 1e-6*math.Abs(g.Observed)) || math.IsInf(width, 0) {
		return false
	}
	g.Low, g.High = max(least, g.round(g.Observed-reach)), min(most, g.round(g.Observed+reach))
	g.From, g.To = max(least, g.round(g.From)), min(most, g.round(g.To))
	return true
}

// round hides the noise in 0.46 + 0.06.
func (g *Gauge) round(x float64) float64 {
	places := 8 - int(math.Floor(math.Log10(g.To-g.From)))
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', max(places, 0), 64), 64)
	return x + 0 // and not -0
}

// line is one branch of a gauge, while it is measured.
type line struct {
	*drawing
	*Gauge
	axis    int
	whole   bool
	formula *certify.Formula
}

// spans returns where a branch passes, in order, unless some limit is not known.
func (w *drawing) spans(g *Gauge, axis int, labels []int) (spans []Span, known bool) {
	if w.plan.models > 0 {
		return nil, false
	}
	w.restart()
	copy(w.scope.Labels, labels)
	l := line{w, g, axis, w.layout.axes[axis].Kind == certify.Whole, w.layout.allowed(&w.scope)}
	for i := range w.region.Axes {
		a := &w.region.Axes[i]
		a.Min, a.Max = a.At, a.At
	}
	for i := range w.region.Balls {
		w.region.Balls[i].Drift = 1
	}
	points := []float64{g.Observed}
	for i := range probes + 1 {
		x := min(g.round(g.From+(g.To-g.From)*float64(i)/probes), g.To)
		if l.whole {
			x = math.Round(x)
		}
		points = append(points, x)
	}
	for _, x := range points {
		if slices.ContainsFunc(spans, func(s Span) bool { return s.From <= x && x <= s.To }) || !l.passes(x) {
			continue
		}
		var s Span
		var below, above bool
		s.From, s.FromLimit, s.fromFails, below = l.end(x, g.From)
		s.To, s.ToLimit, s.toFails, above = l.end(x, g.To)
		if !below || !above || w.ended() {
			return nil, false
		}
		spans = append(spans, s)
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	return spans, !w.scope.Exhausted()
}

// cell returns a number as the gauge's field would hold it.
func (l line) cell(x float64) (cell, error) {
	f := l.layout.onAxis[l.axis].field
	return f.check(f.fromNumber(expr.FormatDouble(x)))
}

// passes asks the evaluator.
func (l line) passes(x float64) bool {
	c, err := l.cell(x)
	if err != nil {
		return false
	}
	l.scope.Values[l.layout.onAxis[l.axis].slot.Value] = c.value
	return l.outcome().verdict == action.Allow
}

// end follows the proof from a point that passes towards an edge of the gauge.
// Where the proof ends and the evaluator sees no change, the limit is not known.
func (l line) end(x, edge float64) (end float64, isLimit, fails, known bool) {
	from, err := l.cell(x)
	to, errTo := l.cell(edge)
	if x == edge || err != nil || errTo != nil {
		return edge, false, false, x == edge
	}
	width, sign := l.To-l.From, math.Copysign(1, edge-x)
	a := &l.region.Axes[l.axis]
	if a.At, a.Min, a.Max, a.Scale, a.Relative = from.number, from.number, to.number, width, false; sign < 0 {
		a.Min, a.Max = a.Max, a.Min
	}
	l.region.Reset()
	_, radius := l.region.Check(l.formula, 2)
	step := hair * width
	if end = l.round(x + sign*radius*width); l.whole {
		end, step = math.Round(end), 1
	}
	past := end + sign*step
	switch {
	case l.region.Exhausted():
		return 0, false, false, false
	case sign*(end-edge) > 0:
		return edge, false, false, true
	case l.whole && !l.passes(end): // an integer's limit is the last one that passes
		return end - sign, true, false, l.passes(end - sign)
	case !l.passes(end):
		return end, true, true, l.passes(end - sign*step)
	case end == edge:
		return edge, false, false, true
	}
	return end, true, false, sign*(past-edge) <= 0 && !l.passes(past)
}
