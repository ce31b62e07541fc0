package wasm

import (
	"errors"
	"slices"
	"strings"
)

// The names by which a metered module and its host know each other.
const (
	// MeterModule is the module of the one import that is added, and begins
	// the name of every export that is.
	MeterModule = "meter"
	// Pause is imported as (depth i64) -> (). The module calls it when Fuel or
	// the depth is below zero. The host then adds fuel, or ends the call.
	Pause = "pause"
	// Fuel is an exported i64 global that starts at zero and counts down.
	Fuel = MeterModule + ".fuel"
	// Depth is an exported i64 global. Before each call, the host sets it to
	// the number of frames that it allows.
	Depth = MeterModule + ".depth"
	// Start is the export of the start function, which the host must now call.
	Start = MeterModule + ".start"
)

// BytesPerFuel is how many bytes one unit of fuel copies or fills.
const BytesPerFuel = 8

// Meter changes a valid module so that a host can bound its work and its stack,
// and so that it computes the same bits everywhere. Validate the module first.
//
// An instruction costs one unit of fuel, or more if it leaves the machine code
// or moves many bytes. Fuel is taken ahead, for a straight run of code, so a
// run that is left early is paid in full. It is tested on entering a function
// or a loop and before a bulk operation. A host that gives fuel in small
// portions therefore gets control back often: that lets Go's garbage collector
// run, which it cannot while machine code does.
//
// A function that calls others takes one frame of depth, and one more for
// every 2048 values that it might keep on the stack.
//
// A NaN that arithmetic produces is replaced by the one canonical NaN. Modules
// with SIMD instructions are refused, since that is not done for vectors.
func (m *Module) Meter() error {
	if err := m.Check(); err != nil {
		return err
	}
	if slices.ContainsFunc(m.Imports, func(i Import) bool { return i.Module == MeterModule }) ||
		slices.ContainsFunc(m.Exports, func(e Export) bool { return strings.HasPrefix(e.Name, MeterModule+".") }) {
		return errors.New(`names that begin with "` + MeterModule + `" are reserved: rename that import or export`)
	}
	for _, f := range m.Funcs {
		for in := range Instrs(f.Code) {
			if in.Op.IsSIMD() {
				return errors.New("SIMD instructions cannot be metered")
			}
		}
	}

	pause := uint32(m.Imported(KindFunc))
	m.Renumber(func(old uint32) uint32 {
		if old >= pause {
			return old + 1
		}
		return old
	})
	m.Imports = append(m.Imports, Import{Module: MeterModule, Name: Pause, Func: m.AddType(FuncType{Params: []Type{I64}})})
	if m.Start != nil {
		m.Exports, m.Start = append(m.Exports, Export{Start, KindFunc, *m.Start}), nil
	}
	counter := func(name string) int64 {
		index := m.Imported(KindGlobal) + len(m.Globals)
		m.Globals = append(m.Globals, Global{GlobalType{I64, true}, Instr{Op: I64Const}})
		m.Exports = append(m.Exports, Export{name, KindGlobal, uint32(index)})
		return int64(index)
	}
	w := meter{m: m, signatures: m.Signatures(), fuel: counter(Fuel), depth: counter(Depth), pause: int64(pause)}
	w.bulk = int64(len(w.signatures))
	for i, f := range m.Funcs {
		m.Funcs[i] = w.function(f)
	}
	m.Funcs = append(m.Funcs, w.bulkFunc())
	return nil
}

// A meter writes metered functions. Its numbers are indexes of what was added.
type meter struct {
	m           *Module
	signatures  []FuncType
	fuel, depth int64 // globals
	pause, bulk int64 // functions
	code        []byte
}

func (w *meter) op(op Op, a int64) *meter {
	w.code = Append(w.code, Instr{Op: op, A: a})
	return w
}

// function encodes every instruction afresh, so that the runtime cannot read
// an unusual spelling differently and find code that was never metered.
func (w *meter) function(f Func) Func {
	locals := w.m.NumLocals(f)
	bill := w.price(f)
	f.Locals = slices.Clone(f.Locals)
	added := map[Type]int64{}
	local := func(t Type) int64 {
		if _, ok := added[t]; !ok {
			added[t] = locals + int64(len(added))
			f.Locals = append(f.Locals, Locals{1, t})
		}
		return added[t]
	}

	w.code = make([]byte, 0, len(f.Code)*3/2)
	runs := bill.runs
	w.charge(runs[0].cost)
	runs = runs[1:]
	if bill.frames == 0 {
		w.testFuel()
	} else {
		// A function keeps its own depth and hands it to each callee, so there
		// is nothing to undo on its many ways out.
		w.op(GlobalGet, w.depth).op(I64Const, bill.frames).op(i64Sub, 0).op(LocalTee, local(I64))
		w.op(GlobalGet, w.fuel).op(i64Or, 0).pauseIfNegative(Instr{Op: LocalGet, A: local(I64)})
	}
	n := 0
	for in := range Instrs(f.Code) {
		if w.entersModule(in) {
			w.op(LocalGet, local(I64)).op(GlobalSet, w.depth)
		} else if isBulk(in.Op) {
			w.op(Call, w.bulk)
		}
		w.code = Append(w.code, in)
		if t, nan, equal := mayMakeNaN(in.Op); t != 0 {
			x := local(t)
			w.op(LocalTee, x).op(nan.Op, nan.A).op(LocalGet, x).op(LocalGet, x).op(equal, 0).op(Select, 0)
		}
		if n++; len(runs) > 0 && runs[0].start == n {
			w.charge(runs[0].cost)
			runs = runs[1:]
		}
		if in.Op == Loop {
			w.testFuel()
		}
	}
	f.Code = w.code
	return f
}

func (w *meter) entersModule(in Instr) bool {
	return in.Op == CallIndirect || in.Op == Call && in.A > w.pause
}

func (w *meter) charge(cost int64) {
	if cost > 0 {
		w.op(GlobalGet, w.fuel).op(I64Const, cost).op(i64Sub, 0).op(GlobalSet, w.fuel)
	}
}

func (w *meter) testFuel() { w.op(GlobalGet, w.fuel).pauseIfNegative(Instr{Op: I64Const}) }

func (w *meter) pauseIfNegative(depth Instr) {
	w.op(I64Const, 0).op(i64LtS, 0).op(If, Void).op(depth.Op, depth.A).op(Call, w.pause).op(End, 0)
}

// bulkFunc charges for the length on top of the stack, and leaves it there.
func (w *meter) bulkFunc() Func {
	const shift = 3 // divides by BytesPerFuel
	w.code = nil
	w.op(GlobalGet, w.fuel).op(LocalGet, 0).op(i64ExtendI32U, 0).op(I64Const, shift).op(i64ShrU, 0).op(i64Sub, 0).op(GlobalSet, w.fuel)
	w.testFuel()
	w.op(LocalGet, 0).op(End, 0)
	return Func{Type: w.m.AddType(FuncType{[]Type{I32}, []Type{I32}}), Code: w.code}
}

func isBulk(op Op) bool {
	switch op {
	case MemoryInit, MemoryCopy, MemoryFill, TableInit, TableCopy, TableGrow, TableFill:
		return true
	default:
		return false
	}
}

// mayMakeNaN picks out the instructions whose NaN the standard leaves open:
// rounding, sqrt, arithmetic, min, max, demote and promote. It returns their
// type, its canonical NaN and its test for equality.
func mayMakeNaN(op Op) (t Type, nan Instr, equal Op) {
	switch {
	case op >= 0x8d && op <= 0x97, op == 0xb6:
		return F32, Instr{Op: F32Const, A: 0x7fc00000}, f32Eq
	case op >= 0x9b && op <= 0xa5, op == 0xbb:
		return F64, Instr{Op: F64Const, A: 0x7ff8 << 48}, f64Eq
	}
	return 0, Instr{}, 0
}
