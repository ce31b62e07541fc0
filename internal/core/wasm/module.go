// Package wasm reads, changes and writes the binary format of WebAssembly 2.0,
// and adds metering to a module.
//
// [Parse] is safe on any bytes: its time and memory are linear in their length,
// and it does not recurse. It refuses every malformed module and every index
// out of range. It does not check the types of operands; a runtime does that.
package wasm

import (
	"slices"
	"strings"
)

// PageSize is the unit in which a memory is measured, in bytes.
const PageSize = 64 << 10

// Module is a module without its custom sections. In each index space the
// imports come first, so Funcs[0] is function number Imported(KindFunc).
type Module struct {
	Types    []FuncType
	Imports  []Import
	Funcs    []Func
	Tables   []Table
	Memories []Limits
	Globals  []Global
	Exports  []Export
	Start    *uint32
	Elements []Element
	Data     []Data
	// DataCount says that the section of that name is present, as memory.init
	// and data.drop require.
	DataCount bool
}

// Type is the type of a value.
type Type byte

// The types of values.
const (
	I32       Type = 0x7f
	I64       Type = 0x7e
	F32       Type = 0x7d
	F64       Type = 0x7c
	V128      Type = 0x7b
	FuncRef   Type = 0x70
	ExternRef Type = 0x6f
)

var typeNames = [256]string{I32: "i32", I64: "i64", F32: "f32", F64: "f64", V128: "v128", FuncRef: "funcref", ExternRef: "externref"}

func (t Type) String() string { return typeNames[t] }

// FuncType is a function's signature.
type FuncType struct{ Params, Results []Type }

// Equal reports whether the signatures are the same.
func (t FuncType) Equal(u FuncType) bool {
	return slices.Equal(t.Params, u.Params) && slices.Equal(t.Results, u.Results)
}

// String has the form (i32,i32)->(i32).
func (t FuncType) String() string {
	list := func(types []Type) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = t.String()
		}
		return strings.Join(names, ",")
	}
	return "(" + list(t.Params) + ")->(" + list(t.Results) + ")"
}

// Kind is what an import or an export is.
type Kind byte

// The kinds, as the format numbers them.
const (
	KindFunc Kind = iota
	KindTable
	KindMemory
	KindGlobal
)

func (k Kind) String() string { return [...]string{"function", "table", "memory", "global"}[k] }

// Import is described by the one field that its Kind names.
type Import struct {
	Module, Name string
	Kind         Kind
	Func         uint32 // an index of Types
	Table        Table
	Memory       Limits
	Global       GlobalType
}

// Func is a function that the module defines.
type Func struct {
	Type   uint32
	Locals []Locals
	Code   []byte // instructions, with the final end
}

// Locals declares Count locals of one type.
type Locals struct {
	Count uint32
	Type  Type
}

// Limits is the size of a memory in pages, or of a table in entries.
type Limits struct {
	Min, Max uint32
	HasMax   bool
}

// Table holds references.
type Table struct {
	Type Type
	Limits
}

// GlobalType is the type of a global.
type GlobalType struct {
	Type    Type
	Mutable bool
}

// Global is a global that the module defines.
type Global struct {
	GlobalType
	Init Instr
}

// Export gives a name to one member of an index space.
type Export struct {
	Name  string
	Kind  Kind
	Index uint32
}

// Mode says when a segment is used.
type Mode byte

// An active segment is copied at instantiation, and a passive one by an
// instruction. Only an element segment can be declarative.
const (
	Active Mode = iota
	Passive
	Declarative
)

// Element is a segment of references. Table and Offset place an active one.
type Element struct {
	Mode   Mode
	Table  uint32
	Offset Instr
	Type   Type
	Init   []Instr
}

// Data is a segment of bytes. Offset places an active one.
type Data struct {
	Mode   Mode
	Offset Instr
	Bytes  []byte
}

// Imported counts the imports of one kind.
func (m *Module) Imported(kind Kind) (n int) {
	for _, imp := range m.Imports {
		if imp.Kind == kind {
			n++
		}
	}
	return n
}

// Signatures returns the type of each function, imported ones included.
func (m *Module) Signatures() []FuncType {
	types := make([]FuncType, 0, len(m.Imports)+len(m.Funcs))
	for _, imp := range m.Imports {
		if imp.Kind == KindFunc {
			types = append(types, m.Types[imp.Func])
		}
	}
	for _, f := range m.Funcs {
		types = append(types, m.Types[f.Type])
	}
	return types
}

// NumLocals counts a function's parameters and locals.
func (m *Module) NumLocals(f Func) int64 {
	n := int64(len(m.Types[f.Type].Params))
	for _, l := range f.Locals {
		n += int64(l.Count)
	}
	return n
}

// Export finds an export by its name.
func (m *Module) Export(name string) (Export, bool) {
	if i := slices.IndexFunc(m.Exports, func(e Export) bool { return e.Name == name }); i >= 0 {
		return m.Exports[i], true
	}
	return Export{}, false
}

// AddType returns the index of a signature, which it adds if it is new.
func (m *Module) AddType(t FuncType) uint32 {
	if i := slices.IndexFunc(m.Types, t.Equal); i >= 0 {
		return uint32(i)
	}
	m.Types = append(m.Types, t)
	return uint32(len(m.Types) - 1)
}

// Renumber changes every mention of a function: in code, globals, elements,
// exports and the start. The caller moves Imports and Funcs to match.
func (m *Module) Renumber(to func(old uint32) uint32) {
	renumber := func(in *Instr) {
		if in.Op == Call || in.Op == RefFunc {
			in.A = int64(to(uint32(in.A)))
		}
	}
	for i, f := range m.Funcs {
		code := make([]byte, 0, len(f.Code))
		for in := range Instrs(f.Code) {
			renumber(&in)
			code = Append(code, in)
		}
		m.Funcs[i].Code = code
	}
	for i := range m.Globals {
		renumber(&m.Globals[i].Init)
	}
	for _, e := range m.Elements {
		for i := range e.Init {
			renumber(&e.Init[i])
		}
	}
	for i, e := range m.Exports {
		if e.Kind == KindFunc {
			m.Exports[i].Index = to(e.Index)
		}
	}
	if m.Start != nil {
		m.Start = new(to(*m.Start))
	}
}
