package expr

import (
	"math/bits"
	"slices"
	"strings"
	"sync/atomic"

	"cel.dev/cel-go/common/ast"

	"github.com/proviso-gate/proviso/internal/core/certify"
)

// Slot is where a field of a fact is found. An index that does not apply is -1.
type Slot struct {
	Field
	Label int // in Scope.Labels, for a label that is numbered
	Value int // in Scope.Values, for any other field
	Axis  int // in the region, for a number that drifts
	// Decimal is set for a field whose arithmetic is that of decimals.
	Decimal bool
}

// Layout places the facts that one tool's rules need. What is lowered under it
// holds for that tool alone. Once lowering is done it is safe for concurrent use.
type Layout struct {
	facts  map[string][]*Slot
	slots  map[string]*Slot // by dotted name
	sizes  map[int]int      // of each label's vocabulary
	memos  int
	effort int // nodes lowered
}

// NewLayout returns the layout of facts, by name.
func NewLayout(facts map[string][]*Slot) *Layout {
	l := &Layout{facts: facts, slots: map[string]*Slot{}, sizes: map[int]int{}}
	for name, slots := range facts {
		for _, slot := range slots {
			l.slots[name+"."+slot.Name], l.sizes[slot.Label] = slot, len(slot.Values)
		}
	}
	return l
}

// reads is what a part of an expression depends on, besides tables and the tool.
type reads struct {
	drift  bool     // a drifting number, which lowering keeps as a variable
	call   bool     // something that differs between decisions, but not within one
	labels []int    // sorted
	locals []string // the variables of loops around it
}

// fixed reports whether the labels alone decide what the part lowers to.
func (r reads) fixed() bool { return !r.call && len(r.locals) == 0 }

func (r reads) with(other reads) reads {
	labels := slices.Concat(r.labels, other.labels)
	slices.Sort(labels)
	return reads{r.drift || other.drift, r.call || other.call, slices.Compact(labels), slices.Concat(r.locals, other.locals)}
}

func (l *Layout) reads(e ast.Expr, locals []string) (r reads) {
	for _, name := range free(e) {
		slots := l.facts[name]
		if slot, ok := l.slots[name]; ok {
			slots = []*Slot{slot}
		}
		for _, slot := range slots {
			switch {
			case slot.Axis >= 0:
				r.drift = true
			case slot.Label >= 0:
				r = r.with(reads{labels: []int{slot.Label}})
			default:
				r.call = true
			}
		}
		root, _, _ := strings.Cut(name, ".")
		switch {
		case slices.Contains(locals, name):
			r.locals = append(r.locals, name)
		case slots == nil && root != "tables" && root != "tool" && root != "server":
			r.call = true
		}
	}
	return r
}

// part is a piece of an expression, ready to be lowered on a branch.
type part[T any] struct {
	reads
	run func(*Scope) T
}

// keep returns a part's run, made to remember its results where that is sound
// and its parent will not.
func keep[T any](l *Layout, p part[T], parent reads) func(*Scope) T {
	switch {
	case parent.fixed() || len(p.locals) > 0:
		return p.run
	case p.fixed():
		return keepByLabels(l, p)
	case len(p.labels) == 0:
		return keepForRecord(l, p)
	}
	return p.run
}

func keepForRecord[T any](l *Layout, p part[T]) func(*Scope) T {
	i := l.memos
	l.memos++
	return func(s *Scope) T {
		if s.memo[i] == nil {
			s.memo[i] = p.run(s)
		}
		return s.memo[i].(T)
	}
}

// What one part keeps between decisions is bounded.
const (
	maxKept      = 1024 // combinations of labels
	maxKeptAtoms = 1024 // in each
)

func keepByLabels[T any](l *Layout, p part[T]) func(*Scope) T {
	sizes, combinations := make([]uint64, len(p.labels)), uint64(1)
	for i, label := range p.labels {
		var overflow uint64
		sizes[i] = uint64(l.sizes[label])
		if overflow, combinations = bits.Mul64(combinations, sizes[i]); overflow != 0 {
			return p.run
		}
	}
	type entry struct {
		key   uint64
		value T
	}
	// Past the bound, combinations share a place and the latest stays.
	table := make([]atomic.Pointer[entry], 1<<bits.Len64(min(combinations, maxKept)-1))
	return func(s *Scope) T {
		key := uint64(0)
		for i, label := range p.labels {
			key = key*sizes[i] + uint64(s.Labels[label])
		}
		place := &table[key&uint64(len(table)-1)]
		if e := place.Load(); e != nil && e.key == key {
			return e.value
		}
		value := p.run(s)
		if f, ok := any(value).(*certify.Formula); !s.Exhausted() && (!ok || f.Atoms() <= maxKeptAtoms) {
			place.Store(&entry{key, value})
		}
		return value
	}
}
