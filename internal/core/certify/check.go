package certify

import "math"

// Proof says how well a formula is known to hold on the whole region.
type Proof uint8

// The proofs, worst first.
const (
	// None means that the formula fails somewhere, or may.
	None Proof = iota
	// Close means that it holds in real arithmetic, by less than an evaluator's
	// rounding. The evaluator must still be asked about the observed record and
	// the [Region.Suspects].
	Close
	// Clear means that it holds however an evaluator rounds.
	Clear
)

// Check tries to prove f on the whole region. It is exact for affine atoms,
// but for ties between several, and sound for curved ones.
//
// It also returns the largest drift of the first drifting ball at which the proof would
// stand, the others growing in proportion, or limit if that is less. Passing
// the least radius so far saves work.
func (r *Region) Check(f *Formula, limit float64) (Proof, float64) {
	r.rough, r.either, r.claims = false, false, false
	var known *Formula
	if limit <= r.clearedTo {
		known = r.cleared
	}
	proof, growth := r.check(f, known, limit/r.unit)
	if r.cleared == nil && proof == Clear && !r.rough && !r.claims {
		r.cleared, r.clearedTo = f, growth*r.unit
	}
	if r.rough && (proof == None || growth < limit/r.unit) {
		proof, growth = r.settle(f, proof, growth, limit/r.unit)
	}
	return proof, growth * r.unit
}

// check takes each atom by itself. That is exact, unless it sets rough.
//
// Branches share most of their parts. Known, unless nil, is clear up to the limit.
func (r *Region) check(f, known *Formula, limit float64) (Proof, float64) {
	if f == known {
		return Clear, limit
	}
	switch f.op {
	case atMost, below:
		r.rough = r.rough || r.wholes && r.relaxes(f.term)
		return r.checkAtom(f, limit)
	case and:
		var knownLeft, knownRight *Formula
		if known != nil && known.op == and {
			knownLeft, knownRight = known.left, known.right
		}
		left, limit := r.check(f.left, knownLeft, limit)
		right, limit := r.check(f.right, knownRight, limit)
		return min(left, right), limit
	case or:
		r.rough, r.either = true, true
		left, a := r.check(f.left, nil, limit)
		right, b := r.check(f.right, nil, limit)
		return max(left, right), max(a, b)
	case claimed:
		r.claims = true
		return r.checkClaim(f, limit)
	case always:
		return Clear, limit
	case unknown, curved:
		r.rough = r.rough || f.op == curved
		if r.growth == 0 {
			return Close, 0 // the evaluator will see the only point there is
		}
	case never:
	}
	return None, 0
}

// estimate is a term as floats see it.
type estimate struct {
	value float64 // as observed
	gain  float64 // its largest rise at a growth of 1, were nothing clipped
	size  float64 // of all that went into it
	// slop bounds the rounding in value and gain, together with that of an
	// evaluator which follows the term's tree at any point of the region.
	slop float64
}

func (r *Region) estimate(t *Term) estimate {
	r.work++
	value, gain, size, pull, group := t.constant.value, 0.0, 0.0, 0.0, 0
	for i := range t.weights {
		w := &t.weights[i]
		a := &r.Axes[w.axis]
		if a.group != group {
			gain, pull, group = gain+math.Sqrt(pull), 0, a.group
		}
		value += w.value * a.At.float
		size += w.size * a.extent
		if a.extent > maxSize { // even if it is multiplied by zero in the end
			size = math.Inf(1)
		}
		pull += (w.value * a.reach) * (w.value * a.reach)
	}
	if size > maxSize {
		size = math.Inf(1) // an evaluator might overflow on the way
	}
	size += t.constant.size
	return estimate{value, gain + math.Sqrt(pull), size, float64(t.steps+2*len(t.weights)+8)*0x1p-52*size + underflow}
}

func (r *Region) checkAtom(f *Formula, limit float64) (Proof, float64) {
	e := r.estimate(f.term)
	if !(e.value+limit*e.gain < -e.slop) { // also where the product is NaN
		limit = min(limit, r.radius(f, e))
	}
	if e.value+r.growth*e.gain < -e.slop {
		return Clear, limit
	}
	gain, _ := r.gain(f.term, r.growth)
	switch worst := e.value + gain; {
	case worst < -e.slop:
		return Clear, limit
	case worst > e.slop || r.Exhausted() || r.growth > 0 && (r.cancels(f, e) || r.unseen(f, e)) || !r.holdsExactly(f):
		return None, limit
	}
	return Close, limit
}

// gain returns the largest rise of a term over the region with its drifts
// multiplied by growth, and how fast that rise grows. It leaves the move that
// attains it in the axes.
func (r *Region) gain(t *Term, growth float64) (gain, slope float64) {
	if a := r.lone(t); a != nil {
		w := t.weights[0].value
		a.move = math.Copysign(min(a.steps(growth), a.room(w)), w)
		return w * a.move, 0
	}
	for rest := t.weights; len(rest) > 0; {
		var same []weight
		same, rest = r.nextGroup(rest)
		g, s := r.fill(same, growth)
		gain, slope = gain+g, slope+s
	}
	return gain, slope
}

// fill is gain for one group. Each axis moves in proportion to its weight; one
// that meets the end of its range stops there, and the rest share what is left.
func (r *Region) fill(weights []weight, growth float64) (gain, slope float64) {
	for _, w := range weights {
		r.Axes[w.axis].move, r.Axes[w.axis].clipped = 0, false
	}
	for left := growth * growth; ; {
		pull := 0.0
		for _, w := range weights {
			if a := &r.Axes[w.axis]; !a.clipped {
				pull += (w.value * a.reach) * (w.value * a.reach)
			}
		}
		if pull == 0 || left <= 0 {
			return gain, 0
		}
		level, settled := math.Sqrt(left/pull), true
		for _, w := range weights {
			a := &r.Axes[w.axis]
			if a.clipped {
				continue
			}
			a.move = level * w.value * a.reach * a.reach
			if room := a.room(w.value); math.Abs(a.move) > room {
				a.move, a.clipped, settled = math.Copysign(room, w.value), true, false
				gain += w.value * a.move
				left -= (room / a.reach) * (room / a.reach)
			}
		}
		if settled {
			return gain + level*pull, growth / level
		}
	}
}

// radius returns the growth at which an atom stops holding.
func (r *Region) radius(f *Formula, e estimate) float64 {
	slack, margin := -e.value, e.slop // a tie is within a loose bound
	if f.op == below {
		margin = -e.slop
	}
	if slack+margin < 0 || math.IsInf(e.slop, 0) {
		return 0
	}
	utmost := 0.0
	for _, w := range f.term.weights {
		if w.value != 0 {
			utmost += math.Abs(w.value) * r.Axes[w.axis].room(w.value)
		}
	}
	if utmost <= slack+margin {
		return math.Inf(1)
	}
	if a := r.lone(f.term); a != nil {
		return (math.Floor((slack+margin)/math.Abs(f.term.weights[0].value)) + 1) / a.reach
	}
	if slack <= e.slop {
		return 0
	}
	// The gain is concave in the growth, so Newton's method never overshoots.
	growth := slack / e.gain
	for range 100 {
		gain, slope := r.gain(f.term, growth)
		if !(slack-gain > 0x1p-50*slack && slope > 0) {
			break
		}
		growth += (slack - gain) / slope
	}
	return growth
}
