package purity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// ProfileVersion names the rules in this file: WebAssembly 2.0 without SIMD,
// one memory of the module's own, at most one table that never changes, and
// the limits below. Later versions may only admit more.
const ProfileVersion = 1

// MaxModuleSize is the largest module, in bytes.
const MaxModuleSize = 16 << 20

// For scale, a 16 MB Go program has 10,000 functions, a table of 14,000 entries
// and 100,000 data segments. Its longest function has 62 KB and nests 1,100 deep.
const (
	maxImports      = 64
	maxTypes        = 4096
	maxFuncs        = 100_000
	maxGlobals      = 4096
	maxExports      = 4096
	maxTableEntries = 100_000
	maxDataSegments = 131_072
	maxValues       = 128 // a signature's parameters and results
	maxLocals       = 10_000
	maxFuncSize     = 512 << 10
)

var tableChanges = map[wasm.Op]string{
	wasm.TableSet: "table.set", wasm.TableGrow: "table.grow", wasm.TableFill: "table.fill",
	wasm.TableCopy: "table.copy", wasm.TableInit: "table.init", wasm.ElemDrop: "elem.drop",
	wasm.RefFunc: "ref.func", // wazero keeps an allocation each time that this runs
}

// A profile collects a module's problems, one of each sort.
type profile struct {
	problems []string
	sorts    []string
}

func (p *profile) refuse(format string, args ...any) {
	if !slices.Contains(p.sorts, format) {
		p.sorts, p.problems = append(p.sorts, format), append(p.problems, fmt.Sprintf(format, args...))
	}
}

func (p *profile) limit(subject string, n int64, things string, limit int64) {
	if n > limit && !slices.Contains(p.sorts, things) {
		p.sorts, p.problems = append(p.sorts, things), append(p.problems, overLimit(subject, n, things, limit))
	}
}

func checkProfile(m *wasm.Module) []string {
	var p profile
	p.counts(m)
	p.exports(m)
	p.code(m)
	return p.problems
}

func (p *profile) counts(m *wasm.Module) {
	count := func(n int, things string, limit int64) { p.limit("it", int64(n), things, limit) }
	count(len(m.Types), "types", maxTypes)
	count(len(m.Funcs), "functions", maxFuncs)
	count(len(m.Globals), "globals", maxGlobals)
	count(len(m.Exports), "exports", maxExports)
	count(len(m.Tables), "tables", 1)
	count(len(m.Elements), "element segments", maxTableEntries)
	count(len(m.Data), "data segments", maxDataSegments)
	for _, t := range m.Tables {
		p.limit("its table", int64(t.Min), "entries", maxTableEntries)
	}
	for _, t := range m.Types {
		p.limit("a signature", int64(len(t.Params)+len(t.Results)), "parameters and results", maxValues)
		p.simd(slices.Contains(t.Params, wasm.V128) || slices.Contains(t.Results, wasm.V128))
	}
	for _, g := range m.Globals {
		p.simd(g.Type == wasm.V128)
	}
}

func (p *profile) simd(used bool) {
	if used {
		p.refuse("it uses SIMD, whose results can differ between machines: build it without the simd128 feature")
	}
}

func (p *profile) exports(m *wasm.Module) {
	if e, _ := m.Export(ExportMemory); e.Kind != wasm.KindMemory || len(m.Memories) == 0 {
		p.refuse("it does not export a memory of its own: define one, and export it as %q", ExportMemory)
	}
	signatures := m.Signatures()
	is := func(e wasm.Export, results ...wasm.Type) bool {
		return e.Kind == wasm.KindFunc && int(e.Index) >= m.Imported(wasm.KindFunc) && signatures[e.Index].Equal(wasm.FuncType{Results: results})
	}
	if e, ok := m.Export(ExportPlan); !ok || !is(e, wasm.I32) {
		p.refuse("it has no way in: export a function %q that takes nothing and returns an i32 status", ExportPlan)
	}
	if e, ok := m.Export(ExportInitialize); ok && !is(e) {
		p.refuse("its export %q is not a function that takes and returns nothing: change it, or leave it out", ExportInitialize)
	}
	if m.Start != nil && !is(wasm.Export{Index: *m.Start}) {
		p.refuse("its start function is an import: define it in the module")
	}
	for _, e := range m.Exports {
		if strings.HasPrefix(e.Name, wasm.MeterModule+".") {
			p.refuse("the name of its export %s is reserved: rename it", shown(e.Name))
		}
	}
}

func (p *profile) code(m *wasm.Module) {
	estimate, total := newEstimator(m), 0.0
	first := m.Imported(wasm.KindFunc)
	for i, f := range m.Funcs {
		name := fmt.Sprint("function ", first+i)
		p.limit(name, int64(len(f.Code)), "bytes of code", maxFuncSize)
		p.limit(name, m.NumLocals(f), "locals", maxLocals)
		p.simd(slices.ContainsFunc(f.Locals, func(l wasm.Locals) bool { return l.Type == wasm.V128 }))
		for in := range wasm.Instrs(f.Code) {
			p.simd(in.Op.IsSIMD())
			if in.Op > wasm.GlobalSet && tableChanges[in.Op] != "" {
				p.refuse("%s uses %s, which could take memory that no limit counts: fill the table with an element segment, and leave it as it is", name, tableChanges[in.Op])
			}
		}
		effort := estimate.function(f)
		if total += effort; effort > maxFuncEffort {
			p.refuse("%s has too many branches and variables to compile in good time (%.1f times the limit): split it, or inline less", name, effort/maxFuncEffort)
		}
	}
	if total > maxEffort {
		p.refuse("it has too much code to compile in good time (%.1f times the limit): use fewer libraries, or split it into several executors", total/maxEffort)
	}
}
