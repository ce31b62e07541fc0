package purity

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	now      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	key      = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))
	otherKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))
	signer   = Signer{Name: "release", Key: PublicKeyOf(key), Role: Certifier}
	terms    = Terms{Name: "payments", Issued: now, Expires: now.Add(time.Hour)}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func certify(t testing.TB, module []byte, terms Terms) []byte {
	t.Helper()
	sealed, err := Certify(module, terms, key)
	must(t, err)
	return sealed
}

func trusting(t testing.TB, signers ...Signer) Trust {
	t.Helper()
	trust, err := NewTrust(signers...)
	must(t, err)
	return trust
}

// The format is checked with nothing of this package, as another tool would.
func TestCertificateFormat(t *testing.T) {
	module := importing("pure_v1.directive_wait (i32,i32)->(i32)").Encode()
	var e struct {
		Payload     []byte
		PayloadType string
		Signatures  []struct{ Sig []byte }
	}
	must(t, json.Unmarshal(certify(t, module, terms), &e))
	want := `{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"payments","digest":{"sha256":"` + hash(module) + `"}}],` +
		`"predicateType":"https://github.com/proviso-gate/proviso/purity/v1",` +
		`"predicate":{"issued":"2030-01-01T00:00:00Z","expires":"2030-01-01T01:00:00Z","proof":{"profile":1,` +
		`"whitelist":{"version":1,"sha256":"7861d48efb178e4261b807e158c40efcab085d395cea395a25c90105b6db7dca"},` +
		`"imports":["pure_v1.directive_wait function (i32,i32)->(i32) directive"]}}}`
	if string(e.Payload) != want || e.PayloadType != "application/vnd.in-toto+json" {
		t.Errorf("got %s\nwant %s", e.Payload, want)
	}
	if !ed25519.Verify(signer.Key[:], fmt.Appendf(nil, "DSSEv1 28 application/vnd.in-toto+json %d %s", len(want), want), e.Signatures[0].Sig) {
		t.Error("the signature is not over DSSE's encoding")
	}
}

func TestLargestCertificate(t *testing.T) {
	long := terms
	long.Name = strings.Repeat("n", maxNameLength)
	size := len(certify(t, everything(), long))
	if t.Log(size, "bytes"); size > 2000 {
		t.Error("that is over 2 KB")
	}
}

func TestCertifyRefuses(t *testing.T) {
	for want, terms := range map[string]Terms{
		"cannot name":   {Name: "../a", Issued: now, Expires: now.Add(time.Hour)},
		"expire before": {Name: "a", Issued: now},
		"could run":     terms,
	} {
		if _, err := Certify(importing("env.f ()->()").Encode(), terms, key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEnvelopesAsOthersSaveThem(t *testing.T) {
	sealed, trust := certify(t, everything(), terms), trusting(t, signer)
	edit := func(change func(*envelope)) []byte {
		var e envelope
		must(t, json.Unmarshal(sealed, &e))
		change(&e)
		data, err := json.MarshalIndent(e, "", "\t")
		must(t, err)
		return data
	}
	urlSafe := func(text string) string { return base64.RawURLEncoding.EncodeToString(decodeBase64(text)) }
	for name, data := range map[string][]byte{
		"BOM and CRLF":  []byte("\ufeff" + strings.ReplaceAll(string(edit(func(*envelope) {})), "\n", "\r\n")),
		"unknown field": append([]byte(`{"note":1,`), sealed[1:]...),
		"URL-safe":      edit(func(e *envelope) { e.Payload, e.Signatures[0].Sig = urlSafe(e.Payload), urlSafe(e.Signatures[0].Sig) }),
		"no key id":     edit(func(e *envelope) { e.Signatures[0].KeyID = "" }),
		"two signers":   edit(func(e *envelope) { e.Signatures = slices.Insert(e.Signatures, 0, signature{"other", "AAAA"}) }),
	} {
		c, err := OpenCertificate(data, trust, now)
		if err != nil || c.Signer != signer || c.Name != "payments" || c.Covers(everything(), Whitelist{}) != nil {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
	for want, data := range map[string][]byte{
		"not a DSSE envelope": append([]byte(`{"payload":"",`), sealed[1:]...),
		"the limit is":        append(bytes.Repeat([]byte(" "), MaxEnvelopeSize), sealed...),
		"1 to 8 signatures":   edit(func(e *envelope) { e.Signatures = slices.Repeat(e.Signatures, 9) }),
		"not an in-toto":      edit(func(e *envelope) { e.Signatures = nil }),
	} {
		if _, err := OpenCertificate(data, trust, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneStatementIsNotAnother(t *testing.T) {
	s, _, err := Open[Claim](certify(t, everything(), terms), CertificateType, trusting(t, signer), Certifier, now)
	must(t, err)
	s.PredicateType += "/other"
	sealed, err := Seal(s, key)
	must(t, err)
	if _, err := OpenCertificate(sealed, trusting(t, signer), now); err == nil {
		t.Error("another type of statement passes as a certificate")
	}
}

func TestWhitelists(t *testing.T) {
	narrow, err := Whitelist{}.Without("wait", "llm_call")
	must(t, err)
	if got, ok := KnownWhitelist(narrow.Hash()); !ok || got != narrow || narrow.Hash() == (Whitelist{}).Hash() {
		t.Errorf("its hash gives %v, %t", got, ok)
	}
	if _, err := narrow.Without("input_len"); err == nil {
		t.Error("a data function passes as a type of directive")
	}
	c, err := OpenCertificate(certify(t, everything(), terms), trusting(t, signer), now)
	must(t, err)
	if narrow.Admits(c.Proof) == nil {
		t.Error("a proof is admitted with what is left out here")
	}
	c.Proof.Whitelist.SHA256 = narrow.Hash()
	if err := (Whitelist{}).Admits(c.Proof); !errors.Is(err, ErrProof) {
		t.Errorf("a proof that exceeds its own whitelist gives %v", err)
	}
}

func TestTrust(t *testing.T) {
	other := Signer{Name: "gateway", Key: PublicKeyOf(otherKey), Role: Environment}
	for want, s := range map[string]Signer{
		"needs a name":  {Name: "a", Role: Certifier},
		"has the role":  {Name: "a", Key: other.Key},
		"are named":     {Name: signer.Name, Key: other.Key, Role: Certifier},
		"the same key:": {Name: "a", Key: signer.Key, Role: Environment},
	} {
		if _, err := NewTrust(signer, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if trusting(t, signer, other).Digest() != trusting(t, other, signer).Digest() {
		t.Error("the digest depends on the order")
	}
	if got, err := ParsePublicKey(" " + signer.Key.String() + "\r\n"); err != nil || got != signer.Key {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", signer.Key.String()[8:], signer.Key.String() + "A", signer.Key.String()[:50]} {
		if _, err := ParsePublicKey(text); err == nil {
			t.Errorf("%q passes as a key", text)
		}
	}
}

func FuzzOpenCertificate(f *testing.F) {
	sealed, trust := certify(f, everything(), terms), trusting(f, signer)
	want, err := OpenCertificate(sealed, trust, now)
	must(f, err)
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := OpenCertificate(data, trust, now); err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%+v was never signed", got)
		}
	})
}
