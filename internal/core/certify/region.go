package certify

import (
	"math"
	"math/big"
	"slices"
)

// The range of a drift or a scale that is not zero.
const (
	MinDrift = 1e-30
	MaxDrift = 1e30
)

// maxWork bounds what one region may spend, counted in comparisons checked in
// floats. It comes to about a second.
const maxWork = 50_000_000

// Region is the set of records that an observed one could stand for. Fill in
// the exported fields and call [Region.Reset]. A region is not safe for
// concurrent use, and is meant to be used again.
type Region struct {
	Balls  []Ball
	Labels []Label
	// Axes are in order of ball.
	Axes []Axis

	growth float64 // 1, or 0 where nothing drifts
	unit   float64 // the first drift that is not 0, which radii are measured by
	work   int
	polish int  // the part of work that went to radii alone
	wholes bool // some axis is Whole
	rough  bool // see check
	either bool // check has met an alternative
	claims bool // or a claim, which is the same formula on each branch but says something else
	branch []int
	faults []int // left to spend, by ball

	cleared   *Formula // the first since the reset of which every part was clear
	clearedTo float64  // its radius
}

// Ball is the doubt about one fact. All balls may be wrong at once.
type Ball struct {
	Faults int
	Drift  float64
	Box    bool // each axis may use all of the drift at once
}

// Kind says which numbers lie on an axis.
type Kind uint8

// The kinds of axis.
const (
	Binary  Kind = iota // doubles
	Decimal             // exact decimals
	Whole               // integers, with a whole Min and Max
)

// Axis is one drifting number.
type Axis struct {
	Ball     int
	Kind     Kind
	Scale    float64 // its own units in one unit of drift
	Relative bool    // the scale is a multiple of the observed number's size
	Min, Max Number  // infinite where the axis is not clipped
	At       Number  // as observed, from Min to Max

	group    int     // the first of the axes with which it shares one drift
	reach    float64 // how far it can move alone, at a growth of 1
	extent   float64 // the largest size that it can have
	up, down float64 // the room to Max and to Min
	move     float64 // its part in the latest result of gain
	clipped  bool
}

// Reset readies the region after its fields have changed.
func (r *Region) Reset() {
	r.growth, r.unit, r.work, r.polish, r.wholes = 0, 1, 0, 0, false
	r.cleared = nil
	for _, b := range r.Balls {
		if b.Drift > 0 {
			r.growth, r.unit = 1, b.Drift
			break
		}
	}
	for i := range r.Axes {
		a := &r.Axes[i]
		a.reach = a.Scale // with no drift to keep in proportion, all grow alike
		if r.growth > 0 {
			a.reach *= r.Balls[a.Ball].Drift
		}
		if a.Relative {
			a.reach *= a.At.size()
		}
		if a.group = i; i > 0 && r.Axes[i-1].Ball == a.Ball && !r.Balls[a.Ball].Box {
			a.group = r.Axes[i-1].group
		}
		r.wholes = r.wholes || a.Kind == Whole
		a.extent = math.Abs(a.At.float) + r.growth*a.reach
		a.up, a.down = a.Max.float-a.At.float, a.At.float-a.Min.float
	}
}

// Exhausted reports whether the region has used up its work. If so, a check or
// a search may have been cut short, and nothing is certified.
func (r *Region) Exhausted() bool { return r.work > maxWork }

// room returns how far the axis can move in the direction that raises a term
// with weight w.
func (a *Axis) room(w float64) float64 {
	if w < 0 {
		return a.down
	}
	return a.up
}

// steps returns how many whole steps are within reach. It errs high, so that a
// drift of 0.29 on a scale of 100 is 29 steps.
func (a *Axis) steps(growth float64) float64 { return math.Floor(growth * a.reach * (1 + 0x1p-50)) }

// exactReach is the reach without rounding. An axis that holds no doubles
// always reads its drift and scale as they were written.
func (r *Region) exactReach(a *Axis, read reading) *big.Rat {
	if a.Kind != Binary {
		read = Number.Written
	}
	reach := product(read(Float(r.Balls[a.Ball].Drift)), read(Float(a.Scale)))
	if a.Relative {
		reach.Abs(reach.Mul(reach, read(a.At)))
	}
	return reach
}

// lone returns the axis of a term that depends on one whole number alone. Such
// a term moves by whole steps; in any other, only a solver takes them as such.
func (r *Region) lone(t *Term) *Axis {
	if len(t.weights) == 1 && r.Axes[t.weights[0].axis].Kind == Whole {
		return &r.Axes[t.weights[0].axis]
	}
	return nil
}

// relaxes reports whether a term has an integer that [Region.gain] takes as real.
func (r *Region) relaxes(t *Term) bool {
	return len(t.weights) > 1 && slices.ContainsFunc(t.weights, func(w weight) bool { return r.Axes[w.axis].Kind == Whole })
}

// nextGroup splits off the weights that share the first one's drift.
func (r *Region) nextGroup(weights []weight) (same, rest []weight) {
	n, group := 1, r.Axes[weights[0].axis].group
	for n < len(weights) && r.Axes[weights[n].axis].group == group {
		n++
	}
	return weights[:n], weights[n:]
}
