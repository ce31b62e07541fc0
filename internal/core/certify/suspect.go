package certify

import (
	"iter"
	"math"
	"slices"
)

// Suspects yields points of the region at which f may fail, given the proof that
// it got, the most telling first. A point has one number for each axis. Only an
// evaluator can make it a witness.
//
// For a conjunction that fails anywhere, one of them fails. Where it fails only
// in the last place, that one may lie a few doubles outside the region.
func (r *Region) Suspects(f *Formula, proof Proof) iter.Seq[[]Number] {
	return func(yield func([]Number) bool) {
		if r.growth == 0 {
			return
		}
		s := search{Region: r, formula: f, proof: proof, yield: yield}
		s.collect(f)
		for _, atom := range s.atoms {
			s.try(s.deepest(atom))
		}
		if len(s.choices) > 0 || s.blind {
			for _, ray := range s.rays() {
				s.along(ray)
			}
		}
		for _, atom := range s.atoms {
			s.beyond(atom)
		}
	}
}

// move is a displacement from the observed point, by axis.
type move []float64

func (m move) times(factor float64) move {
	scaled := make(move, len(m))
	for i := range m {
		scaled[i] = m[i] * factor
	}
	return scaled
}

type search struct {
	*Region
	formula *Formula
	proof   Proof
	yield   func([]Number) bool
	stopped bool

	// The parts of the formula that are not clearly true.
	atoms   []*Formula
	choices []*Formula // disjunctions
	blind   bool       // an Unknown
}

func (s *search) over() bool { return s.stopped || s.Exhausted() }

// collect notes the parts of f that are in question, and reports whether any is.
func (s *search) collect(f *Formula) bool {
	switch f.op {
	case and:
		left, right := s.collect(f.left), s.collect(f.right)
		return left || right
	case or:
		before := *s
		if s.collect(f.left) && s.collect(f.right) {
			s.choices = append(s.choices, f)
			return true
		}
		*s = before
		return false
	case atMost, below:
		e := s.estimate(f.term)
		if gain, _ := s.gain(f.term, 1); e.value+gain < -e.slop {
			return false
		}
		s.atoms = append(s.atoms, f)
	case unknown:
		s.blind = true
	case always:
		return false
	case never:
	}
	return true
}

// deepest returns the move that raises an atom's term most.
func (s *search) deepest(atom *Formula) move {
	s.gain(atom.term, 1)
	m := make(move, len(s.Axes))
	for _, w := range atom.term.weights {
		m[w.axis] = s.Axes[w.axis].move
	}
	return m
}

// maxRays bounds the directions of each kind that a search follows.
const maxRays = 32

// rays returns moves to the edge of the region, in directions worth a look.
func (s *search) rays() []move {
	var rays []move
	for _, atom := range s.atoms[:min(len(s.atoms), maxRays)] {
		rays = append(rays, s.deepest(atom))
	}
	// Outer disjunctions come last, and matter most.
	for _, choice := range s.choices[max(0, len(s.choices)-maxRays):] {
		corner := make(move, len(s.Axes))
		s.push(choice, corner)
		rays = append(rays, s.toEdge(corner))
	}
	if s.blind {
		diagonal := make(move, len(s.Axes))
		for i, a := range s.Axes {
			alone := make(move, len(s.Axes))
			alone[i], diagonal[i] = a.reach, a.reach
			rays = append(rays, alone, alone.times(-1))
		}
		rays = append(rays, s.toEdge(diagonal), s.toEdge(diagonal.times(-1)))
	}
	return rays
}

// push adds to m what it takes to break f. That is the nearest such move where
// the atoms share no axis, and a guess elsewhere.
func (s *search) push(f *Formula, m move) {
	if s.over() {
		return
	}
	switch f.op {
	case or:
		s.push(f.left, m)
		s.push(f.right, m)
	case and:
		_, left := s.check(f.left, math.Inf(1))
		if _, right := s.check(f.right, math.Inf(1)); left <= right {
			s.push(f.left, m)
		} else {
			s.push(f.right, m)
		}
	case atMost, below:
		deepest := s.deepest(f)
		if share := s.crossing(f.term, deepest); share > 0 && share <= 1 {
			for i := range m {
				m[i] += share * deepest[i]
			}
		}
	default: // no direction is known
	}
}

// toEdge stretches each ball's part of m to that ball's edge.
func (s *search) toEdge(m move) move {
	spent := make([]float64, len(s.Balls))
	for i, a := range s.Axes {
		spent[a.Ball] += (m[i] / a.reach) * (m[i] / a.reach)
	}
	stretched := make(move, len(m))
	for i, a := range s.Axes {
		if m[i] != 0 {
			stretched[i] = m[i] / math.Sqrt(spent[a.Ball])
		}
	}
	return stretched
}

// crossing returns the share of a ray at which a term is zero.
func (s *search) crossing(t *Term, ray move) float64 {
	return -s.estimate(t).value / t.rise(ray)
}

func (t *Term) rise(m move) (total float64) {
	for _, w := range t.weights {
		total += w.value * m[w.axis]
	}
	return total
}

// along tries a ray at its end, between the places where atoms change, and
// last at those places.
func (s *search) along(ray move) {
	shares := []float64{0, 1}
	for _, atom := range s.atoms {
		if share := s.crossing(atom.term, ray); share > 0 && share < 1 {
			shares = append(shares, share)
		}
	}
	slices.Sort(shares)
	shares = slices.Compact(shares)
	s.try(ray)
	for i := len(shares) - 1; i > 0 && !s.over(); i-- {
		s.try(ray.times((shares[i] + shares[i-1]) / 2))
	}
	for _, share := range shares[1 : len(shares)-1] {
		s.try(ray.times(share))
	}
}

// clearlyTrue reports whether f holds after a move, however one rounds.
func (s *search) clearlyTrue(f *Formula, m move) bool {
	switch f.op {
	case and:
		return s.clearlyTrue(f.left, m) && s.clearlyTrue(f.right, m)
	case or:
		return s.clearlyTrue(f.left, m) || s.clearlyTrue(f.right, m)
	case atMost, below:
		e := s.estimate(f.term)
		return e.value+f.term.rise(m) < -e.slop
	default:
		return f.op == always
	}
}
