package sandbox

import (
	"context"
	"crypto/ed25519"
	"time"

	"github.com/proviso-gate/proviso/internal/core/purity"
)

// Rehearse admits a module that nobody has approved, for work whose directives are
// never performed. It gets a gate of its own, and a certificate that no other would
// accept. So it is proved pure and bounded like any other; the trust in config is not read.
func Rehearse(ctx context.Context, config Config, module []byte) (*Executor, error) {
	const name = "rehearsal"
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	if config.Trust, err = purity.NewTrust(purity.Signer{Name: name, Key: purity.PublicKeyOf(key), Role: purity.Certifier}); err != nil {
		return nil, err
	}
	gate, err := NewGate(config)
	if err != nil {
		return nil, err
	}
	now := gate.config.Now()
	certificate, err := purity.Certify(module, purity.Terms{Name: name, Issued: now, Expires: now.Add(24 * time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	return gate.Admit(ctx, module, certificate)
}
