// Package wasmtest builds small modules for tests, with no tool but Go.
// It panics on a mistake in the test's own text.
package wasmtest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// Builder is a module whose functions have names. Add imports first.
type Builder struct {
	wasm.Module
	names []string
}

// New returns a module that exports one page of memory as "memory".
func New() *Builder {
	return &Builder{Module: wasm.Module{
		Memories: []wasm.Limits{{Min: 1}},
		Exports:  []wasm.Export{{Name: "memory", Kind: wasm.KindMemory}},
	}}
}

// Import adds an imported function, with a signature such as "(i32,i32)->(i32)".
func (b *Builder) Import(module, name, signature string) *Builder {
	b.Imports = append(b.Imports, wasm.Import{Module: module, Name: name, Func: b.AddType(Signature(signature))})
	b.names = append(b.names, name)
	return b
}

// Func adds an exported function. Its code is as for [Builder.Code], and it
// may call itself.
func (b *Builder) Func(name, signature, code string, locals ...wasm.Type) *Builder {
	b.Exports = append(b.Exports, wasm.Export{Name: name, Index: uint32(len(b.names))})
	b.names = append(b.names, name)
	f := wasm.Func{Type: b.AddType(Signature(signature)), Code: b.Code(code)}
	for _, t := range locals {
		f.Locals = append(f.Locals, wasm.Locals{Count: 1, Type: t})
	}
	b.Funcs = append(b.Funcs, f)
	return b
}

// Start makes a function the start function.
func (b *Builder) Start(name string) *Builder {
	b.Module.Start = new(uint32(b.number("$" + name)))
	return b
}

// Counter adds a mutable i32 global that starts at zero.
func (b *Builder) Counter() *Builder {
	b.Globals = append(b.Globals, wasm.Global{GlobalType: wasm.GlobalType{Type: wasm.I32, Mutable: true}, Init: wasm.Instr{Op: wasm.I32Const}})
	return b
}

// Text puts bytes into memory.
func (b *Builder) Text(offset int64, text string) *Builder {
	b.Data = append(b.Data, wasm.Data{Offset: wasm.Instr{Op: wasm.I32Const, A: offset}, Bytes: []byte(text)})
	return b
}

// Table adds a table that holds the named functions.
func (b *Builder) Table(names ...string) *Builder {
	e := wasm.Element{Table: uint32(len(b.Tables)), Type: wasm.FuncRef, Offset: wasm.Instr{Op: wasm.I32Const}}
	for _, name := range names {
		e.Init = append(e.Init, wasm.Instr{Op: wasm.RefFunc, A: b.number("$" + name)})
	}
	b.Tables = append(b.Tables, wasm.Table{Type: wasm.FuncRef, Limits: wasm.Limits{Min: uint32(len(names))}})
	b.Elements = append(b.Elements, e)
	return b
}

// Code assembles flat text such as "loop i32.const 1 call $f br_if 0 end", and
// adds the final end. Immediates are those of [wasm.Instr], and zero if left
// out. An instruction that has no name here is written as op:0x92.
func (b *Builder) Code(text string) (code []byte) {
	for words := strings.Fields(text + " end"); len(words) > 0; {
		in := wasm.Instr{Op: opcode(words[0])}
		var args []int64
		for words = words[1:]; len(words) > 0 && strings.ContainsAny(words[0][:1], "$-0123456789"); words = words[1:] {
			args = append(args, b.number(words[0]))
		}
		switch {
		case in.Op == wasm.BrTable:
			for _, label := range args {
				in.Labels = append(in.Labels, uint32(label))
			}
		case in.Op >= wasm.Block && in.Op <= wasm.If && args == nil:
			in.A = wasm.Void
		default:
			args = append(args, 0, 0)
			in.A, in.B = args[0], args[1]
		}
		code = wasm.Append(code, in)
	}
	return code
}

func (b *Builder) number(word string) int64 {
	if name, ok := strings.CutPrefix(word, "$"); ok && slices.Contains(b.names, name) {
		return int64(slices.Index(b.names, name))
	}
	n, err := strconv.ParseInt(word, 0, 64)
	if err != nil {
		panic("wasmtest: " + word + " is neither a number nor a function added earlier")
	}
	return n
}

// Signature reads the form that [wasm.FuncType.String] gives.
func Signature(text string) wasm.FuncType {
	types := func(list string) (types []wasm.Type) {
		for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune("(), ", r) }) {
			all := []wasm.Type{wasm.I32, wasm.I64, wasm.F32, wasm.F64, wasm.V128, wasm.FuncRef, wasm.ExternRef}
			types = append(types, all[slices.IndexFunc(all, func(t wasm.Type) bool { return t.String() == name })])
		}
		return types
	}
	params, results, _ := strings.Cut(text, "->")
	return wasm.FuncType{Params: types(params), Results: types(results)}
}

func opcode(name string) wasm.Op {
	if op, ok := opcodes[name]; ok {
		return op
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(name, "op:"), 0, 16)
	if err != nil {
		panic("wasmtest: unknown instruction " + name)
	}
	return wasm.Op(n)
}

var opcodes = func() map[string]wasm.Op {
	opcodes := map[string]wasm.Op{}
	for first, names := range map[wasm.Op]string{
		0x00:   "unreachable nop block loop if else",
		0x0b:   "end br br_if br_table return call call_indirect",
		0x1a:   "drop select",
		0x20:   "local.get local.set local.tee global.get global.set table.get table.set",
		0x28:   "i32.load i64.load f32.load f64.load i32.load8_s i32.load8_u",
		0x36:   "i32.store i64.store f32.store f64.store i32.store8",
		0x3f:   "memory.size memory.grow i32.const i64.const f32.const f64.const i32.eqz i32.eq i32.ne i32.lt_s i32.lt_u",
		0x6a:   "i32.add i32.sub i32.mul i32.div_s i32.div_u i32.rem_s i32.rem_u i32.and i32.or i32.xor i32.shl",
		0xd0:   "ref.null ref.is_null ref.func",
		0xfc08: "memory.init data.drop memory.copy memory.fill table.init elem.drop table.copy table.grow table.size table.fill",
		0xfd0c: "v128.const",
	} {
		for i, name := range strings.Fields(names) {
			opcodes[name] = first + wasm.Op(i)
		}
	}
	return opcodes
}()
