package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/proviso-gate/proviso/client"
)

// chart is a gauge as it is drawn. Places are percentages of its width, so the
// picture stretches and its lettering does not.
type chart struct {
	client.Gauge
	Dot   mark   // the observed value
	Reach extent // of its drift
	Ticks []mark // under the last lane
	Lanes []lane
}

// lane is one branch.
type lane struct {
	Name     string
	Observed bool
	Holds    bool   // it passes wherever the drift reaches
	Outcome  string // in a few words
	Words    string // all that the lane shows, for those who cannot see it
	Passes   []extent
	Safe     []extent // the parts of the drift that pass
	Limits   []mark
	Witness  *mark
}

type mark struct{ X, Label, Anchor string }

type extent struct{ X, Width string }

// axis places a gauge's values.
type axis struct{ from, to float64 }

func (a axis) share(x float64) float64 {
	share := (x/2 - a.from/2) / (a.to/2 - a.from/2) // halved, so that no difference overflows
	if math.IsNaN(share) {
		return 50
	}
	return 100 * max(0, min(share, 1))
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", share) }

func (a axis) extent(from, to float64) extent {
	return extent{percent(a.share(from)), percent(a.share(to) - a.share(from))}
}

func (a axis) mark(x float64) mark {
	m := mark{percent(a.share(x)), figure(x), "middle"}
	if a.share(x) < 8 {
		m.Anchor = "start"
	} else if a.share(x) > 92 {
		m.Anchor = "end"
	}
	return m
}

// apart reports whether a phone has room for the labels of two values.
func (a axis) apart(x, y float64) bool {
	return math.Abs(a.share(x)-a.share(y)) > 4+1.8*float64(len(figure(x))+len(figure(y)))
}

func figure(x float64) string {
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e15) {
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// zoom narrows a gauge's axis to the drift and each branch's nearest limit, with a margin.
func zoom(g client.Gauge) axis {
	from, to := g.Low, g.High
	for _, b := range g.Branches {
		if all := limits(b); len(all) > 0 {
			nearest := slices.MinFunc(all, func(x, y float64) int { return cmp.Compare(math.Abs(x-g.Observed), math.Abs(y-g.Observed)) })
			from, to = min(from, nearest), max(to, nearest)
		}
	}
	if margin := to/3 - from/3; margin > 0 {
		return axis{max(g.From, from-margin), min(g.To, to+margin)}
	}
	return axis{g.From, g.To}
}

// limits are the values at which a branch's outcome changes, in order.
func limits(b client.Branch) (all []float64) {
	for _, span := range b.Passes {
		if span.FromLimit {
			all = append(all, span.From)
		}
		if span.ToLimit {
			all = append(all, span.To)
		}
	}
	return all
}

func draw(g client.Gauge) chart {
	a := zoom(g)
	c := chart{Gauge: g, Dot: a.mark(g.Observed), Reach: a.extent(g.Low, g.High)}
	for _, end := range []float64{g.Low, g.High} {
		if a.apart(end, g.Observed) {
			c.Ticks = append(c.Ticks, a.mark(end))
		}
	}
	for _, b := range g.Branches {
		c.Lanes = append(c.Lanes, a.lane(g, b))
	}
	return c
}

// Drift says how far the value may be off.
func (c chart) Drift() string { return figure(c.Low) + " to " + figure(c.High) }

func (a axis) lane(g client.Gauge, b client.Branch) lane {
	l := lane{Name: b.Name, Observed: b.Observed, Outcome: "fails at " + figure(g.Observed), Words: "No value passes"}
	var labelled *float64
	for _, limit := range limits(b) {
		if limit < a.from || limit > a.to {
			continue
		}
		m := a.mark(limit)
		if labelled == nil || a.apart(*labelled, limit) {
			labelled = &limit
		} else {
			m.Label = ""
		}
		l.Limits = append(l.Limits, m)
	}
	for i, span := range b.Passes {
		l.Passes = append(l.Passes, a.extent(span.From, span.To))
		if from, to := max(span.From, g.Low), min(span.To, g.High); from < to {
			l.Safe = append(l.Safe, a.extent(from, to))
		}
		if span.From <= g.Observed && g.Observed <= span.To {
			l.Outcome, l.Holds = outcome(g, span)
		}
		if l.Words += ", and"; i == 0 {
			l.Words = "It passes"
		}
		l.Words += " from " + figure(span.From) + " to " + figure(span.To)
	}
	l.Words += fmt.Sprintf(". The value is %s, and may be from %s to %s.", figure(g.Observed), figure(g.Low), figure(g.High))
	if b.Witness != nil {
		l.Witness = new(a.mark(*b.Witness))
		l.Words += " The witness is " + l.Witness.Label + "."
	}
	return l
}

// outcome is that of the span in which the observed value lies.
func outcome(g client.Gauge, span client.Span) (words string, holds bool) {
	switch below, above := g.Low < span.From, span.To < g.High; {
	case below && above:
		return "fails below " + figure(span.From) + " and above " + figure(span.To), false
	case below:
		return "fails below " + figure(span.From), false
	case above:
		return "fails above " + figure(span.To), false
	}
	return "passes", true
}
