package wasm_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
)

var engines = []wazero.RuntimeConfig{wazero.NewRuntimeConfig(), wazero.NewRuntimeConfigInterpreter()}

// A host runs one module at a time, metered or not.
type host struct {
	ctx     context.Context
	runtime wazero.Runtime
	module  api.Module
	fuel    int64
}

type outcome struct {
	results []uint64
	trap    string
	fuel    int64
}

func newHost(t testing.TB, engine wazero.RuntimeConfig) *host {
	h := &host{ctx: t.Context(), runtime: wazero.NewRuntimeWithConfig(t.Context(), engine), fuel: 1 << 30}
	_, err := h.runtime.NewHostModuleBuilder(wasm.MeterModule).NewFunctionBuilder().WithFunc(func(depth int64) {
		if depth < 0 {
			panic(errors.New("too deep"))
		}
		panic(errors.New("out of fuel"))
	}).Export(wasm.Pause).Instantiate(h.ctx)
	must(t, err)
	return h
}

func (h *host) load(m *wasm.Module) (err error) {
	if h.module != nil {
		_ = h.module.Close(h.ctx)
		h.module = nil
	}
	module, err := h.runtime.InstantiateWithConfig(h.ctx, m.Encode(), wazero.NewModuleConfig().WithStartFunctions())
	if err != nil {
		return err
	}
	h.module = module
	if _, ok := m.Export(wasm.Start); ok {
		if trap := h.call(wasm.Start).trap; trap != "" {
			return errors.New(trap)
		}
	}
	return nil
}

func (h *host) call(name string, args ...uint64) (o outcome) {
	fuel, metered := h.module.ExportedGlobal(wasm.Fuel).(api.MutableGlobal)
	if metered {
		fuel.Set(uint64(h.fuel))
		h.module.ExportedGlobal(wasm.Depth).(api.MutableGlobal).Set(1000)
	}
	f := h.module.ExportedFunction(name)
	results, err := f.Call(h.ctx, args...)
	if err != nil {
		o.trap, _, _ = strings.Cut(err.Error(), "\n")
	}
	for i, r := range results {
		switch f.Definition().ResultTypes()[i] {
		case api.ValueTypeI32, api.ValueTypeF32:
			r = uint64(uint32(r))
		case byte(wasm.FuncRef):
			r = min(r, 1) // an address
		}
		o.results = append(o.results, r)
	}
	if metered {
		o.fuel = h.fuel - int64(fuel.Get())
	}
	return o
}

// metered calls f on both engines, which must agree.
func metered(t testing.TB, b *wasmtest.Builder, args ...uint64) outcome {
	t.Helper()
	must(t, b.Meter())
	var got []outcome
	for _, engine := range engines {
		h := newHost(t, engine)
		h.fuel = 1_000_000
		must(t, h.load(&b.Module))
		got = append(got, h.call("f", args...))
	}
	if !reflect.DeepEqual(got[0], got[1]) {
		t.Fatalf("the engines give %x and %x", got[0], got[1])
	}
	return got[0]
}

// Recorded runs replay only while prices stay as they are.
func TestPrices(t *testing.T) {
	dear := strings.Repeat("nop ", 20)
	for code, want := range map[string]int64{
		"":                                    1,
		"nop nop":                             3,
		"i32.const 0 if nop end":              4,
		"i32.const 0 if " + dear + "end":      3,
		"i32.const 1 if " + dear + "end":      23,
		"block br 0 nop end nop":              4,
		"block block br 1 end nop end":        2,
		"i32.const 0 memory.grow drop":        103,
		"i32.const 0 if else " + dear + "end": 23,
		"i32.const 0 i32.const 0 i32.const 8000 memory.fill":               1020,
		"i32.const 0 i32.const 0 i32.const 8000 memory.copy":               1020,
		"loop local.get 0 i32.const 1 i32.sub local.tee 0 br_if 0 end nop": 53,
	} {
		if got := metered(t, wasmtest.New().Func("f", "(i32)->()", code), 10); got.fuel != want || got.trap != "" {
			t.Errorf("%s: got %v, want %d units", code, got, want)
		}
	}
}

func TestEndlessCodeIsStopped(t *testing.T) {
	for _, c := range []struct{ code, want string }{
		{"loop br 0 end", "out of fuel"},
		{"loop i32.const 0 br_table 0 0 end", "out of fuel"},
		{"loop block end br 0 end", "out of fuel"},
		{"loop i32.const 1 if br 1 end end", "out of fuel"},
		{"loop i32.const 0 if else br 1 end end", "out of fuel"},
		{"loop loop end br 0 end", "out of fuel"},
		{strings.Repeat("i32.const 0 i32.const 0 i32.const 65536 memory.fill ", 200), "out of fuel"},
		{strings.Repeat("call $leaf ", 2000), "out of fuel"},
		{"local.get 0 if" + strings.Repeat(" local.get 0 i32.const 1 i32.sub call $f", 2) + " end", "out of fuel"},
		{"i32.const 0 call $f", "too deep"},
		{"i32.const 0 i32.const 0 call_indirect 1", "too deep"},
	} {
		b := wasmtest.New().Func("leaf", "()->()", strings.Repeat("nop ", 1000)).Func("f", "(i32)->()", c.code).Table("f")
		if got := metered(t, b, 60); !strings.HasPrefix(got.trap, c.want) {
			t.Errorf("%.60s: got %v, want %s", c.code, got, c.want)
		}
	}
}

func TestDepth(t *testing.T) {
	const down = "local.get 0 if local.get 0 i32.const 1 i32.sub call $f end "
	for _, c := range []struct {
		code    string
		locals  int
		deepest uint64
	}{{down, 0, 999}, {down, 2048, 499}} {
		for depth, want := range map[uint64]bool{c.deepest: false, c.deepest + 1: true} {
			b := wasmtest.New().Func("f", "(i32)->()", c.code, slices.Repeat([]wasm.Type{wasm.I64}, c.locals)...)
			if got := metered(t, b, depth); strings.HasPrefix(got.trap, "too deep") != want {
				t.Errorf("%d locals at depth %d: got %v", c.locals, depth, got)
			}
		}
	}
}

func TestEnginesAgreeOnEveryNaN(t *testing.T) {
	values := map[string][]uint64{
		"f32": {0x7fc00000, 0xffc00000, 0x7fa00001, 0xffc12345, 0x7f800000, 0xff800000, 0, 0xbf800000},
		"f64": {0x7ff8 << 48, 0xfff8 << 48, 0x7ff4<<48 | 1, 0xfff81234 << 32, 0x7ff0 << 48, 0xfff0 << 48, 0, 0xbff0 << 48},
	}
	b, operands := wasmtest.New(), map[string]string{}
	add := func(from, to int, in, out, args string) {
		for op := from; op <= to; op++ {
			name := fmt.Sprintf("op:%#x", op)
			b.Func(name, "("+in+","+in+")->("+out+")", args+name)
			operands[name] = in
		}
	}
	const one, two = "local.get 0 ", "local.get 0 local.get 1 "
	add(0x8b, 0x91, "f32", "f32", one)
	add(0x92, 0x98, "f32", "f32", two)
	add(0x99, 0x9f, "f64", "f64", one)
	add(0xa0, 0xa6, "f64", "f64", two)
	add(0xb6, 0xb6, "f64", "f32", one)
	add(0xbb, 0xbb, "f32", "f64", one)
	must(t, b.Meter())
	first, second := newHost(t, engines[0]), newHost(t, engines[1])
	must(t, errors.Join(first.load(&b.Module), second.load(&b.Module)))
	for name, in := range operands {
		for _, x := range values[in] {
			for _, y := range values[in] {
				if a, b := first.call(name, x, y), second.call(name, x, y); !reflect.DeepEqual(a, b) || a.trap != "" {
					t.Errorf("%s of %#x and %#x: the engines give %x and %x", name, x, y, a, b)
				}
			}
		}
	}
	// Both engines would give this processor's NaN here, whose sign differs on others.
	if got := first.call("op:0x95", 0, 0); got.results[0] != 0x7fc00000 {
		t.Errorf("0/0 is %#x", got.results[0])
	}
}

func TestMeterRefuses(t *testing.T) {
	for want, b := range map[string]*wasmtest.Builder{
		"no global 0":   wasmtest.New().Func("f", "()->()", "i64.const 1000000 global.set 0"),
		"no local 0":    wasmtest.New().Func("f", "()->()", "i64.const 1000000 local.set 0 call $f"),
		"no function 1": wasmtest.New().Func("f", "()->()", "call 1"),
		"no type 1":     wasmtest.New().Func("f", "()->()", "block 1 end"),
		"reserved":      wasmtest.New().Import(wasm.MeterModule, wasm.Pause, "(i64)->()"),
		"rename":        wasmtest.New().Func(wasm.Start, "()->()", ""),
		"SIMD":          wasmtest.New().Func("f", "()->()", "v128.const drop"),
	} {
		if err := b.Meter(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Random nests of blocks and branches count their own steps in a global.
// Whichever way they go, they must have paid for each step.
func TestFuelCoversEveryPath(t *testing.T) {
	h := newHost(t, engines[1])
	h.fuel = 5000
	const step = "global.get 0 i32.const 1 i32.add global.set 0 "
	const coin = "global.get 0 i32.const 3 i32.rem_u "
	rapid.Check(t, func(t *rapid.T) {
		var nest func(depth int) string
		nest = func(depth int) string {
			var code strings.Builder
			label := func() int { return rapid.IntRange(0, depth).Draw(t, "label") }
			for range rapid.IntRange(0, 4-depth).Draw(t, "length") {
				switch kind := rapid.IntRange(0, 6).Draw(t, "kind"); kind {
				case 0, 1:
					code.WriteString([]string{"block ", "loop "}[kind] + nest(depth+1) + "end ")
				case 2:
					code.WriteString(coin + "if " + nest(depth+1) + "else " + nest(depth+1) + "end ")
				case 3:
					fmt.Fprintf(&code, "%sbr_if %d ", coin, label())
				case 4:
					fmt.Fprintf(&code, "%sbr_table %d %d ", coin, label(), label())
				}
				code.WriteString(strings.Repeat(step, rapid.SampledFrom([]int{0, 1, 30}).Draw(t, "steps")))
			}
			return code.String()
		}
		b := wasmtest.New().Counter().Func("f", "()->()", nest(0)).Func("steps", "()->(i32)", "global.get 0")
		if err := errors.Join(b.Meter(), h.load(&b.Module)); err != nil {
			t.Fatal(err)
		}
		if paid, steps := h.call("f").fuel, h.call("steps").results[0]; paid < 4*int64(steps) {
			t.Fatalf("%d steps of four instructions cost %d", steps, paid)
		}
	})
}
