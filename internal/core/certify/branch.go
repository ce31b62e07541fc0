package certify

import "slices"

// Label is one discrete field. Its values are numbered from 0.
type Label struct {
	Ball  int
	Swaps *Swaps // nil where it is trusted
	At    int    // as observed
}

// Swaps says which values of a label can be mistaken for each other.
type Swaps struct {
	values int
	all    bool
	next   [][]int
}

// AllSwaps lets each of so many values be mistaken for any other.
func AllSwaps(values int) *Swaps { return &Swaps{values: values, all: true} }

// PairSwaps lets the two values of each pair be mistaken for each other.
func PairSwaps(values int, pairs [][2]int) *Swaps {
	s := &Swaps{values: values, next: make([][]int, values)}
	for _, p := range pairs {
		if p[0] != p[1] && !slices.Contains(s.next[p[0]], p[1]) {
			s.next[p[0]], s.next[p[1]] = append(s.next[p[0]], p[1]), append(s.next[p[1]], p[0])
		}
	}
	return s
}

// each visits the other values within so many swaps, nearest first, and
// reports whether it got through them.
func (s *Swaps) each(from, faults int, visit func(value, distance int) bool) bool {
	switch {
	case faults == 0:
	case s.all:
		for value := range s.values {
			if value != from && !visit(value, 1) {
				return false
			}
		}
	case faults == 1:
		for _, value := range s.next[from] {
			if !visit(value, 1) {
				return false
			}
		}
	default:
		distance := map[int]int{from: 0}
		for queue := []int{from}; len(queue) > 0 && distance[queue[0]] < faults; queue = queue[1:] {
			for _, value := range s.next[queue[0]] {
				if _, seen := distance[value]; seen {
					continue
				}
				distance[value], queue = distance[queue[0]]+1, append(queue, value)
				if !visit(value, distance[value]) {
					return false
				}
			}
		}
	}
	return true
}

// Branches yields each assignment of values to the labels that the faults
// allow, once, starting with the observed one. It reuses the slice.
func (r *Region) Branches(yield func(values []int) bool) {
	r.branch, r.faults = r.branch[:0], r.faults[:0]
	for _, l := range r.Labels {
		r.branch = append(r.branch, l.At)
	}
	for _, b := range r.Balls {
		r.faults = append(r.faults, b.Faults)
	}
	r.vary(0, yield)
}

// vary yields the current branch, and those that differ from it only in the
// labels from first on.
func (r *Region) vary(first int, yield func([]int) bool) bool {
	if !yield(r.branch) {
		return false
	}
	for i := first; i < len(r.Labels); i++ {
		l := &r.Labels[i]
		faults := r.faults[l.Ball]
		if faults == 0 || l.Swaps == nil {
			continue
		}
		done := l.Swaps.each(l.At, faults, func(value, distance int) bool {
			r.branch[i], r.faults[l.Ball] = value, faults-distance
			return r.vary(i+1, yield)
		})
		r.branch[i], r.faults[l.Ball] = l.At, faults
		if !done {
			return false
		}
	}
	return true
}

// MostBranches bounds the number of branches of one ball, whatever is observed.
// The bound is met where every label has all swaps or none, and for one fault.
func MostBranches(labels []*Swaps, faults int) float64 {
	// within[d] bounds the branches that are at most d swaps away.
	within := slices.Repeat([]float64{1}, faults+1)
	for _, s := range labels {
		own := s.mostWithin(faults)
		for d := faults; d > 0; d-- {
			for spent := 1; spent <= d; spent++ {
				within[d] += (own[spent] - own[spent-1]) * within[d-spent]
			}
		}
	}
	return within[faults]
}

// mostWithin returns, for each distance, the most values that near any one.
func (s *Swaps) mostWithin(faults int) []float64 {
	most := make([]float64, faults+1)
	for from := range s.values {
		at := make([]float64, faults+1)
		s.each(from, faults, func(_, distance int) bool { at[distance]++; return true })
		total := 1.0
		for d := range most {
			total += at[d]
			most[d] = max(most[d], total)
		}
		if s.all {
			break // every value is like the first
		}
	}
	return most
}
