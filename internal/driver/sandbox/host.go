package sandbox

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/wasm"
)

const (
	// portion is the fuel between two returns to Go: well under a millisecond
	// of ordinary code.
	portion      = 1 << 18
	hostCallCost = 100
)

// A plan is the host's side of one run.
type plan struct {
	limits *Limits
	input  []byte
	result Result

	memory         api.Memory
	fuel           api.MutableGlobal // what is left of the fuel granted
	granted        int64
	directiveBytes int64
}

type planKey struct{}

// A halt is the panic by which the host ends a plan, and which wazero recovers.
type halt struct{ error }

// addHost gives a runtime everything that a guest can call.
func addHost(ctx context.Context, runtime wazero.Runtime) error {
	export := func(b wazero.HostModuleBuilder, name string, t wasm.FuncType, f func(context.Context, *plan, []uint64)) {
		call := func(ctx context.Context, stack []uint64) { f(ctx, ctx.Value(planKey{}).(*plan), stack) }
		b.NewFunctionBuilder().WithGoFunction(api.GoFunc(call), valueTypes(t.Params), valueTypes(t.Results)).Export(name)
	}
	meter, pure := runtime.NewHostModuleBuilder(wasm.MeterModule), runtime.NewHostModuleBuilder(purity.ImportModule)
	export(meter, wasm.Pause, wasm.FuncType{Params: []wasm.Type{wasm.I64}}, func(ctx context.Context, p *plan, stack []uint64) {
		if int64(stack[0]) < 0 {
			panic(halt{over(ErrDepth, p.limits.Depth, "frames")})
		}
		p.charge(ctx, 0)
	})
	for _, f := range purity.Functions() {
		export(pure, f.Name, f.Type, func(ctx context.Context, p *plan, stack []uint64) {
			p.charge(ctx, hostCallCost+p.serve(f, stack)/wasm.BytesPerFuel)
		})
	}
	if _, err := meter.Instantiate(ctx); err != nil {
		return err
	}
	_, err := pure.Instantiate(ctx)
	return err
}

func valueTypes(types []wasm.Type) (converted []api.ValueType) {
	for _, t := range types {
		converted = append(converted, api.ValueType(t))
	}
	return converted
}

// serve runs a function of the whitelist, and returns how many bytes it moved.
func (p *plan) serve(f purity.Function, stack []uint64) int64 {
	arg := func(i int) int64 { return int64(uint32(stack[i])) }
	view := func(at, length int64) []byte {
		data, ok := p.memory.Read(uint32(at), uint32(length))
		if !ok {
			panic(halt{fmt.Errorf("%w: %s was given %d bytes at %d, outside its memory; this is a fault in the executor", ErrTrap, f.Name, length, at)})
		}
		return data
	}
	switch f.Name {
	case purity.InputLen:
		stack[0] = uint64(len(p.input))
		return 0
	case purity.InputRead:
		rest := p.input[min(arg(1), int64(len(p.input))):]
		n := copy(view(arg(0), min(arg(2), int64(len(rest)))), rest)
		stack[0] = uint64(n)
		return int64(n)
	case purity.OutputWrite:
		if arg(1) > p.limits.Output {
			panic(halt{over(ErrOutput, p.limits.Output, "bytes")})
		}
		p.result.Output = append(p.result.Output[:0], view(arg(0), arg(1))...)
		return arg(1)
	}
	index := len(p.result.Directives)
	if int64(index) >= p.limits.Directives {
		panic(halt{over(ErrDirectives, p.limits.Directives, "directives")})
	}
	if p.directiveBytes += arg(1); p.directiveBytes > p.limits.DirectiveBytes {
		panic(halt{over(ErrDirectives, p.limits.DirectiveBytes, "bytes")})
	}
	p.result.Directives = append(p.result.Directives, Directive{f.Directive, bytes.Clone(view(arg(0), arg(1)))})
	stack[0] = uint64(index)
	return arg(1)
}

func (p *plan) used() int64 { return p.granted - int64(p.fuel.Get()) }

// charge takes fuel, and grants the next portion if that leaves too little.
func (p *plan) charge(ctx context.Context, cost int64) {
	left := int64(p.fuel.Get()) - cost
	p.fuel.Set(uint64(left))
	if left >= 0 {
		return
	}
	used := p.used()
	if used > p.limits.Fuel {
		panic(halt{over(ErrFuel, p.limits.Fuel, "units")})
	}
	if ctx.Err() != nil {
		panic(halt{context.Cause(ctx)})
	}
	p.granted = min(used+portion, p.limits.Fuel)
	p.fuel.Set(uint64(p.granted - used))
}
