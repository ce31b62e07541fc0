package wasm

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Check walks every instruction, and checks that blocks nest and that every
// index is in range. So a module that passes cannot name anything that is
// added to it later.
func (m *Module) Check() error {
	if err := m.checkImports(); err != nil {
		return err
	}
	c := checker{m: m}
	for _, imp := range m.Imports {
		if imp.Kind == KindGlobal {
			c.importedGlobals = append(c.importedGlobals, imp.Global)
		}
	}
	c.size = [...]int{
		KindFunc:   m.Imported(KindFunc) + len(m.Funcs),
		KindTable:  m.Imported(KindTable) + len(m.Tables),
		KindMemory: m.Imported(KindMemory) + len(m.Memories),
		KindGlobal: len(c.importedGlobals) + len(m.Globals),
	}
	c.declarations()
	if c.err != nil {
		return c.err
	}
	for i, f := range m.Funcs {
		if c.function(f); c.err != nil {
			return fmt.Errorf("in function %d: %w", m.Imported(KindFunc)+i, c.err)
		}
	}
	return nil
}

func (m *Module) checkImports() error {
	var c checker
	for _, imp := range m.Imports {
		if imp.Kind == KindFunc {
			c.bound("type", int64(imp.Func), int64(len(m.Types)))
		}
	}
	return c.err
}

// A checker keeps its first error.
type checker struct {
	m               *Module
	size            [4]int // of each Kind's index space
	importedGlobals []GlobalType
	open            []Op // the blocks around an instruction
	err             error
}

func (c *checker) require(ok bool, problem string) {
	if !ok && c.err == nil {
		c.err = errors.New(problem)
	}
}

func (c *checker) bound(what string, index, size int64) {
	if (index < 0 || index >= size) && c.err == nil {
		c.err = fmt.Errorf("there is no %s %d", what, index)
	}
}

func (c *checker) index(kind Kind, index int64) { c.bound(kind.String(), index, int64(c.size[kind])) }
func (c *checker) signature(index int64)        { c.bound("type", index, int64(len(c.m.Types))) }
func (c *checker) element(index int64)          { c.bound("element segment", index, int64(len(c.m.Elements))) }
func (c *checker) label(index int64)            { c.bound("label", index, int64(len(c.open))) }

func (c *checker) data(index int64) {
	c.require(c.m.DataCount, "it uses a data segment, and has no data count section")
	c.bound("data segment", index, int64(len(c.m.Data)))
}

func (c *checker) declarations() {
	m := c.m
	c.require(c.size[KindMemory] <= 1, "it has more than one memory")
	for _, l := range m.Memories {
		c.require(max(l.Min, l.Max) <= 1<<16, "its memory is over 4 GiB")
		c.require(!l.HasMax || l.Min <= l.Max, "its memory starts above its maximum")
	}
	for _, t := range m.Tables {
		c.require(!t.HasMax || t.Min <= t.Max, "a table starts above its maximum")
	}
	for _, g := range m.Globals {
		c.constant(g.Init)
	}
	names := map[string]bool{}
	for _, e := range m.Exports {
		c.index(e.Kind, int64(e.Index))
		c.require(!names[e.Name], "two exports have the same name")
		names[e.Name] = true
	}
	for _, f := range m.Funcs {
		c.signature(int64(f.Type))
	}
	if m.Start != nil {
		c.index(KindFunc, int64(*m.Start))
		c.require(c.err != nil || m.Signatures()[*m.Start].Equal(FuncType{}), "the start function has parameters or results")
	}
	for _, e := range m.Elements {
		if e.Mode == Active {
			c.index(KindTable, int64(e.Table))
			c.constant(e.Offset)
		}
		for _, in := range e.Init {
			c.constant(in)
		}
	}
	for _, d := range m.Data {
		if d.Mode == Active {
			c.index(KindMemory, 0)
			c.constant(d.Offset)
		}
	}
}

func (c *checker) constant(in Instr) {
	switch in.Op {
	case GlobalGet:
		c.bound("imported global", in.A, int64(len(c.importedGlobals)))
		c.require(c.err != nil || !c.importedGlobals[in.A].Mutable, "an initial value reads a mutable global")
	case RefFunc:
		c.index(KindFunc, in.A)
	default:
		c.require(slices.Contains([]Op{I32Const, I64Const, F32Const, F64Const, v128Const, RefNull}, in.Op), "an initial value is not constant")
	}
}

func (c *checker) function(f Func) {
	locals := c.m.NumLocals(f)
	c.require(locals <= math.MaxUint32, "it has too many locals")
	c.open = append(c.open[:0], Block)
	r := reader{data: f.Code}
	for len(c.open) > 0 && c.err == nil {
		in := r.instr()
		if c.err = r.err; c.err == nil {
			c.instr(in, locals)
		}
	}
	c.require(!r.more(), "code follows its end")
}

func (c *checker) instr(in Instr, locals int64) {
	switch top := len(c.open) - 1; in.Op {
	case Block, Loop, If:
		if in.A >= 0 {
			c.signature(in.A)
		}
		c.open = append(c.open, in.Op)
	case Else:
		c.require(c.open[top] == If, "an else has no if")
		c.open[top] = Else
	case End:
		c.open = c.open[:top]
	case Br, BrIf:
		c.label(in.A)
	case BrTable:
		for _, label := range in.Labels {
			c.label(int64(label))
		}
	case Call, RefFunc:
		c.index(KindFunc, in.A)
	case CallIndirect:
		c.signature(in.A)
		c.index(KindTable, in.B)
	case LocalGet, LocalSet, LocalTee:
		c.bound("local", in.A, locals)
	case GlobalGet, GlobalSet:
		c.index(KindGlobal, in.A)
	case TableGet, TableSet, TableGrow, TableSize, TableFill:
		c.index(KindTable, in.A)
	case TableCopy:
		c.index(KindTable, in.A)
		c.index(KindTable, in.B)
	case TableInit:
		c.element(in.A)
		c.index(KindTable, in.B)
	case ElemDrop:
		c.element(in.A)
	case DataDrop:
		c.data(in.A)
	case MemoryInit:
		c.data(in.A)
		c.index(KindMemory, 0)
	case MemorySize, MemoryGrow, MemoryCopy, MemoryFill:
		c.index(KindMemory, 0)
	default:
		if in.Op.IsAccess() {
			c.index(KindMemory, 0)
			// Later versions read a larger alignment as "a memory's index follows".
			c.require(in.A <= 4, "an alignment is larger than any value")
		}
	}
}
