package sandbox

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
)

const (
	ask  = "i32.const 0 i32.const 2 call $directive_wait drop "
	spin = "loop br 0 end "
	echo = "i32.const 0 i32.const 0 i32.const 0 call $input_len call $input_read call $output_write "
)

func onBothEngines(t *testing.T, limits Limits, module []byte, input string) (Result, error) {
	t.Helper()
	a, errA := admit(t, Config{Limits: limits}, module).Plan(t.Context(), []byte(input))
	b, errB := admit(t, Config{Limits: limits, Interpret: true}, module).Plan(t.Context(), []byte(input))
	if !reflect.DeepEqual(a, b) || fmt.Sprint(errA) != fmt.Sprint(errB) {
		t.Errorf("the compiler gives %v, %v\nthe interpreter %v, %v", a, errA, b, errB)
	}
	return a, errA
}

func TestPlan(t *testing.T) {
	// Each directive takes one more byte of the input, which is then overwritten.
	code, want := echo, Result{Output: []byte("0123456789")}
	for i, f := range purity.Functions()[3:] {
		code += fmt.Sprintf("i32.const 0 i32.const %d call $%s i32.const %d i32.ne if unreachable end ", i+1, f.Name, i)
		want.Directives = append(want.Directives, Directive{f.Directive, want.Output[:i+1]})
	}
	got, err := onBothEngines(t, Limits{}, finish(guest(), code+"i32.const 0 i64.const 0 i64.store"), "0123456789")
	want.Fuel = 99 + 10*hostCallCost + 2 // the code, its calls, and the input copied in and out
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestInputRead(t *testing.T) {
	for args, want := range map[[2]int]string{{1, 2}: "bc", {2, 100}: "cd", {0, -1}: "abcd", {4, 1}: "", {-1, -1}: ""} {
		code := fmt.Sprintf("i32.const 0 i32.const 0 i32.const %d i32.const %d call $input_read call $output_write", args[0], args[1])
		if got, err := onBothEngines(t, Limits{}, finish(guest(), code), "abcd"); err != nil || string(got.Output) != want {
			t.Errorf("%v: got %q, %v, want %q", args, got.Output, err, want)
		}
	}
}

func TestAFailureDiscardsDirectives(t *testing.T) {
	got, err := onBothEngines(t, Limits{}, finish(guest(), echo+ask+"i32.const 7 return"), "why")
	if err != nil || got.Status != 7 || string(got.Output) != "why" || got.Directives != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTraps(t *testing.T) {
	limits := Limits{Fuel: 1e6, Memory: 2 * wasm.PageSize, Output: 40_000, Directives: 3, DirectiveBytes: 100}
	for _, c := range []struct {
		code string
		want error
		text string
	}{
		{spin, ErrFuel, "1000000 units"},
		{strings.Repeat("i32.const 0 i32.const 40000 call $output_write ", 200), ErrFuel, ""},
		{"call $plan drop", ErrDirectives, "3 directives"},
		{"call $down", ErrDepth, "1900 frames"},
		{"i32.const 2 memory.grow drop", ErrMemory, "131072 bytes"},
		{"i32.const 0 i32.const 40001 call $output_write", ErrOutput, "40000 bytes"},
		{"i32.const 0 i32.const 99 call $directive_wait drop", ErrDirectives, "100 bytes"},
		{"i32.const 65535 i32.const 2 call $output_write", ErrTrap, "output_write was given 2 bytes at 65535"},
		{"i32.const -1 i32.const 2 call $directive_wait drop", ErrTrap, "outside its memory"},
		{"i32.const 65535 i32.const 0 i32.const 2 call $input_read drop", ErrTrap, "outside its memory"},
		{"i32.const 65533 i32.load drop", ErrTrap, "out of bounds"},
		{"i32.const 1 i32.const 0 i32.div_u drop", ErrTrap, "divide by zero"},
		{"i32.const 9 call_indirect", ErrTrap, ""},
		{"unreachable", ErrTrap, "panicked"},
	} {
		b := guest().Func("down", "()->()", "call $down").Table("down")
		code := strings.Replace(c.code, "call_indirect", fmt.Sprint("call_indirect ", b.AddType(wasm.FuncType{})), 1)
		got, err := onBothEngines(t, limits, finish(b, ask+code), "ab")
		if !errors.Is(err, c.want) || !says(err, c.text) || got.Directives != nil || got.Fuel == 0 {
			t.Errorf("%.50s: got %v, with %v", c.code, err, got.Directives)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	b := guest().Func("down", "(i32)->()", "local.get 0 if local.get 0 i32.const 1 i32.sub call $down end").
		Func("_initialize", "()->()", "i32.const 8 call $down")
	module := finish(b, echo+ask+ask+`i32.const 8 call $down i32.const 1 memory.grow drop
		loop local.get 0 i32.const 1 i32.add local.tee 0 i32.const 100000 i32.lt_u br_if 0 end block end`)
	want := must(onBothEngines(t, Limits{}, module, "abc"))
	exact := Limits{Fuel: want.Fuel, Memory: 2 * wasm.PageSize, Depth: 10, Input: 3, Output: 3, Directives: 2, DirectiveBytes: 4}
	if got, err := onBothEngines(t, exact, module, "abc"); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	for i, want := range []error{ErrFuel, ErrMemory, ErrDepth, ErrInput, ErrOutput, ErrDirectives, ErrDirectives} {
		less := exact
		field := reflect.ValueOf(&less).Elem().Field(i)
		field.SetInt(field.Int() - 1)
		if _, err := onBothEngines(t, less, module, "abc"); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", less, err, want)
		}
	}
	if _, err := newGate(Config{Limits: Limits{Memory: 1}}).Admit(t.Context(), module, certify(module)); !errors.Is(err, ErrMemory) {
		t.Errorf("a module that cannot start gives %v", err)
	}
	for _, bad := range []Limits{{Fuel: -1}, {Depth: maxDepth + 1}, {Memory: 1 << 32}} {
		if _, err := NewGate(Config{Limits: bad}); err == nil {
			t.Errorf("%+v is accepted", bad)
		}
	}
}

func TestSetupRunsFirstAndUnderFuel(t *testing.T) {
	module := func(start, initialize string) []byte {
		b := guest().Func("start", "()->()", start).Start("start").Func("_initialize", "()->()", initialize)
		return finish(b, "i32.const 0 i32.const 2 call $output_write")
	}
	got := must(onBothEngines(t, Limits{}, module("i32.const 0 i32.const 0x6161 i32.store", "i32.const 1 i32.const 0x62 i32.store8"), ""))
	if string(got.Output) != "ab" {
		t.Errorf("got %q", got.Output)
	}
	for _, endless := range [][]byte{module(spin, ""), module("", spin)} {
		if _, err := onBothEngines(t, Limits{Fuel: 1e6}, endless, ""); !errors.Is(err, ErrFuel) {
			t.Errorf("got %v", err)
		}
	}
}

// witness gives a global, the size of its memory, a NaN and parts of two pages,
// and then soils them. It traps if it has input.
func witness() []byte {
	b := guest().Counter()
	b.Data, b.DataCount = []wasm.Data{{Mode: wasm.Passive, Bytes: []byte("data")}}, true
	return finish(b, `i32.const 0 global.get 0 i32.store  i32.const 4 i32.const 1 memory.grow i32.store
		i32.const 8 f32.const 0x7fa00001 f32.const 0xffc12345 op:0x96 f32.store
		i32.const 12 i32.const 0 i32.const 4 memory.init data.drop
		i32.const 0 i32.const 20 call $output_write  i32.const 131068 i32.const 4 call $directive_wait drop
		i32.const 1 global.set 0  i32.const 16 i32.const -1 i32.store  i32.const 131068 i32.const -1 i32.store
		call $input_len if unreachable end`)
}

var clean = Result{
	Output:     []byte("\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\xc0\x7fdata\x00\x00\x00\x00"),
	Directives: []Directive{{"wait", make([]byte, 4)}},
	Fuel:       464,
}

func TestTenThousandRepeats(t *testing.T) {
	var group sync.WaitGroup
	for _, interpret := range []bool{false, true} {
		e := admit(t, Config{Interpret: interpret}, witness())
		for range 4 {
			group.Go(func() {
				for i := range 2500 {
					if got, err := e.Plan(t.Context(), nil); err != nil || !reflect.DeepEqual(got, clean) {
						t.Errorf("repeat %d: got %v, %v", i, got, err)
						return
					}
				}
			})
		}
	}
	group.Wait()
}

func TestAFailedPlanLeavesNothing(t *testing.T) {
	g := newGate(Config{})
	only := &memory{limit: g.Limits().Memory}
	g.memories.New = func() any { return only } // whatever the pool drops
	load := func(module []byte) *Executor { return must(g.Admit(t.Context(), module, certify(module))) }
	for name, module := range map[string][]byte{
		"trap":          witness(),
		"instantiation": finish(guest().Text(16, "left").Text(wasm.PageSize, "outside"), ""),
		"growth":        finish(guest().Text(16, "left"), "i32.const 60000 memory.grow drop"),
	} {
		if _, err := load(module).Plan(t.Context(), []byte("x")); !errors.Is(err, ErrTrap) {
			t.Errorf("%s: got %v", name, err)
		}
		if got := must(load(witness()).Plan(t.Context(), nil)); !reflect.DeepEqual(got, clean) {
			t.Errorf("after a failed %s: got %v", name, got)
		}
	}
}

// If the plan never returned to Go, the collection would wait for days.
func TestAnEndlessPlanHoldsUpOnlyItsPlace(t *testing.T) {
	for _, code := range []string{spin, "loop call $input_len drop br 0 end", "loop i32.const 0 i32.const 1 i32.const 65535 memory.copy br 0 end"} {
		e := admit(t, Config{Plans: 1, Limits: Limits{Fuel: 1e15}}, finish(guest(), "call $input_len if "+code+" end"))
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := e.Plan(ctx, []byte("x"))
			ended <- err
		}()
		for len(e.gate.plans) == 0 {
			runtime.Gosched()
		}
		soon, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := e.Plan(soon, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second plan did not wait: %v", err)
		}
		stop()
		runtime.GC()
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) || errors.Is(err, ErrTrap) {
			t.Errorf("got %v", err)
		}
		must(e.Plan(t.Context(), nil))
	}
}

// Whatever is admitted runs alike on both engines.
func FuzzPlan(f *testing.F) {
	f.Add(witness())
	f.Add(finish(guest(), echo+ask+spin))
	for _, tangle := range wasmtest.Tangles {
		f.Add(tangle(2).Encode())
	}
	f.Fuzz(func(t *testing.T, module []byte) {
		if report := must(Inspect(t.Context(), module, purity.Whitelist{})); !report.Pure || must(wasm.Parse(module)).Memories[0].Min > 16 {
			return
		}
		if _, err := onBothEngines(t, Limits{Fuel: 50_000, Memory: 1 << 20}, module, "input"); err != nil && !errors.Is(err, ErrTrap) {
			t.Error(err)
		}
	})
}
