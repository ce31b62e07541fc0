package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/verify"
)

// challengeFlags are those of verify that are for an attestation.
type challengeFlags struct{ trust, nonce, module string }

func (f *challengeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.trust, "trust", "", "for an attestation: your trust `FILE` (default: the configuration's, or trust.yaml)")
	cmd.Flags().StringVar(&f.nonce, "nonce", "", "for an attestation: the `TEXT` that you asked to have in it")
	cmd.Flags().StringVar(&f.module, "module", "", "for an attestation: the `FILE` that the executor must be")
}

// attestationAt returns the file if it is, or is meant to be, an attestation.
func (f challengeFlags) attestationAt(path string) (envelope []byte, is bool, err error) {
	if info, _ := os.Stat(path); f == (challengeFlags{}) && (info == nil || !info.Mode().IsRegular()) {
		return nil, false, nil // a pipe can be read only once
	}
	envelope, err = gateway.ReadStart("attestation", path, purity.MaxEnvelopeSize+1)
	if f != (challengeFlags{}) {
		return envelope, true, err
	}
	return envelope, purity.IsEnvelope(envelope), nil
}

func (a *app) verifyAttestation(cmd *cobra.Command, envelope []byte, f challengeFlags) (err error) {
	if cmd.Flags().Changed("key") {
		return usageError(cmd, errors.New("an attestation is checked against a trust file, not a --key: give --trust FILE"))
	}
	if f.trust == "" {
		f.trust = "trust.yaml"
		if config, err := gateway.LoadConfig(a.configPath); err == nil {
			f.trust = config.Trust
		} else if cmd.Flags().Changed("config") {
			return err
		}
	}
	source, err := gateway.ReadFile("trust file", f.trust)
	if err != nil {
		return err
	}
	trust, err := purity.ParseTrust(f.trust, source)
	if err != nil {
		return err
	}
	c := purity.Challenge{Nonce: f.nonce, Now: time.Now()}
	if f.module != "" {
		if c.Module, err = gateway.ReadStart("module", f.module, purity.MaxProgramSize+1); err != nil {
			return err
		}
	}
	claim, signer, err := purity.OpenAttestation(envelope, trust, c)
	if err != nil {
		return a.invalid(cmd, fmt.Errorf("%w: %w", verify.ErrInvalid, err))
	}
	return a.show(cmd, struct {
		Valid  bool   `json:"valid"`
		Signer string `json:"signer"`
		purity.Attestation
	}{true, signer.Name, claim}, func(p *page) {
		p.line("The attestation is valid, and compatible with %s. It is the word of %s.", f.trust, signer.Name)
		p.line("")
		for _, e := range claim.Executors {
			p.row("Executor", fmt.Sprintf("%s, of tier %d%s", e.Name, e.Tier, tierNote(int(e.Tier))))
			p.row("", "SHA-256 "+e.Module)
		}
		p.row("Runtime", claim.Host.Runtime.Name+" "+claim.Host.Runtime.Version)
		if run := claim.Run; run != nil {
			p.row("Run", fmt.Sprintf("%s, %s after %s", run.ID, run.State, phrase.Count(run.Steps, "step", "steps")))
		}
		if p.row("Until", timestamp(claim.Expires)); f.nonce == "" {
			p.line("")
			p.line("No --nonce was given, so it may have been made earlier, or for somebody else.")
		}
	})
}
