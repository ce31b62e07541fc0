package purity

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/textfile"
)

const (
	statementType = "https://in-toto.io/Statement/v1"
	payloadType   = "application/vnd.in-toto+json"

	// MaxEnvelopeSize is the largest envelope that is read, in bytes.
	MaxEnvelopeSize = 64 << 10
	maxSignatures   = 8
)

// Statement is an in-toto Statement, version 1. Its PredicateType is signed,
// which keeps one sort of record from passing as another.
type Statement[P any] struct {
	Type          string    `json:"_type"` // Seal sets it
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     P         `json:"predicate"`
}

// Subject is what a statement is about.
type Subject struct {
	Name   string `json:"name,omitempty"`
	Digest Digest `json:"digest"`
}

// Digest identifies a subject.
type Digest struct {
	SHA256 string `json:"sha256"` // in hex
}

// An envelope is that of DSSE 1.0, which has readers ignore unknown fields.
type envelope struct {
	Payload     string      `json:"payload"`
	PayloadType string      `json:"payloadType"`
	Signatures  []signature `json:"signatures"`
}

type signature struct {
	KeyID string `json:"keyid"`
	Sig   string `json:"sig"`
}

// Seal signs a statement, and returns its DSSE envelope as one line of JSON.
func Seal[P any](s Statement[P], key ed25519.PrivateKey) ([]byte, error) {
	s.Type = statementType
	payload, err := json.Marshal(s, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	encode := base64.StdEncoding.EncodeToString
	sig := signature{PublicKeyOf(key).ID(), encode(ed25519.Sign(key, signedBytes(payloadType, payload)))}
	sealed, err := json.Marshal(envelope{encode(payload), payloadType, []signature{sig}})
	return append(sealed, '\n'), err
}

// Open returns the statement in an envelope, if it has the predicate type and
// is signed by a key that is now trusted in the role.
func Open[P any](sealed []byte, predicateType string, trust Trust, role Role, now time.Time) (Statement[P], Signer, error) {
	var s Statement[P]
	payload, signer, err := trust.open(sealed, role, now)
	if err != nil {
		return s, Signer{}, err
	}
	if err := json.Unmarshal(payload, &s); err != nil {
		return Statement[P]{}, Signer{}, fmt.Errorf("it is signed, but its statement cannot be read: %w", err)
	}
	if s.Type != statementType || s.PredicateType != predicateType {
		return Statement[P]{}, Signer{}, fmt.Errorf("it is signed, but as a %.100q of %.100q, where %s is needed", s.Type, s.PredicateType, predicateType)
	}
	return s, signer, nil
}

// SubjectOf returns the SHA-256 that an envelope claims to be about, unchecked.
func SubjectOf(sealed []byte) string {
	var e envelope
	var s Statement[struct{}]
	if json.Unmarshal(textfile.Plain(sealed), &e) != nil || json.Unmarshal(decodeBase64(e.Payload), &s) != nil || len(s.Subject) == 0 {
		return ""
	}
	return s.Subject[0].Digest.SHA256
}

func (t Trust) open(sealed []byte, role Role, now time.Time) ([]byte, Signer, error) {
	if len(sealed) > MaxEnvelopeSize {
		return nil, Signer{}, fmt.Errorf("it has %d bytes, and the limit is %d: check that it is the right file", len(sealed), MaxEnvelopeSize)
	}
	var e envelope
	if err := json.Unmarshal(textfile.Plain(sealed), &e); err != nil {
		return nil, Signer{}, fmt.Errorf("it is not a DSSE envelope (%w): check that it is the right file", err)
	}
	payload := decodeBase64(e.Payload)
	if len(payload) == 0 || e.PayloadType != payloadType || len(e.Signatures) == 0 || len(e.Signatures) > maxSignatures {
		return nil, Signer{}, fmt.Errorf("it is not an in-toto statement with 1 to %d signatures: check that it is the right file", maxSignatures)
	}
	message := signedBytes(e.PayloadType, payload)
	var refusal error
	for _, sig := range e.Signatures {
		// The key's id is an unsigned hint, which other tools spell otherwise.
		candidates := t.signers
		hint := slices.Index(t.ids, sig.KeyID)
		if hint >= 0 {
			candidates = candidates[hint : hint+1]
		}
		raw := decodeBase64(sig.Sig)
		if i := slices.IndexFunc(candidates, func(s Signer) bool { return ed25519.Verify(s.Key[:], message, raw) }); i >= 0 {
			if refusal = candidates[i].check(role, now); refusal == nil {
				return payload, candidates[i], nil
			}
		} else if hint >= 0 && refusal == nil {
			refusal = fmt.Errorf("%w: it was changed after %q signed it; get a fresh copy", ErrSignature, candidates[0].Name)
		}
	}
	if refusal == nil {
		refusal = fmt.Errorf("%w: if you trust the key with the id %.64q, add it with the role %s", ErrUnknownSigner, e.Signatures[0].KeyID, role)
	}
	return nil, Signer{}, refusal
}

// signedBytes is DSSE's pre-authentication encoding.
func signedBytes(payloadType string, payload []byte) []byte {
	return append(fmt.Appendf(nil, "DSSEv1 %d %s %d ", len(payloadType), payloadType, len(payload)), payload...)
}

// decodeBase64 reads either alphabet, as DSSE demands, and gives nil for neither.
func decodeBase64(text string) []byte {
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		if data, err := encoding.DecodeString(strings.TrimRight(text, "=")); err == nil {
			return data
		}
	}
	return nil
}
