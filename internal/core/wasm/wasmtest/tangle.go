package wasmtest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// Tangles are shapes of code for which a compiler's work grows faster than n.
// Each returns a valid module whose function "plan" has that shape.
var Tangles = map[string]func(n int) *Builder{
	"branches": func(n int) *Builder { return tangle(1, "block", each(n, "local.get 0 br_if 0"), "end") },
	"nested ifs": func(n int) *Builder {
		return tangle(n, set(n), each(n, "local.get 0 if"), set(n), each(n, "end"), use(n))
	},
	"nested loops": func(n int) *Builder {
		return tangle(n, set(n), each(n, "loop"), use(n), each(n, "local.get 0 br_if 0 end"), use(n))
	},
	"loops":  func(n int) *Builder { return tangle(10, set(10), each(n, "loop local.get 0 br_if 0 end"), use(10)) },
	"labels": func(n int) *Builder { return tangle(1, "block local.get 0 br_table", each(n, "0"), "end") },
	"labels and locals": func(n int) *Builder {
		return tangle(n, set(n), "block local.get 0 br_if 0", set(n), "local.get 0 br_table", each(4*n, "0"), "end", use(n))
	},
	"addresses and branches": func(n int) *Builder {
		return tangle(1, each(5*n, "i32.const # i32.load drop"), "block", each(n, "local.get 0 br_if 0"), "end")
	},
	"addresses and calls": func(n int) *Builder { return tangle(1, each(n, "call $one i32.load drop")) },
	"operands and branches": func(n int) *Builder {
		return tangle(1, each(n, "call $one"), each(n, "local.get 0 if call $one drop end"), each(n, "local.get 0 i32.store"))
	},
	"globals and calls": func(n int) *Builder {
		b := tangle(1, each(10*n, "call $one drop"))
		for range n {
			b.Counter()
		}
		return b
	},
	"locals and functions": func(n int) *Builder {
		b := tangle(1)
		f := wasm.Func{Locals: []wasm.Locals{{Count: 10_000, Type: wasm.I64}}, Code: b.Code("i32.const 0")}
		b.Funcs = append(b.Funcs, slices.Repeat([]wasm.Func{f}, n)...)
		return b
	},
}

func tangle(locals int, code ...string) *Builder {
	return New().Func("one", "()->(i32)", "i32.const 1").
		Func("plan", "()->(i32)", "call $one local.set 0 "+strings.Join(code, " ")+" i32.const 0", slices.Repeat([]wasm.Type{wasm.I32}, locals)...)
}

// each repeats code, with # standing for a count.
func each(n int, code string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(code, "#", strconv.Itoa(i)) + " ")
	}
	return b.String()
}

func set(locals int) string { return each(locals, "call $one local.set #") }
func use(locals int) string { return each(locals, "local.get # local.get # i32.store") }
