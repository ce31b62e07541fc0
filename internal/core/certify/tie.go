package certify

import (
	"math"
	"math/big"
	"slices"
)

// cancels reports whether the sides of an atom are small differences of large
// parts, or an axis drops out of it, so that a tie runs all along that axis.
// Rounding then reaches far into the region, where no evaluator is asked.
func (r *Region) cancels(atom *Formula, e estimate) bool {
	dropsOut := func(w weight) bool { return w.size > 1e8*math.Abs(w.value) && r.Axes[w.axis].reach > 0 }
	if t := atom.term; slices.ContainsFunc(t.weights, dropsOut) && !t.left.same(t.right) {
		return true
	}
	own := 0.0
	for _, side := range [...]*Term{atom.term.left, atom.term.right} {
		own += math.Abs(side.constant.value)
		for _, w := range side.weights {
			own += math.Abs(w.value) * r.Axes[w.axis].extent
		}
	}
	return !(e.size <= 1e8*own) || math.IsInf(e.size, 0)
}

// unseen reports whether rounding may break an atom's tie at a point that no
// evaluator is asked about. It is asked at the worst point, which tells for the
// rest only if no axis pushes both ways, and no alternative can hold there.
//
// On a ball's round edge that leaves the last place of the points next to the
// worst. Such a tie holds in exact arithmetic, and is allowed as CAGE has it.
func (r *Region) unseen(atom *Formula, e estimate) bool {
	exact := func(side *Term) bool {
		return r.bare(side) || r.whole(side) && e.size < maxAlike || r.decimal(side)
	}
	t := atom.term
	if exact(t.left) && exact(t.right) || t.left.same(t.right) && e.size < maxAlike {
		return false
	}
	bothWays := func(w weight) bool { return r.Axes[w.axis].reach > 0 && w.size != math.Abs(w.value) }
	return r.either || slices.ContainsFunc(t.weights, bothWays)
}

// corner returns the point at which each axis of a term has gone as far as it
// can alone, the way that raises the term.
func (r *Region) corner(t *Term, read reading) []Number {
	point := make([]Number, len(r.Axes))
	for i, a := range r.Axes {
		point[i] = a.At
	}
	for _, w := range t.weights {
		if a := &r.Axes[w.axis]; w.value != 0 && a.reach > 0 {
			r.work += exactWork
			point[w.axis] = r.farthest(a, w.value > 0, read)
		}
	}
	return point
}

// farthest returns the last number of an axis that is within its reach and range.
func (r *Region) farthest(a *Axis, up bool, read reading) Number {
	reach, end, sign := r.exactReach(a, read), a.Max, 1
	if a.Kind == Whole {
		reach = Floor.Of(reach)
	}
	if !up {
		reach, end, sign = new(big.Rat).Neg(reach), a.Min, -1
	}
	edge := Exact(sum(read(a.At), reach))
	switch {
	case !math.IsInf(end.float, 0) && edge.exact.Cmp(read(end)) != -sign:
		return end
	case a.Kind != Binary || math.IsInf(edge.float, 0):
		return edge
	case read(Float(edge.float)).Cmp(edge.exact) == sign:
		return Float(math.Nextafter(edge.float, math.Inf(-sign)))
	}
	return Float(edge.float)
}

// corners offers an atom's corner, as the doubt is written and as doubles have it.
func (s *search) corners(atom *Formula) {
	for _, read := range [...]reading{Number.Written, Number.Rat} {
		if point := s.corner(atom.term, read); s.doubtful(point) && s.contains(point, read) {
			s.stopped = !s.yield(point)
		}
	}
}
