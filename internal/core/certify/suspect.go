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
// If affine atoms make f fail by more than rounding, one of them fails. Where an
// atom fails only in the last place, that one may lie a few doubles outside the region.
func (r *Region) Suspects(f *Formula, proof Proof) iter.Seq[[]Number] {
	return func(yield func([]Number) bool) {
		if r.growth == 0 {
			return
		}
		s := search{Region: r, formula: f, proof: proof, yield: yield}
		s.collect(f)
		for _, atom := range s.atoms {
			if s.try(s.deepest(atom)); proof == Close && !s.over() {
				s.corners(atom)
			}
		}
		for _, hint := range s.hints {
			s.try(hint)
		}
		if s.divided && proof == None && !s.over() {
			s.pieces()
		}
		if s.blind {
			for _, ray := range s.rays() {
				s.along(ray, s.atoms)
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
	hints   []move // of claims
	divided bool   // the atoms do not fail one at a time
	blind   bool   // an Unknown, or a curve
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
			s.divided = true
			return true
		}
		*s = before
		return false
	case atMost, below:
		e := s.estimate(f.term)
		if gain, _ := s.gain(f.term, 1); e.value+gain < -e.slop {
			return false
		}
		s.atoms, s.divided = append(s.atoms, f), s.divided || s.relaxes(f.term)
	case unknown, curved:
		s.blind, s.divided = true, s.divided || f.op == curved
	case claimed:
		if s.proves(f) {
			return false
		}
		if s.blind = true; f.claim.worst != nil {
			s.hints = append(s.hints, f.claim.worst)
		}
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

// maxPieces bounds the pieces that a search tries. Only a piece that is as thin
// as rounding yields no witness.
const maxPieces = 100

// pieces tries the convex pieces on which the formula may fail, nearest first.
func (s *search) pieces() {
	solver := s.newSolver(s.formula, past)
	solver.start(past)
	for tried := 0; tried < maxPieces && !s.over(); tried++ {
		p, _ := solver.next(func(float64) bool { return false })
		if p == nil {
			return
		}
		var atoms []*Formula
		for i := range p.failed {
			atoms = append(atoms, solver.atoms[i].Formula)
		}
		if growth := s.norm(p.near); growth > 0 {
			s.along(s.move(p.near).times(1/growth), atoms)
		}
		s.inside(p, atoms, true)
		s.inside(p, atoms, false)
		s.try(s.move(p.near))
		// A piece that only touches a whole step may hold the next.
		for i, a := range s.Axes {
			if by := math.Round(p.near[i] * a.reach); a.Kind == Whole && p.box[i].low < p.box[i].high {
				solver.add(p.within(i, by+1, math.Inf(1)), p.within(i, math.Inf(-1), by-1), p.within(i, by, by))
				break
			}
		}
	}
}

// inside tries a point that is some way inside a piece's walls: all of them, or
// only those on which their atoms still hold. Its integers stay as they are.
func (s *search) inside(p *piece, atoms []*Formula, all bool) {
	box := s.ranges()
	for from, to := range s.groups {
		spent := 0.0
		for i := from; i < to; i++ {
			if by := math.Round(p.near[i] * s.Axes[i].reach); s.Axes[i].Kind == Whole {
				box[i], spent = span{by, by}, spent+p.near[i]*p.near[i]
			}
		}
		for i := from; i < to && spent*past > 1; i++ {
			if s.Axes[i].Kind != Whole { // the integers leave it no drift
				box[i] = span{}
			}
		}
	}
	for margin := 0.25; margin > 1e-12 && !s.over(); margin /= 8 {
		walls := slices.Clone(p.walls)
		for k, atom := range atoms {
			if (all || !atom.strict) && slices.ContainsFunc(atom.term.weights, func(w weight) bool { return s.Axes[w.axis].Kind != Whole }) {
				walls[k].offset += margin
			}
		}
		walls = s.fence(walls, box)
		if bound, u := s.distance(walls); bound < past && s.norm(u) < past &&
			!slices.ContainsFunc(walls, func(w wall) bool { return w.offset-dot(w.normal, u) > 1e-12 }) {
			m := s.move(u)
			for i := range m {
				m[i] = min(max(m[i], box[i].low), box[i].high)
			}
			s.try(m)
			return
		}
	}
}

// move returns a point that is given in units of reach.
func (s *search) move(u []float64) move {
	m := make(move, len(u))
	for i, a := range s.Axes {
		m[i] = u[i] * a.reach
	}
	return m
}

// maxRays bounds the atoms whose directions a blind search follows.
const maxRays = 32

// rays returns moves to the edge of the region, for when no better is known.
func (s *search) rays() []move {
	var rays []move
	for _, atom := range s.atoms[:min(len(s.atoms), maxRays)] {
		rays = append(rays, s.deepest(atom))
	}
	for i, a := range s.Axes {
		alone := make(move, len(s.Axes))
		alone[i] = a.reach
		rays = append(rays, alone, alone.times(-1))
	}
	diagonal := slices.Repeat([]float64{1}, len(s.Axes))
	return append(rays, s.move(diagonal).times(1/s.norm(diagonal)), s.move(diagonal).times(-1/s.norm(diagonal)))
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
func (s *search) along(ray move, atoms []*Formula) {
	shares := []float64{0, 1}
	for _, atom := range atoms {
		if share := s.crossing(atom.term, ray); atom.op != curved && share > 0 && share < 1 {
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
