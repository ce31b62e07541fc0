package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// Executor is a module that passed the gate. It is safe for concurrent use.
type Executor struct {
	gate    *Gate
	sealed  []byte // the certificate's file
	opened  atomic.Pointer[opened]
	program *program
}

// opened is a certificate as it was read under one set of keys.
type opened struct {
	trust       [sha256.Size]byte
	whitelist   purity.Whitelist
	certificate purity.Certificate
}

// Result is what a plan gave.
type Result struct {
	Status     int32  // zero is success
	Output     []byte // the result, or else what went wrong
	Directives []Directive
	Fuel       int64
}

// Directive is an effect that an executor asks for.
type Directive struct {
	Type   string // such as mcp_call
	Params []byte // as the executor wrote them: not yet known to be JSON
}

// Certificate returns what the executor was admitted on.
func (e *Executor) Certificate() purity.Certificate {
	c := e.opened.Load().certificate
	c.Proof.Imports = slices.Clone(c.Proof.Imports)
	return c
}

// check reports whether the certificate holds now, under the gate's present trust.
func (e *Executor) check() error {
	trust, now := e.gate.trust.Load(), e.gate.config.Now()
	if v := e.opened.Load(); v != nil && v.trust == trust.Digest() && v.whitelist == trust.Whitelist {
		return v.certificate.Current(now)
	}
	certificate, err := purity.OpenCertificate(e.sealed, *trust, now)
	if err == nil {
		err = trust.Whitelist.Admits(certificate.Proof)
	}
	if err == nil {
		e.opened.Store(&opened{trust.Digest(), trust.Whitelist, certificate})
	}
	return err
}

// Plan runs the executor once. The input must not change meanwhile.
//
// There are directives only if the error is nil and the status is zero. After
// an [ErrTrap] the result still has the fuel used and any output. Other errors
// are a certificate that no longer holds, or the end of ctx, which a running
// plan notices within milliseconds.
func (e *Executor) Plan(ctx context.Context, input []byte) (Result, error) {
	g := e.gate
	if limit := g.config.Limits.Input; int64(len(input)) > limit {
		return Result{}, over(ErrInput, limit, "bytes")
	}
	select {
	case g.plans <- struct{}{}:
		defer func() { <-g.plans }()
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
	// Only now, since the wait may have outlasted the certificate.
	if err := e.check(); err != nil {
		return Result{}, err
	}
	mem := g.memories.Get().(*memory)
	p := &plan{limits: &g.config.Limits, input: input}
	err := p.run(experimental.WithMemoryAllocator(context.WithValue(ctx, planKey{}, p), mem), e.program)
	mem.wipe()
	g.memories.Put(mem)
	if err != nil || p.result.Status != 0 {
		p.result.Directives = nil
	}
	return p.result, err
}

// An instance has no name, so that many can run. Nothing reads its source of
// randomness, but the default one takes 10 µs to seed.
var instanceConfig = wazero.NewModuleConfig().WithName("").WithStartFunctions().WithRandSource(strings.NewReader(""))

func (p *plan) run(ctx context.Context, program *program) error {
	instance, err := program.runtime.InstantiateModule(ctx, program.compiled, instanceConfig)
	if err != nil {
		return p.explain(err)
	}
	defer func() {
		p.result.Fuel = min(p.used(), p.limits.Fuel)
		_ = instance.Close(ctx) // it has no files
	}()
	p.memory, p.fuel = instance.Memory(), instance.ExportedGlobal(wasm.Fuel).(api.MutableGlobal)
	depth := instance.ExportedGlobal(wasm.Depth).(api.MutableGlobal)
	var stack [1]uint64
	for _, name := range program.entries {
		depth.Set(uint64(p.limits.Depth))
		if err := instance.ExportedFunction(name).CallWithStack(ctx, stack[:]); err != nil {
			return p.explain(err)
		}
	}
	if p.used() > p.limits.Fuel { // in the last run of code, which no test follows
		return over(ErrFuel, p.limits.Fuel, "units")
	}
	p.result.Status = int32(stack[0])
	return nil
}

// explain leaves out wazero's stack trace, which differs between engines.
func (p *plan) explain(err error) error {
	if h, ok := errors.AsType[halt](err); ok {
		return h.error
	}
	cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "wasm error: "), "\n")
	switch cause {
	case "stack overflow":
		return over(ErrDepth, p.limits.Depth, "frames")
	case "unreachable":
		cause = "it panicked or aborted"
	}
	return fmt.Errorf("%w: %s; this is a fault in the executor", ErrTrap, cause)
}
