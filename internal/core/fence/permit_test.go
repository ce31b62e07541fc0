package fence

import (
	"crypto/ed25519"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

var (
	private = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	trusted = []ed25519.PublicKey{private.Public().(ed25519.PublicKey)}
	sample  = Permit{
		Server: "bank", Action: "act_1", Attempt: 7, Key: "act_0", Mandates: []string{"man_1"},
		Request: Digest("POST", "/payments", []byte(`{"amount":40}`)), Issued: 100, NotBefore: 40, SendBy: 106,
	}
)

func TestAnotherLibraryReadsThePermit(t *testing.T) {
	signed, err := jose.ParseSignedCompact(sample.Sign(private), []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		t.Fatal(err)
	}
	// The digest is from: printf 'POST /payments\n{"amount":40}' | openssl dgst -sha256 -binary | basenc --base64url
	const want = `{"aud":"bank","action":"act_1","attempt":7,"key":"act_0","mandates":["man_1"],` +
		`"request":"lKyq4oc5hHGZnD_fMYufJaOKDxIqolZEmOdBr0sIqO8","iat":100,"nbf":40,"exp":106}`
	if claims, err := signed.Verify(trusted[0]); err != nil || string(claims) != want {
		t.Errorf("got %s, %v", claims, err)
	}
}

func TestTheDeepestChainFits(t *testing.T) {
	p := sample
	p.Server, p.Action, p.Key, p.Attempt = strings.Repeat("s", 64), strings.Repeat("a", 64), strings.Repeat("k", 64), math.MaxInt64
	p.Mandates = slices.Repeat([]string{string(mandate.NewID([8]byte{}))}, mandate.MaxDepth+1)
	if got, err := Open(p.Sign(private), trusted); err != nil || !reflect.DeepEqual(got, p) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzOpen also signs what it is given, so that it reaches the claims.
func FuzzOpen(f *testing.F) {
	good := sample.Sign(private)
	f.Add(good, []byte(`{"exp":1,"exp":2}`))
	f.Add(good+"\n", []byte(`{"aud":"bank","mandates":[""],"exp":1}`))
	f.Fuzz(func(t *testing.T, text string, claims []byte) {
		if _, err := Open(text, trusted); (err == nil) != (text == good) {
			t.Errorf("%q gives %v", text, err)
		}
		_, _ = ParseKey(text)
		signed := prefix + base64url.EncodeToString(claims)
		p, err := Open(signed+"."+base64url.EncodeToString(ed25519.Sign(private, []byte(signed))), trusted)
		if again := p.Sign(private); err == nil && len(again) <= MaxPermit {
			if q, err := Open(again, trusted); err != nil || q.Sign(private) != again {
				t.Errorf("%s gives %+v, and then %+v, %v", claims, p, q, err)
			}
		}
	})
}
