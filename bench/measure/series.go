package main

import (
	"fmt"
	"slices"
)

// series has one figure for each round. Two are compared round by round, since a
// shared machine's speed drifts.
type series []float64

func (s series) median() float64 { return quantile(slices.Clone(s), 0.5) }

func (s series) with(other series, op func(a, b float64) float64) series {
	out := make(series, len(s))
	for i := range s {
		out[i] = op(s[i], other[i])
	}
	return out
}

func (s series) over(other series) series {
	return s.with(other, func(a, b float64) float64 { return a / b })
}

func (s series) minus(other series) series {
	return s.with(other, func(a, b float64) float64 { return a - b })
}

// times spells a series of ratios: its median, and its range.
func (s series) times() string {
	return fmt.Sprintf("%.2f× (%.2f–%.2f)", s.median(), slices.Min(s), slices.Max(s))
}

// quantile sorts the figures.
func quantile(figures []float64, q float64) float64 {
	slices.Sort(figures)
	return figures[int(q*float64(len(figures)-1))]
}
