package purity

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
)

func TestAttestation(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	keyOf := func(seed string) ed25519.PrivateKey { return ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, 32))) }
	certifier, host := keyOf("c"), keyOf("h")
	module := wasmtest.New().Import(ImportModule, "directive_wait", "(i32,i32)->(i32)").Func("plan", "()->(i32)", "i32.const 0").Encode()
	certify := func(key ed25519.PrivateKey) string {
		return string(valueOf(Certify(module, Terms{Name: "job", Issued: now, Expires: now.AddDate(1, 0, 0)}, key)))
	}
	trust := valueOf(ParseTrust("trust.yaml", fmt.Appendf(nil, "{version: 1, tier: 2, keys: {c: {role: certifier, key: %q}, h: {role: environment, key: %q}}}",
		PublicKeyOf(certifier), PublicKeyOf(host))))

	type claim = Attestation
	for want, edit := range map[string]func(*claim, *ed25519.PrivateKey){
		"":                    func(*claim, *ed25519.PrivateKey) {},
		"needs the role env":  func(_ *claim, key *ed25519.PrivateKey) { *key = certifier },
		"needs the role cert": func(a *claim, _ *ed25519.PrivateKey) { a.Executors[0].Certificate = certify(host) },
		"not trusted":         func(a *claim, _ *ed25519.PrivateKey) { a.Executors[0].Certificate = certify(keyOf("x")) },
		"out of date":         func(a *claim, _ *ed25519.PrivateKey) { a.Issued, a.Expires = now.Add(-time.Hour), now },
		"your nonce":          func(a *claim, _ *ed25519.PrivateKey) { a.Nonce = "" },
		"v1.9.0":              func(a *claim, _ *ed25519.PrivateKey) { a.Host.Runtime.Version = "v1.9.0" },
		"unknown here":        func(a *claim, _ *ed25519.PrivateKey) { a.Host.Whitelist = "00" },
		"host's own whitelist": func(a *claim, _ *ed25519.PrivateKey) {
			a.Host.Whitelist = valueOf(Whitelist{}.Without("wait")).Hash()
		},
		"another module":       func(a *claim, _ *ed25519.PrivateKey) { a.Executors[0].Module = "00" },
		"vetting/v1 is needed": func(a *claim, _ *ed25519.PrivateKey) { a.Executors[0].Tier = plan.Vetted },
		"tier 0":               func(a *claim, _ *ed25519.PrivateKey) { a.Executors[0].Tier = 0 },
		"tier 3": func(a *claim, _ *ed25519.PrivateKey) {
			a.Executors = append(a.Executors, Attested{Tier: plan.Unchecked})
		},
		"names no executor": func(a *claim, _ *ed25519.PrivateKey) { a.Executors = nil },
	} {
		certificate := certify(certifier)
		a, key := claim{
			Issued: now, Expires: now.Add(time.Hour), Nonce: "n",
			Host:      Host{Runtime: Runtime{Name: "wazero", Version: "v1.12.0"}, Whitelist: Whitelist{}.Hash()},
			Executors: []Attested{{Name: "job", Tier: plan.Certified, Module: SubjectOf([]byte(certificate)), Certificate: certificate}},
		}, host
		edit(&a, &key)
		sealed := valueOf(Attest(a, key))
		for _, saved := range [][]byte{sealed, valueOf(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(sealed))} {
			_, _, err := OpenAttestation(saved, trust, Challenge{Nonce: "n", Now: now})
			if !IsEnvelope(saved) || (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestAMistakenTrustFileTrustsNothing(t *testing.T) {
	const key = `key: "ed25519:UsSUD8iI6c1mxKkSuypj-BEZ3i2bEMcalfhEgZofyfQ"`
	for text, want := range map[string]string{
		`keys: {a: {role: certifier, KEY, revoke: true}}`:        `did you mean "revoked"`,
		`keys: {a: {role: certifier, KEY, revoked: yes}}`:        "true",
		`keys: {a: {role: certifier, KEY, revoked: }}`:           "true",
		`keys: {a: {role: certifier, KEY, expires: 01/02/2027}}`: "no date",
		`keys: {a: {role: certifier, key: secret}}`:              "not a public key",
		`keys: {a: {KEY}}`: "role",
		`keys: {a: {role: certifier, KEY}, b: {role: certifier, KEY}}`: "same key",
		`forbid: [http]`: "http_request",
		`tier: 4`:        "a tier is",
	} {
		_, err := ParseTrust("trust.yaml", []byte("version: 1\n"+strings.ReplaceAll(text, "KEY", key)))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "trust.yaml:2:") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func valueOf[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
