package certify

import (
	"math"
	"slices"
)

// try offers the ways to write the point after a move that lie in the region,
// shortest first.
//
// A point may be inside under either reading, unless the formula is proved.
// Then only an evaluator's rounding is in question, and [search.corners] follows.
func (s *search) try(m move) {
	if s.over() || s.clearlyTrue(s.formula, m) {
		return
	}
	var last []Number
	inside := func(point []Number) {
		if !slices.Equal(point, last) && s.doubtful(point) &&
			(s.proof == None && s.contains(point, Number.Written) || s.contains(point, Number.Rat)) {
			s.stopped = !s.yield(point)
		}
		last = point
	}
	for _, digits := range []int{4, 8, 12, 15} {
		for _, inward := range []bool{false, true} {
			if s.over() {
				return
			}
			inside(s.short(m, digits, inward))
		}
	}
	inside(s.nudged(m, 0))
	inside(s.nudged(m, -1))
}

// beyond offers the doubles just past the deepest point of an atom that fails
// in real arithmetic, for when no double inside the region shows it.
func (s *search) beyond(atom *Formula) {
	if s.over() || s.cancels(atom, s.estimate(atom.term)) || s.holdsExactly(atom) {
		return
	}
	m := s.deepest(atom)
	for places := 0.0; places <= 1024 && !s.over(); places = max(1, 2*places) {
		if point := s.nudged(m, places); s.doubtful(point) {
			s.stopped = !s.yield(point)
		}
	}
}

// doubtful reports whether the search goes on, and the formula may fail at point.
func (s *search) doubtful(point []Number) bool {
	m := make(move, len(point))
	for i, a := range s.Axes {
		m[i] = point[i].float - a.At.float
	}
	return !s.over() && !s.clearlyTrue(s.formula, m)
}

// short returns the point after a move that is rounded to so many digits: to
// the nearest, or else toward the observed point.
func (s *search) short(m move, digits int, inward bool) []Number {
	return s.point(m, func(a *Axis, by float64) Number {
		switch {
		case a.Kind == Whole && inward:
			return a.shifted(math.Trunc(by), 0)
		case a.Kind == Whole:
			return a.shifted(math.Round(by), 0)
		case inward:
			by -= by * math.Pow10(1-digits)
		}
		return a.shifted(by, digits)
	})
}

// nudged returns the point so many units in the last place past a move.
func (s *search) nudged(m move, places float64) []Number {
	return s.point(m, func(a *Axis, by float64) Number {
		if a.Kind == Whole {
			return a.shifted(math.Trunc(by), 0)
		}
		size := max(math.Abs(a.At.float+by), math.Abs(by))
		extra := places * math.Copysign(math.Nextafter(size, math.Inf(1))-size, by)
		if a.Kind == Binary && a.At.exact == nil {
			return Float(a.At.float + by + extra)
		}
		return a.shifted(by+extra, 0)
	})
}

// point returns the observed point with each axis that moves put in its new
// place, but no further than its range.
func (s *search) point(m move, place func(a *Axis, by float64) Number) []Number {
	point := make([]Number, len(m))
	for i := range s.Axes {
		a := &s.Axes[i]
		if point[i] = a.At; m[i] == 0 || math.IsNaN(m[i]) || math.IsInf(a.extent+m[i], 0) {
			continue
		}
		s.work += exactWork
		switch point[i] = place(a, m[i]); {
		case m[i] >= a.up && m[i] > 0 || point[i].float >= a.Max.float:
			point[i] = a.Max
		case -m[i] >= a.down && m[i] < 0 || point[i].float <= a.Min.float:
			point[i] = a.Min
		}
	}
	return point
}

// shifted adds a rounded move to the observed number, both as written.
func (a *Axis) shifted(by float64, digits int) Number {
	n := Exact(sum(a.At.Written(), rounded(by, digits)))
	if a.Kind == Binary && a.At.exact == nil {
		return Float(n.float)
	}
	return n
}
