// Package fence is the format of the signed permit that goes with each request
// to a fenced server: a JWT with one header and one algorithm.
package fence

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// The headers of a request, and of an answer that refuses it.
const (
	PermitHeader  = "Proviso-Permit"
	RefusalHeader = "Proviso-Refusal"
)

// The values of [RefusalHeader]. Each but the last says that no copy of the
// request has been accepted.
const (
	Invalid  = "invalid"
	Early    = "early"
	Late     = "late"
	Revoked  = "revoked"
	Replayed = "replayed"
)

// MaxPermit is the most bytes in a permit. The deepest chain needs far fewer.
const MaxPermit = 4096

// Permit lets a server accept one request. Its times are seconds since 1970.
type Permit struct {
	Server    string   `json:"aud"`
	Action    string   `json:"action"`
	Attempt   int64    `json:"attempt"` // the ledger entry that allowed this request
	Key       string   `json:"key"`
	Mandates  []string `json:"mandates"` // up to the root; none for the gateway's own look-up
	Request   string   `json:"request"`  // its [Digest]
	Issued    int64    `json:"iat"`
	NotBefore int64    `json:"nbf"`
	SendBy    int64    `json:"exp"`
}

var (
	base64url = base64.RawURLEncoding.Strict()
	prefix    = base64url.EncodeToString([]byte(`{"alg":"EdDSA","typ":"proviso-permit+jwt"}`)) + "."
)

// Digest binds a request. It keeps a long target, or one with a secret, out of the permit.
func Digest(method, target string, body []byte) string {
	h := sha256.New()
	fmt.Fprintf(h, "%s %s\n", method, target)
	h.Write(body)
	return base64url.EncodeToString(h.Sum(nil))
}

// Sign returns the value of [PermitHeader].
func (p Permit) Sign(key ed25519.PrivateKey) string {
	claims, _ := json.Marshal(p) // names and IDs are valid UTF-8
	signed := prefix + base64url.EncodeToString(claims)
	return signed + "." + base64url.EncodeToString(ed25519.Sign(key, []byte(signed)))
}

// Open returns the permit that one of the keys signed. It reads no claim before that is known.
func Open(text string, keys []ed25519.PublicKey) (Permit, error) {
	rest, ok := strings.CutPrefix(text, prefix)
	if !ok || len(text) > MaxPermit || strings.ContainsAny(text, "\r\n") { // which base64 would skip
		return Permit{}, errMalformed
	}
	claims, encoded, _ := strings.Cut(rest, ".")
	signature, err := base64url.DecodeString(encoded)
	signed := []byte(prefix + claims)
	if err != nil || !slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, signed, signature) }) {
		return Permit{}, errors.New("no key that this server trusts signed it")
	}
	var p Permit
	if data, err := base64url.DecodeString(claims); err != nil || json.Unmarshal(data, &p) != nil {
		return Permit{}, errMalformed
	}
	return p, nil
}

var errMalformed = errors.New("it is not in the form of a permit")

// ParseKey reads an Ed25519 SubjectPublicKeyInfo in base64.
func ParseKey(text string) (ed25519.PublicKey, error) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "MCowBQYDK2VwAyEA") // the 12 bytes that name the algorithm
	key, err := base64.StdEncoding.DecodeString(rest)
	if !ok || err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("that is not a fence's public key: `proviso key show fence` prints it")
	}
	return key, nil
}
