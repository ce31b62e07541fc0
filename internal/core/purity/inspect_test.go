package purity

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
)

// importing returns an executor with imports such as "env.f ()->()".
func importing(imports ...string) *wasmtest.Builder {
	b := wasmtest.New()
	for _, line := range imports {
		name, signature, _ := strings.Cut(line, " ")
		module, name, _ := strings.Cut(name, ".")
		b.Import(module, name, signature)
	}
	return b.Func("plan", "()->(i32)", "i32.const 0")
}

// everything imports each function of the whitelist, twice.
func everything() []byte {
	var imports []string
	for _, f := range slices.Repeat(Functions(), 2) {
		imports = append(imports, ImportModule+"."+f.Name+" "+f.Type.String())
	}
	return importing(imports...).Encode()
}

func TestReportAsJSON(t *testing.T) {
	for want, module := range map[string][]byte{
		`{"pure":true,"imports":[],"problems":[]}`:                                                          importing().Encode(),
		`{"pure":true,"imports":[{"module":"pure_v1","name":"input_len","kind":"function"}],"problems":[]}`: importing("pure_v1.input_len ()->(i32)").Encode(),
	} {
		report, m := Inspect(module, Whitelist{})
		if got, _ := json.Marshal(report); string(got) != want || m == nil {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestImpureImportsAreExplained(t *testing.T) {
	narrow, _ := Whitelist{}.Without("http_request")
	for line, want := range map[string]string{
		"wasi_snapshot_preview1.path_open ()->()":         "could open, change or delete files: call a file server's tool",
		"wasi_snapshot_preview1.sched_yield ()->()":       "could call the operating system",
		"env.system (i32)->(i32)":                         "env.system could run any code",
		"env.input_len ()->(i32)":                         "import it from the module pure_v1",
		"meter.pause (i64)->()":                           "could run any code",
		"pure_v1.input_len ()->(i64)":                     "declare it as ()->(i32)",
		"pure_v1.directive_exec (i32,i32)->(i32)":         "does not exist",
		"pure_v1.directive_http_request (i32,i32)->(i32)": "whitelist leaves out",
		"env.\x1b[2J ()->()":                              `env."\x1b[2J" could`,
	} {
		report, m := Inspect(importing(line).Encode(), narrow)
		if report.Pure || m != nil || len(report.Imports) != 1 || len(report.Problems) != 1 || !strings.Contains(report.Problems[0], want) {
			t.Errorf("%q: got %+v, want %q", line, report, want)
		}
	}
}

func TestProfile(t *testing.T) {
	type builder = wasmtest.Builder
	const imported = "pure_v1.input_len ()->(i32)"
	code := func(text string) func(*builder) {
		return func(b *builder) { b.Table("plan").Func("f", "()->()", text) }
	}
	also := func(imp wasm.Import) func(*builder) {
		imp.Module, imp.Name = ImportModule, InputLen
		return func(b *builder) { b.Imports = append(b.Imports, imp) }
	}
	cases := map[string]func(*builder){
		"an imported global": also(wasm.Import{Kind: wasm.KindGlobal, Global: wasm.GlobalType{Type: wasm.I32}}),
		"an imported table":  also(wasm.Import{Kind: wasm.KindTable, Table: wasm.Table{Type: wasm.FuncRef}}),
		"an imported memory": func(b *builder) { also(wasm.Import{Kind: wasm.KindMemory})(b); b.Memories = nil },
		"uses SIMD":          code("v128.const drop"),
		"simd128":            func(b *builder) { b.Func("f", "()->()", "", wasm.V128) },
		"tail calls":         code("op:0x12"),
		"no way in":          func(b *builder) { b.Exports = b.Exports[:1] },
		"takes nothing":      func(b *builder) { b.Funcs[0].Type = b.AddType(wasm.FuncType{}) },
		"export a memory":    func(b *builder) { b.Exports = b.Exports[1:] },
		`"_initialize"`:      func(b *builder) { b.Func("_initialize", "(i32)->()", "") },
		"reserved":           func(b *builder) { b.Func(wasm.Fuel, "()->()", "") },
		"2 tables":           func(b *builder) { b.Table().Table() },
		"100001 entries":     func(b *builder) { b.Table().Tables[0].Min = maxTableEntries + 1 },
		"10001 locals":       func(b *builder) { b.Funcs[0].Locals = []wasm.Locals{{Count: maxLocals + 1, Type: wasm.I32}} },
		"bytes of code":      code(strings.Repeat("nop ", maxFuncSize)),
		"129 parameters":     func(b *builder) { b.AddType(wasm.FuncType{Results: slices.Repeat([]wasm.Type{wasm.I32}, maxValues+1)}) },
		"4097 types":         func(b *builder) { b.Types = slices.Repeat(b.Types, maxTypes+1) },
		"65 imports":         func(b *builder) { b.Imports = slices.Repeat(b.Imports, maxImports+1) },
		"100001 functions":   func(b *builder) { b.Funcs = slices.Repeat(b.Funcs, maxFuncs+1) },
		"4097 globals":       func(b *builder) { b.Globals = slices.Repeat(b.Counter().Globals, maxGlobals+1) },
		"data segments":      func(b *builder) { b.Data = slices.Repeat(b.Text(0, "").Data, maxDataSegments+1) },
	}
	for _, name := range []string{"table.set", "table.grow", "table.fill", "table.copy", "table.init", "elem.drop", "ref.func"} {
		cases["uses "+name] = code(name)
	}
	for want, change := range cases {
		b := importing(imported)
		change(b)
		report, m := Inspect(b.Encode(), Whitelist{})
		if report.Pure || m != nil || !strings.Contains(fmt.Sprint([]string(report.Problems)), want) || len(report.Imports) != len(b.Imports) {
			t.Errorf("got %q with %d imports, want %q", report.Problems, len(report.Imports), want)
		}
	}
	if report, _ := Inspect(importing().Text(0, strings.Repeat("x", MaxModuleSize)).Encode(), Whitelist{}); report.Pure {
		t.Error("an oversized module is pure")
	}
}

func TestTanglesAreCapped(t *testing.T) {
	for name, tangle := range wasmtest.Tangles {
		for n := 16; ; n *= 2 {
			report, _ := Inspect(tangle(n).Encode(), Whitelist{})
			if !report.Pure {
				if n <= 64 || !strings.Contains(report.Problems.Error(), "compile in good time") {
					t.Errorf("%s of %d: %v", name, n, report.Problems)
				}
				break
			}
		}
	}
}

func FuzzInspect(f *testing.F) {
	f.Add(everything())
	for _, tangle := range wasmtest.Tangles {
		f.Add(tangle(2).Encode())
	}
	f.Fuzz(func(t *testing.T, module []byte) {
		report, m := Inspect(module, Whitelist{})
		if report.Pure != (m != nil) || report.Pure != (len(report.Problems) == 0) {
			t.Fatalf("%+v contradicts itself", report)
		}
		if m != nil {
			must(t, m.Meter())
		}
	})
}
