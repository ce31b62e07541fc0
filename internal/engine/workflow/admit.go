package workflow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Admitted is an executor that may plan just now.
type Admitted struct {
	Spec
	Code        plan.Code
	Certificate []byte
	Signer      string
	Expires     time.Time
	Imports     []string // as its proof has them

	whitelist purity.Whitelist
	module    []byte // if it was read from its file
	step      stepFunc
}

// A stepFunc returns an error only where another try could fare better.
type stepFunc func(ctx context.Context, input []byte) (plan.Step, error)

// Admit takes an executor, as its files now are, through the checks of its tier.
func (e *Executors) Admit(ctx context.Context, name string) (*Admitted, error) {
	return e.admit(name, func(a *Admitted, gate *sandbox.Gate) (err error) {
		if a.module, err = e.config.Read("module", a.Module, purity.MaxModuleSize+1); err != nil {
			return err
		}
		certificate, err := e.certificate(a.Module)
		if err != nil {
			return err
		}
		return a.pass(ctx, gate, a.module, certificate)
	})
}

// resume admits the code that a run began with, though its file may have changed.
func (e *Executors) resume(ctx context.Context, run store.Run) (*Admitted, error) {
	began := *run.Began.Executor
	a, err := e.admit(run.Tool.Bare(), func(a *Admitted, gate *sandbox.Gate) error {
		certificate, err := e.certificateOf(ctx, a.Spec, run)
		if err != nil {
			return err
		}
		if known, err := gate.Again(certificate); known != nil || err != nil {
			return a.hold(known, certificate, err)
		}
		module, err := e.config.Store.Module(ctx, began.Module)
		if err != nil {
			return err
		}
		return a.pass(ctx, gate, module, certificate)
	})
	if err == nil && (a.Code.Tier != began.Tier || a.Code.Module != began.Module) {
		return nil, fmt.Errorf("the executor %s is no longer the program that this run began with: restore that, or stop the run's mandate", a.Name)
	}
	return a, err
}

// certificateOf prefers the certificate in the file, which may be a renewal, to the one recorded.
func (e *Executors) certificateOf(ctx context.Context, spec Spec, run store.Run) ([]byte, error) {
	if latest, err := e.certificate(spec.file()); err == nil && purity.SubjectOf(latest) == run.Began.Executor.Module {
		return latest, nil
	}
	return e.config.Store.Payload(ctx, run.Began.Index, ledger.Source)
}

func (s Spec) file() string {
	if s.Tier == plan.Certified {
		return s.Module
	}
	return s.Program.Command
}

func (e *Executors) certificate(file string) ([]byte, error) {
	return e.config.Read("certificate", file+purity.CertificateSuffix, purity.MaxEnvelopeSize+1)
}

func (e *Executors) admit(name string, certified func(*Admitted, *sandbox.Gate) error) (*Admitted, error) {
	spec, err := e.spec(name)
	if err != nil {
		return nil, err
	}
	gate, trust, err := e.trusted()
	a := &Admitted{Spec: spec, Code: plan.Code{Tier: spec.Tier}, whitelist: trust.Whitelist}
	switch {
	case err != nil:
	case spec.Tier == plan.Certified:
		err = certified(a, gate)
	case !trust.Accepts(spec.Tier):
		err = fmt.Errorf("it is a native program, which could act without the gateway; to accept that, write tier: %d in %s", spec.Tier, e.config.Trust)
	default:
		err = e.admitNative(a, trust, gate.Limits())
	}
	if err != nil {
		return nil, fmt.Errorf("the executor %s is not admitted: %w", name, err)
	}
	if a.Certificate != nil {
		a.Code.Certificate = digest(a.Certificate)
	}
	return a, nil
}

// trusted returns the gate, under the trust file as it now is.
func (e *Executors) trusted() (gate *sandbox.Gate, trust purity.Trust, err error) {
	// Locked, so that an older reading cannot replace a newer one.
	e.trusting.Lock()
	defer e.trusting.Unlock()
	source, err := e.config.Read("trust file", e.config.Trust, yamlfile.MaxSize+1)
	if err == nil {
		trust, err = purity.ParseTrust(e.config.Trust, source)
	}
	if err == nil {
		gate, err = e.gate()
	}
	if err == nil {
		gate.SetTrust(trust)
	}
	return gate, trust, err
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
