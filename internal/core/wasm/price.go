package wasm

const (
	callCost       = 4
	bulkCost       = 16
	growCost       = 100 // it returns to the runtime, even to grow by nothing
	valuesPerFrame = 2048

	// An arm of an if that costs no more than this is paid for whether or not
	// it is taken, which is quicker than keeping count.
	cheapArm = 12
)

// A run is code that is paid for at once, before instruction number start.
// Each of its instructions executes at most once for each payment.
type run struct {
	start int
	cost  int64
}

// A bill is what a function is charged.
type bill struct {
	runs   []run // in order
	frames int64 // zero if it calls none of the module's functions
}

// price splits a function into runs. One begins wherever a branch can land:
// in a loop, in an arm of an if, and after a block. After an if or a loop, the
// run that was interrupted goes on, as the only way there leads through it.
func (w *meter) price(f Func) bill {
	type block struct {
		op         Op
		outer, arm int // runs
	}
	values := w.m.NumLocals(f)
	runs := []run{{cost: 1 + values/8}}
	open := []block{{op: Block}}
	current, n, calls := 0, 0, false
	begin := func() int {
		runs = append(runs, run{start: n})
		current = len(runs) - 1
		return current
	}
	endArm := func(b block) {
		if runs[b.arm].cost <= cheapArm {
			runs[b.outer].cost += runs[b.arm].cost
			runs[b.arm].cost = 0
		}
		current = b.outer
	}
	for in := range Instrs(f.Code) {
		n++
		switch top := len(open) - 1; in.Op {
		case Block:
			open = append(open, block{op: Block})
		case Loop, If:
			runs[current].cost++
			b := block{op: in.Op, outer: current}
			b.arm = begin()
			open = append(open, b)
		case Else:
			endArm(open[top])
			open[top].arm = begin()
		case End:
			switch b := open[top]; b.op {
			case If:
				endArm(b)
			case Loop:
				current = b.outer
			default:
				begin()
			}
			open = open[:top]
		default:
			cost, made := w.cost(in)
			runs[current].cost += cost
			values += made
			calls = calls || w.entersModule(in)
		}
	}
	if !calls {
		return bill{runs: runs}
	}
	return bill{runs, 1 + values/valuesPerFrame}
}

// cost returns an instruction's fuel, and how many values it may produce.
func (w *meter) cost(in Instr) (fuel, values int64) {
	var callee FuncType
	switch {
	case in.Op == Call:
		callee = w.signatures[in.A]
	case in.Op == CallIndirect:
		callee = w.m.Types[in.A]
	case in.Op == MemoryGrow:
		return growCost, 1
	case isBulk(in.Op):
		return bulkCost, 1
	default:
		return 1, 1
	}
	return callCost + int64(len(callee.Results)), int64(len(callee.Results))
}
