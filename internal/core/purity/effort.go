package purity

import "github.com/proviso-gate/proviso/internal/core/wasm"

// A compilation cannot be interrupted, and parts of wazero's compiler are
// quadratic or worse within a function: 40 KB of branches take it two seconds.
// So the profile caps an estimate of its effort, in nanoseconds of the worst
// case. The weights are fitted to the shapes of wasmtest.Tangles. What a real
// compiler emits takes a fifth of its estimate or less.
const (
	maxFuncEffort = 4e9
	maxEffort     = 100e9
)

type estimator struct {
	m          *wasm.Module
	signatures []wasm.FuncType
	variables  float64 // that every function has
}

func newEstimator(m *wasm.Module) estimator {
	e := estimator{m: m, signatures: m.Signatures(), variables: 4} // memory's place and size, fuel and depth
	for _, g := range m.Globals {
		if g.Mutable {
			e.variables++
		}
	}
	return e
}

func (e estimator) function(f wasm.Func) float64 {
	type block struct{ base, results, loops int }
	var (
		instrs, heavy, calls, accesses, branches, labels float64
		height, highest, deepestLoop                     int
	)
	open := []block{{}}
	for in := range wasm.Instrs(f.Code) {
		instrs++
		top := open[len(open)-1]
		height = max(height+e.pushes(in), top.base)
		switch op := in.Op; {
		case op == wasm.Block, op == wasm.Loop, op == wasm.If:
			b := block{height, 0, top.loops}
			if in.A >= 0 {
				t := e.m.Types[in.A]
				b.base, b.results = max(height-len(t.Params), top.base), max(len(t.Params), len(t.Results))
			} else if in.A != wasm.Void {
				b.results = 1
			}
			if branches++; op == wasm.Loop {
				b.loops++
				branches++ // to test the fuel
			}
			open, deepestLoop = append(open, b), max(deepestLoop, b.loops)
		case op == wasm.Else:
			height = top.base + top.results
		case op == wasm.End:
			height, open = top.base+top.results, open[:len(open)-1]
		case op == wasm.BrIf:
			branches++
		case op == wasm.Br, op == wasm.BrTable:
			labels += float64(max(len(in.Labels), 1))
		case op == wasm.Call:
			calls++
		case op == wasm.MemoryFill:
			branches += 3 // it becomes a loop
			fallthrough
		case op == wasm.CallIndirect, op == wasm.MemoryGrow, op >= wasm.MemoryInit:
			calls, heavy = calls+2, heavy+2
		case op.IsAccess():
			accesses++
		case op >= 0x6d && op <= 0x70, op >= 0x7f && op <= 0x82, op >= 0x8b && op <= 0xbb, op > 0xff, op == wasm.TableGet:
			heavy++ // division, floats and conversions
		}
		highest = max(highest, height)
	}
	variables := e.variables + float64(e.m.NumLocals(f)) + float64(highest)
	edges := branches + labels
	return 30_000 + 100*float64(len(e.m.Types)+len(e.m.Globals)) + 1000*(instrs+variables) + 15_000*(heavy+accesses+edges) +
		variables*(2000*edges+500*calls) + // each variable is followed along each edge
		branches*(25*branches+100*accesses) + 2*calls*accesses + labels*labels + // searches back through earlier blocks
		variables*variables*edges*float64(1+deepestLoop) // needless merges are removed a loop at a time
}

// pushes is how much an instruction changes the height of the stack, or more.
func (e estimator) pushes(in wasm.Instr) int {
	between := func(from, to wasm.Op) bool { return in.Op >= from && in.Op <= to }
	switch op := in.Op; {
	case op == wasm.Call:
		return len(e.signatures[in.A].Results) - len(e.signatures[in.A].Params)
	case op == wasm.CallIndirect:
		return len(e.m.Types[in.A].Results) - len(e.m.Types[in.A].Params) - 1
	case op == wasm.LocalGet, op == wasm.GlobalGet, op == wasm.MemorySize, op == wasm.TableSize, op == wasm.RefNull,
		between(wasm.I32Const, wasm.F64Const):
		return 1
	case op == wasm.If, op == wasm.BrIf, op == wasm.Drop, op == wasm.LocalSet, op == wasm.GlobalSet,
		between(0x46, 0x4f), between(0x51, 0x66), between(0x6a, 0x78), between(0x7c, 0x8a), between(0x92, 0x98), between(0xa0, 0xa6): // two operands
		return -1
	case op == wasm.Select, op == wasm.SelectTyped, between(0x36, 0x3e): // stores
		return -2
	case op == wasm.MemoryInit, op == wasm.MemoryCopy, op == wasm.MemoryFill:
		return -3
	}
	return 0
}
