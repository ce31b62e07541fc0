package workflow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/driver/ask"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
)

// stepTime bounds a step of a native program, which has no fuel.
const stepTime = time.Minute

func (e *Executors) admitNative(a *Admitted, trust purity.Trust, limits sandbox.Limits) error {
	path, err := exec.LookPath(a.Program.Command)
	if err != nil {
		return err
	}
	binary, err := e.config.Read("program", path, purity.MaxProgramSize+1)
	if err != nil {
		return err
	}
	if len(binary) > purity.MaxProgramSize {
		return fmt.Errorf("%s is past the limit of %d MiB", path, purity.MaxProgramSize>>20)
	}
	a.Code.Module = digest(binary)
	p := a.Program
	if a.Tier == plan.Vetted {
		if a.Certificate, err = e.certificate(path); err != nil {
			return err
		}
		vetting, err := purity.OpenVetting(a.Certificate, trust, e.config.Now())
		if err != nil {
			return err
		}
		if err := vetting.Covers(binary); err != nil {
			return err
		}
		a.Signer, a.Expires = vetting.Signer.Name, vetting.Expires
		if p.Command, err = e.privateCopy(a.Code.Module+filepath.Ext(path), binary); err != nil {
			return err
		}
	}
	a.step = asProcess(p, limits)
	return nil
}

// privateCopy makes sure that the bytes which were checked are those that run.
func (e *Executors) privateCopy(name string, binary []byte) (string, error) {
	path := filepath.Join(e.config.Dir, "programs", name)
	if kept, _ := os.ReadFile(path); bytes.Equal(kept, binary) {
		return path, nil
	}
	return path, disk.Replace(path, binary, 0o700)
}

func asProcess(p ask.Program, limits sandbox.Limits) stepFunc {
	return func(ctx context.Context, input []byte) (plan.Step, error) {
		if int64(len(input)) > limits.Input {
			return plan.Failed(fmt.Sprintf("its input is past the limit of %d bytes: do less in one plan, or raise the limit", limits.Input)), nil
		}
		timed, cancel := context.WithTimeout(ctx, stepTime)
		defer cancel()
		printed, said, err := p.Ask(timed, input, int(limits.Output+limits.DirectiveBytes))
		switch {
		case ctx.Err() != nil:
			return plan.Step{}, context.Cause(ctx)
		case errors.Is(err, ask.ErrNotStarted):
			return plan.Step{}, err
		case err != nil && timed.Err() != nil:
			return plan.Failed(fmt.Sprintf("it did not end within %v", stepTime)), nil
		case err != nil:
			return plan.Failed(fmt.Sprintf("%v. It said: %s", err, bytes.TrimSpace(said))), nil
		}
		return plan.ReadPrinted(printed, limits.Directives), nil
	}
}
