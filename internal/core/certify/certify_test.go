package certify_test

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/certify"
)

var inf = math.Inf(1)

func axis(ball int, at, most float64) certify.Axis {
	return certify.Axis{Ball: ball, Scale: 1, At: certify.Float(at), Min: certify.Float(-inf), Max: certify.Float(most)}
}

func weighted(weights ...float64) *certify.Term {
	sum := certify.Constant(certify.Float(0))
	for i, w := range weights {
		sum = sum.Plus(certify.Variable(i).Times(certify.Float(w)))
	}
	return sum
}

func exactly(text string) *certify.Term {
	r, _ := new(big.Rat).SetString(text)
	return certify.Constant(certify.Exact(r))
}

// Each bound is the term's highest value, or differs from it far below what a
// double can tell.
func TestCloseCalls(t *testing.T) {
	one, two := []certify.Ball{{Drift: 1}}, []certify.Ball{{Drift: 1}, {Drift: 1}}
	for name, c := range map[string]struct {
		balls      []certify.Ball
		axes       []certify.Axis
		term       *certify.Term
		under, top string
		attained   bool
	}{
		"round":       {one, []certify.Axis{axis(0, 0, inf), axis(0, 0, inf)}, weighted(3, -4), "4.99999999999999999999999", "5", true},
		"irrational":  {one, []certify.Axis{axis(0, 0, inf), axis(0, 0, inf)}, weighted(1, 1), "1.414213562373095048801688724209698", "1.414213562373095048801688724209699", false},
		"two balls":   {two, []certify.Axis{axis(0, 0, inf), axis(1, 0, inf)}, weighted(3, 4), "6.99999999999999999999999", "7", true},
		"two roots":   {two, []certify.Axis{axis(0, 0, inf), axis(0, 0, inf), axis(1, 0, inf), axis(1, 0, inf)}, weighted(1, 1, 1, 2), "3.650281539872884745210862392940974", "3.650281539872884745210862392940975", false},
		"clipped":     {one, []certify.Axis{axis(0, 0, 0.5), axis(0, 0, inf)}, weighted(1, 1), "1.366025403784438646763723170752936", "1.366025403784438646763723170752937", false},
		"all clipped": {one, []certify.Axis{axis(0, 0, 0.5), axis(0, 0.5, 1.25)}, weighted(4, 1), "3.24999999999999999999999", "3.25", true},
		"a third":     {one, []certify.Axis{axis(0, 1, inf)}, weighted(1).Over(certify.Float(3)), "0.66666666666666666666666", "2/3", true},
	} {
		r := certify.Region{Balls: c.balls, Axes: c.axes}
		r.Reset()
		if proof, radius := r.Check(certify.AtMost(c.term, exactly(c.top)), inf); proof != certify.Close || math.Abs(radius-1) > 1e-12 && name != "all clipped" {
			t.Errorf("%s, at the top: proof %v, radius %v", name, proof, radius)
		}
		if proof, _ := r.Check(certify.Below(c.term, exactly(c.top)), inf); (proof == certify.None) != c.attained {
			t.Errorf("%s, strictly: proof %v", name, proof)
		}
		if proof, _ := r.Check(certify.AtMost(c.term, exactly(c.under)), inf); proof != certify.None {
			t.Errorf("%s, just under: proof %v", name, proof)
		}
	}
}

func TestBranches(t *testing.T) {
	all, chain := certify.AllSwaps, certify.PairSwaps(5, [][2]int{{0, 1}, {1, 2}, {2, 3}, {1, 0}})
	for _, c := range []struct {
		swaps             []*certify.Swaps
		faults, got, most int
	}{
		{[]*certify.Swaps{all(3), all(4), all(3)}, 0, 1, 1},
		{[]*certify.Swaps{all(3), all(4), all(3)}, 1, 8, 8},
		{[]*certify.Swaps{all(3), all(4), all(3)}, 2, 24, 24},
		{[]*certify.Swaps{all(3), all(4), all(3)}, 9, 36, 36},
		{[]*certify.Swaps{chain}, 1, 2, 3},
		{[]*certify.Swaps{chain}, 9, 4, 4},
		{[]*certify.Swaps{chain, all(2)}, 2, 5, 7},
	} {
		r := certify.Region{Balls: []certify.Ball{{Faults: c.faults}}, Labels: []certify.Label{{At: 1}}}
		for _, s := range c.swaps {
			r.Labels = append(r.Labels, certify.Label{Swaps: s})
		}
		seen, yielded := map[string]bool{}, 0
		for branch := range r.Branches {
			seen[fmt.Sprint(branch)] = true
			if yielded++; branch[0] != 1 {
				t.Errorf("the trusted label changed in %v", branch)
			}
		}
		if most := certify.MostBranches(c.swaps, c.faults); len(seen) != c.got || yielded != c.got || most != float64(c.most) {
			t.Errorf("%+v: %d branches, %d distinct, at most %v", c, yielded, len(seen), most)
		}
	}
}

func TestWhatOneBranchClearedCoversOnlyWhatIsTheSame(t *testing.T) {
	r := certify.Region{Balls: []certify.Ball{{Drift: 0.1}}, Axes: []certify.Axis{axis(0, 0.5, 1)}}
	shared, tight := certify.AtMost(weighted(1), exactly("0.75")), certify.AtMost(weighted(1), exactly("0.55"))
	check := func(f *certify.Formula, limit float64, want certify.Proof, wantRadius float64) {
		t.Helper()
		if proof, radius := r.Check(f, limit); proof != want || math.Abs(radius-wantRadius) > 1e-9 {
			t.Errorf("got %v to a radius of %v, want %v to %v", proof, radius, want, wantRadius)
		}
	}
	r.Reset()
	check(shared, 0.2, certify.Clear, 0.2)
	check(shared, inf, certify.Clear, 0.25)
	check(certify.And(shared, tight), 0.2, certify.None, 0.05)

	r.Axes[0].At = certify.Float(0.7)
	r.Reset()
	check(shared, 0.2, certify.None, 0.05)

	var claim certify.Claim
	r.Reset()
	check(claim.Set(2, nil), inf, certify.Clear, 0.2)
	check(claim.Set(0.5, nil), 0.2, certify.None, 0.05)
}

// clearCheck returns a check of three constraints on eight branches.
func clearCheck(tb testing.TB) func() {
	r := certify.Region{
		Balls:  []certify.Ball{{Faults: 1, Drift: 0.1}},
		Labels: []certify.Label{{Swaps: certify.AllSwaps(8)}},
		Axes:   []certify.Axis{axis(0, 0.5, 0.55), axis(0, 0.5, 1)},
	}
	f := certify.And(certify.AtMost(weighted(1, 1), exactly("1.14")), certify.Below(weighted(0, -1), exactly("0")))
	f = certify.And(f, certify.AtMost(weighted(1, -1), exactly("0.5")))
	return func() {
		r.Reset()
		for range r.Branches {
			if proof, _ := r.Check(f, inf); proof != certify.Clear {
				tb.Errorf("the proof is %v", proof)
			}
		}
	}
}

func TestAClearCheckAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(10, clearCheck(t)); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkCheck(b *testing.B) {
	b.ReportAllocs()
	for check := clearCheck(b); b.Loop(); {
		check()
	}
}
