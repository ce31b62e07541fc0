package workflow

import (
	"context"
	"errors"
	"fmt"

	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
)

func (a *Admitted) pass(ctx context.Context, gate *sandbox.Gate, module, certificate []byte) error {
	executor, err := gate.Admit(ctx, module, certificate)
	return a.hold(executor, certificate, err)
}

// hold takes what the gate returned.
func (a *Admitted) hold(executor *sandbox.Executor, certificate []byte, err error) error {
	if err != nil {
		return err
	}
	c := executor.Certificate()
	a.Code.Module, a.Certificate, a.Signer, a.Expires, a.Imports = c.Module, certificate, c.Signer.Name, c.Expires, c.Proof.Imports
	a.step = inSandbox(executor)
	return nil
}

func inSandbox(executor *sandbox.Executor) stepFunc {
	return func(ctx context.Context, input []byte) (step plan.Step, _ error) {
		result, err := executor.Plan(ctx, input)
		switch {
		case errors.Is(err, sandbox.ErrTrap) && len(result.Output) > 0:
			step = plan.Failed(fmt.Sprintf("%v. Its last output was: %s", err, result.Output))
		case errors.Is(err, sandbox.ErrTrap):
			step = plan.Failed(err.Error())
		case err != nil:
			return step, err
		default:
			asked := make([]plan.Asked, len(result.Directives))
			for i, d := range result.Directives {
				asked[i] = plan.Asked{Type: d.Type, Params: d.Params}
			}
			step = plan.NewStep(result.Status, result.Output, asked)
		}
		step.Fuel = result.Fuel
		return step, nil
	}
}
