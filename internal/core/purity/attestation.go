package purity

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/semver"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/textfile"
)

// AttestationType is an attestation's predicate type, and so its format's version.
const AttestationType = "https://github.com/proviso-gate/proviso/attestation/v1"

const (
	// RuntimeName is the only runtime whose attestations are accepted.
	RuntimeName = "wazero"
	// leastRuntime is the version against which the profile was worked out.
	leastRuntime = "v1.12.0"
	maxNonce     = 256
)

// Attestation is a host's word of what it runs, and how. It is no evidence from
// hardware: a host that lies can sign one.
type Attestation struct {
	Issued    time.Time    `json:"issued"`
	Expires   time.Time    `json:"expires"`
	Nonce     string       `json:"nonce,omitzero"` // the verifier's
	Host      Host         `json:"host"`
	Executors []Attested   `json:"executors"` // the first is the one asked about; a run may have called others
	Run       *AttestedRun `json:"run,omitzero"`
}

// Host is where executors run.
type Host struct {
	Proviso   string           `json:"proviso"`
	Runtime   Runtime          `json:"runtime"`
	Profile   int              `json:"profile"`
	Whitelist string           `json:"whitelist"` // its hash
	Limits    map[string]int64 `json:"limits"`
}

// Runtime is what runs WebAssembly.
type Runtime struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Attested is one executor.
type Attested struct {
	Name        string    `json:"name"`
	Tier        plan.Tier `json:"tier"`
	Module      string    `json:"module"`
	Certificate string    `json:"certificate,omitzero"` // the whole file
}

// AttestedRun is a run that has ended.
type AttestedRun struct {
	ID         action.ID    `json:"id"`
	State      action.State `json:"state"`
	Steps      int          `json:"steps"`
	Entry      int64        `json:"entry"`      // at which it began
	Checkpoint string       `json:"checkpoint"` // of a ledger that holds all of it
}

// Attest signs a claim with an environment's key.
func Attest(a Attestation, key ed25519.PrivateKey) ([]byte, error) {
	a.Issued, a.Expires, a.Host.Profile = a.Issued.UTC().Truncate(time.Second), a.Expires.UTC().Truncate(time.Second), ProfileVersion
	switch {
	case len(a.Nonce) > maxNonce:
		return nil, fmt.Errorf("a nonce has at most %d bytes", maxNonce)
	case !a.Expires.After(a.Issued):
		return nil, errors.New("the attestation would expire before it is issued: choose a later expiry")
	}
	s := Statement[Attestation]{PredicateType: AttestationType, Predicate: a}
	for _, e := range a.Executors {
		s.Subject = append(s.Subject, Subject{e.Name, Digest{e.Module}})
	}
	sealed, err := Seal(s, key)
	if len(sealed) > MaxEnvelopeSize {
		return nil, fmt.Errorf("%d executors are too many for one attestation of %d KiB: attest the runs below this one", len(a.Executors), MaxEnvelopeSize>>10)
	}
	return sealed, err
}

// IsEnvelope reports whether the start of a file looks like a DSSE envelope's.
func IsEnvelope(start []byte) bool {
	start = textfile.Plain(start)
	return bytes.Contains(start, []byte(`"payloadType"`)) && bytes.Contains(start, []byte(`"signatures"`))
}

// Challenge is what a verifier asks of an attestation besides its trust.
type Challenge struct {
	Nonce  string // empty accepts any
	Module []byte // if given, the first executor must be this
	Now    time.Time
}

// OpenAttestation returns an attestation if it is compatible with the verifier's
// own keys, whitelist and tier.
func OpenAttestation(sealed []byte, trust Trust, c Challenge) (Attestation, Signer, error) {
	s, signer, err := Open[Attestation](sealed, AttestationType, trust, Environment, c.Now)
	if err == nil {
		err = s.Predicate.check(trust, c)
	}
	if err != nil {
		return Attestation{}, Signer{}, err
	}
	return s.Predicate, signer, nil
}

func (a *Attestation) check(trust Trust, c Challenge) error {
	theirs, known := KnownWhitelist(a.Host.Whitelist)
	switch runtime := a.Host.Runtime; {
	case !c.Now.Before(a.Expires) || c.Now.Add(clockSkew).Before(a.Issued):
		return fmt.Errorf("%w: it holds from %s to %s; ask for a new one", ErrExpired, stamp(a.Issued), stamp(a.Expires))
	case c.Nonce != "" && c.Nonce != a.Nonce:
		return errors.New("it was not made for your nonce: ask for one that is")
	case runtime.Name != RuntimeName || semver.Compare(runtime.Version, leastRuntime) < 0:
		return fmt.Errorf("its runtime is %.40q %.40q, and only %s from %s on is accepted", runtime.Name, runtime.Version, RuntimeName, leastRuntime)
	case a.Host.Profile != ProfileVersion || !known:
		return errors.New("its host's profile or whitelist is unknown here: upgrade Proviso")
	case len(a.Executors) == 0:
		return errors.New("it names no executor")
	}
	for _, e := range a.Executors {
		if err := e.check(trust, theirs, c); err != nil {
			return fmt.Errorf("its executor %.80q: %w", e.Name, err)
		}
		c.Module = nil
	}
	return nil
}

func (e Attested) check(trust Trust, theirs Whitelist, c Challenge) error {
	if !trust.Accepts(e.Tier) {
		return fmt.Errorf("it is of tier %d, which your trust file does not accept", e.Tier)
	}
	if c.Module != nil && hash(c.Module) != e.Module {
		return fmt.Errorf("it has the SHA-256 %.64q, and your file has %q", e.Module, hash(c.Module))
	}
	switch e.Tier {
	case plan.Certified:
		certificate, err := OpenCertificate([]byte(e.Certificate), trust, c.Now)
		switch {
		case err != nil:
			return err
		case certificate.Module != e.Module:
			return ErrOtherModule
		case theirs.Admits(certificate.Proof) != nil:
			return fmt.Errorf("%w under its host's own whitelist", ErrProof)
		case c.Module != nil:
			return certificate.Covers(c.Module, trust.Whitelist)
		}
		return trust.Whitelist.Admits(certificate.Proof)
	case plan.Vetted:
		vetting, err := OpenVetting([]byte(e.Certificate), trust, c.Now)
		if err == nil && vetting.Program != e.Module {
			return ErrOtherProgram
		}
		return err
	default:
		return nil
	}
}
