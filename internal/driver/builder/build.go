// Package builder makes executors of Go source, with the Go toolchain alone.
//
// It reads a package and its dependencies into memory, and compiles a copy of
// those bytes in a folder of its own. So the result depends on neither the
// source's place nor later changes to it. Package guest comes from this
// program, whatever go.mod says.
package builder

import (
	"context"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/gowasm"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
)

// SourceError is a fault in the executor's source, as opposed to a failure to
// run the toolchain.
type SourceError struct{ error }

func (e SourceError) Unwrap() error { return e.error }

// The initialisation has a plan's default limit on memory, and a quarter of its
// fuel, since it is interpreted. An empty executor takes a hundredth of that.
var initLimits = sandbox.Limits{Fuel: 500e6, Memory: 128 << 20, Output: 128 << 20}

// Build compiles the main package in dir to a pure module. The same source,
// version of Go and version of Proviso give the same bytes.
func Build(ctx context.Context, dir string) ([]byte, error) {
	source, err := read(ctx, dir, moduleTarget)
	if err != nil {
		return nil, err
	}
	compiled, err := source.compile(ctx)
	if err != nil {
		return nil, err
	}
	module, err := purify(ctx, compiled, initLimits)
	if err != nil && ctx.Err() == nil {
		err = SourceError{err}
	}
	return module, err
}

func purify(ctx context.Context, compiled []byte, limits sandbox.Limits) ([]byte, error) {
	m, err := wasm.Parse(compiled)
	if err != nil {
		return nil, fmt.Errorf("the compiler's output cannot be read: %w", err)
	}
	if err := gowasm.Stub(m); err != nil {
		return nil, err
	}
	probe, err := gowasm.Probe(m)
	if err != nil {
		return nil, err
	}
	state, err := initialise(ctx, probe, limits)
	if err != nil {
		return nil, err
	}
	if err := gowasm.Restore(m, state); err != nil {
		return nil, err
	}
	module := m.Encode()
	if report, _ := purity.Inspect(module, purity.Whitelist{}); !report.Pure {
		return nil, report.Err()
	}
	return module, nil
}

// initialise runs a probe, and returns the state that it leaves.
func initialise(ctx context.Context, probe []byte, limits sandbox.Limits) ([]byte, error) {
	// Compiling would take longer than interpreting code that runs once.
	executor, err := sandbox.Rehearse(ctx, sandbox.Config{Limits: limits, Interpret: true}, probe)
	if err != nil {
		return nil, err
	}
	result, err := executor.Plan(ctx, nil)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its initialisation (all that runs before guest.Run) failed: %w\n%.4096s", err, result.Output)
	case len(result.Directives) > 0:
		return nil, fmt.Errorf("its initialisation asks for a %s directive: ask in a plan instead", result.Directives[0].Type)
	}
	return result.Output, nil
}
