package purity

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/plan"
)

// PublicKey is an Ed25519 public key. As text it is "ed25519:" and its 32 bytes
// in unpadded URL-safe base64.
type PublicKey [ed25519.PublicKeySize]byte

const keyPrefix = "ed25519:"

// PublicKeyOf returns the public half of a key.
func PublicKeyOf(key ed25519.PrivateKey) PublicKey {
	return PublicKey(key.Public().(ed25519.PublicKey))
}

// ParsePublicKey reads the form that [PublicKey.String] gives.
func ParsePublicKey(text string) (PublicKey, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), keyPrefix)
	raw, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !ok || err != nil || len(raw) != ed25519.PublicKeySize {
		// The text is not repeated: it may be a private key, pasted by mistake.
		return PublicKey{}, fmt.Errorf("that is not a public key, which is %q and 43 more characters", keyPrefix)
	}
	return PublicKey(raw), nil
}

func (k PublicKey) String() string { return keyPrefix + base64.RawURLEncoding.EncodeToString(k[:]) }

// ID is what a signature names the key by: half of its SHA-256, in hex.
func (k PublicKey) ID() string {
	digest := sha256.Sum256(k[:])
	return hex.EncodeToString(digest[:16])
}

// Role is what a key may sign. A key has one, so that a running gateway, which
// holds its environment key, cannot certify.
type Role string

// The roles.
const (
	Certifier   Role = "certifier"   // signs certificates
	Environment Role = "environment" // signs attestations
)

// Signer is a key that is trusted, or once was.
type Signer struct {
	Name string
	Key  PublicKey
	Role Role
	// Expires and Revoked end the trust in all that the key ever signed, since
	// whoever holds a key can choose the date of a signature.
	Expires time.Time // zero means never
	Revoked bool
}

// Reasons to refuse a signature.
var (
	ErrUnknownSigner = errors.New("its signer is not trusted")
	ErrSignature     = errors.New("its signature does not hold")
	ErrRole          = errors.New("its signer has the wrong role")
	ErrRevoked       = errors.New("its signer's key is revoked")
	ErrExpired       = errors.New("it is out of date")
)

func (s Signer) check(role Role, now time.Time) error {
	switch {
	case s.Revoked:
		return fmt.Errorf("%w: have it signed by another key than %q", ErrRevoked, s.Name)
	case s.Role != role:
		return fmt.Errorf("%w: %q is trusted as %s, and this needs the role %s", ErrRole, s.Name, s.Role, role)
	case !s.Expires.IsZero() && !now.Before(s.Expires):
		return fmt.Errorf("%w: the key %q expired at %s; have it signed by a current key", ErrExpired, s.Name, stamp(s.Expires))
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Trust is what an organisation accepts: whose signatures, which imports and
// which tiers. The zero value trusts nobody.
type Trust struct {
	Whitelist Whitelist
	Weakest   plan.Tier // zero means only certified modules

	signers []Signer
	ids     []string
	digest  [sha256.Size]byte
}

// NewTrust checks that each signer has a name, a key and a role, and that no
// name or key comes twice.
func NewTrust(signers ...Signer) (Trust, error) {
	t := Trust{signers: slices.SortedFunc(slices.Values(signers), func(a, b Signer) int { return cmp.Compare(a.Name, b.Name) })}
	names, h := map[PublicKey]string{}, sha256.New()
	for i, s := range t.signers {
		switch {
		case s.Name == "" || s.Key == PublicKey{}:
			return Trust{}, errors.New("each trusted key needs a name and a public key")
		case s.Role != Certifier && s.Role != Environment:
			return Trust{}, fmt.Errorf("the key %q has the role %q: choose %s or %s", s.Name, s.Role, Certifier, Environment)
		case i > 0 && t.signers[i-1].Name == s.Name:
			return Trust{}, fmt.Errorf("two trusted keys are named %q: rename one", s.Name)
		case names[s.Key] != "":
			return Trust{}, fmt.Errorf("%q and %q are the same key: list it once, and use another key for another role", names[s.Key], s.Name)
		}
		names[s.Key], t.ids = s.Name, append(t.ids, s.Key.ID())
		fmt.Fprintf(h, "%q %s %s %s %t\n", s.Name, s.Key, s.Role, s.Expires.UTC().Format(time.RFC3339Nano), s.Revoked)
	}
	h.Sum(t.digest[:0])
	return t, nil
}

// Accepts reports whether executors of a tier may run.
func (t Trust) Accepts(tier plan.Tier) bool {
	return tier == plan.Certified || tier > plan.Certified && tier <= t.Weakest
}

// Digest differs between any two sets of signers that differ. What was checked under one
// digest says nothing of another.
func (t Trust) Digest() [sha256.Size]byte { return t.digest }
