package workflow

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
)

// Replay is how a run's steps compare with its module's plans today.
type Replay struct {
	Steps      int    // that came out the same
	Difference string // in the next, if there is one
}

// Replay plans each recorded step again from its input. It performs nothing.
func (e *Executors) Replay(ctx context.Context, id action.ID) (replay Replay, _ error) {
	s := e.config.Store
	run, err := s.Run(ctx, id)
	if err != nil {
		return replay, err
	}
	step, err := e.rehearse(ctx, *run.Began.Executor)
	if err != nil {
		return replay, err
	}
	history, err := s.History(ctx, id)
	if err != nil {
		return replay, err
	}
	for _, entry := range history {
		if entry.Kind != ledger.Step {
			continue
		}
		was, err := s.Payloads(ctx, entry)
		if err != nil {
			return replay, err
		}
		if len(was) < len(entry.Digests) {
			return replay, fmt.Errorf("step %d of %s cannot be replayed: its payloads were erased", *entry.Step, id)
		}
		now, err := step(ctx, was[ledger.Input])
		if err != nil {
			return replay, err
		}
		if replay.Difference = difference(now, was, entry.Fuel); replay.Difference != "" {
			break
		}
		replay.Steps++
	}
	return replay, nil
}

func difference(now plan.Step, was map[ledger.PayloadName][]byte, fuel int64) string {
	switch {
	case now.Problem != string(was[ledger.Note]):
		return fmt.Sprintf("its failure is %q, and was %q; the limits may have changed", now.Problem, was[ledger.Note])
	case !bytes.Equal(now.Directives, was[ledger.Directives]):
		return fmt.Sprintf("its directives are %.1000s, and were %.1000s", now.Directives, was[ledger.Directives])
	case !bytes.Equal(now.Output, was[ledger.Output]):
		return fmt.Sprintf("its output is %.1000s, and was %.1000s", now.Output, was[ledger.Output])
	case now.Fuel != fuel:
		return fmt.Sprintf("it takes %d units of fuel, and took %d", now.Fuel, fuel)
	}
	return ""
}

// rehearse admits a kept module without the certificate that it ran on. That may
// since have been revoked, which is just when a replay is wanted.
func (e *Executors) rehearse(ctx context.Context, code plan.Code) (stepFunc, error) {
	if code.Tier != plan.Certified {
		return nil, errors.New("only a run of tier 1 can be replayed: to start a native program again might repeat whatever else it does")
	}
	module, err := e.config.Store.Module(ctx, code.Module)
	if err != nil {
		return nil, err
	}
	if digest(module) != code.Module {
		return nil, errors.New("the state's copy of the module is not the one that the ledger names: restore the state from a backup")
	}
	executor, err := sandbox.Rehearse(ctx, e.config.sandbox(), module)
	return inSandbox(executor), err
}
