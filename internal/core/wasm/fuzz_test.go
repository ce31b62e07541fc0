package wasm_test

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
)

// seed starts from the first small module of each script in the suite.
func seed(f *testing.F) {
	for name, commands := range scripts(f) {
		if i := slices.IndexFunc(commands, func(c command) bool { return c.Type == "module" && len(c.binary) < 4096 }); i >= 0 && !strings.HasPrefix(name, "simd_i") {
			f.Add(commands[i].binary)
		}
	}
}

func FuzzParse(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		head, headErr := wasm.ParseImports(data)
		m, err := wasm.Parse(data)
		if err != nil {
			return
		}
		if headErr != nil || !reflect.DeepEqual(head, &wasm.Module{Types: m.Types, Imports: m.Imports}) {
			t.Errorf("ParseImports differs from Parse: %v", headErr)
		}
		roundTrip(t, m)
	})
}

// A valid module stays valid, and gives the same results but for NaNs.
func FuzzMeter(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		original, err := wasm.Parse(data)
		if err != nil || !small(original) {
			return
		}
		engine := engines[1].WithMemoryLimitPages(16)
		before, after := newHost(t, engine), newHost(t, engine)
		after.fuel = 10_000
		if _, err := before.runtime.CompileModule(t.Context(), original.Encode()); err != nil {
			return
		}
		m, _ := wasm.Parse(data)
		if m.Meter() != nil {
			return
		}
		must(t, m.Check())
		_, err = after.runtime.CompileModule(t.Context(), m.Encode())
		must(t, err)
		if after.load(m) != nil || makesNaNs(original) {
			return
		}
		must(t, before.load(original))
		for _, e := range original.Exports {
			if e.Kind != wasm.KindFunc {
				continue
			}
			args := make([]uint64, len(original.Signatures()[e.Index].Params))
			got := after.call(e.Name, args...)
			if strings.HasPrefix(got.trap, "out of fuel") || strings.HasPrefix(got.trap, "too deep") {
				return // the original might never end
			}
			if want := before.call(e.Name, args...); got.trap != want.trap || !slices.Equal(got.results, want.results) {
				t.Fatalf("%q gives %v, and %v once metered", e.Name, want, got)
			}
		}
	})
}

// small keeps out what the runtime would take gigabytes for.
func small(m *wasm.Module) bool {
	return !slices.ContainsFunc(m.Funcs, func(f wasm.Func) bool { return m.NumLocals(f) > 1000 }) &&
		!slices.ContainsFunc(m.Tables, func(t wasm.Table) bool { return t.Min > 1000 })
}

func makesNaNs(m *wasm.Module) bool {
	for _, f := range m.Funcs {
		for in := range wasm.Instrs(f.Code) {
			if in.Op >= 0x8d && in.Op <= 0xa5 || in.Op == 0xb6 || in.Op == 0xbb {
				return true
			}
		}
	}
	return false
}

func TestHugeCountsCostNothing(t *testing.T) {
	for name, data := range wasmtest.HugeCounts() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := wasm.Parse(data)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > 64<<10 {
			t.Errorf("%s: %d bytes took %d", name, len(data), taken)
		}
		// These three are well formed. Their counts are for a profile to cap, or are dropped.
		if err == nil && name != "locals" && name != "table" && name != "names" {
			t.Errorf("%s is accepted as %v", name, m)
		}
	}
}

func TestLongListsAreRefused(t *testing.T) {
	half := wasm.Element{Mode: wasm.Passive, Type: wasm.FuncRef, Init: slices.Repeat([]wasm.Instr{{Op: wasm.RefFunc}}, wasm.MaxEntries/2+1)}
	for want, m := range map[string]*wasm.Module{
		"a list has":            {Types: make([]wasm.FuncType, wasm.MaxEntries+1)},
		"element segments have": {Elements: []wasm.Element{half, half}},
	} {
		if _, err := wasm.Parse(m.Encode()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
