// Package issuermock is an identity provider for programs, on loopback: discovery,
// keys, and tokens by OAuth's client credentials.
package issuermock

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Secret is every client's.
const Secret = "client-secret"

// Claims are a token's.
type Claims = map[string]any

// Provider ends with its test.
type Provider struct {
	URL      string
	Requests atomic.Int64
	Down     atomic.Bool

	t   testing.TB
	mu  sync.Mutex
	key jose.JSONWebKey
}

// New starts a provider whose tokens, when a client asks for one, are for the audience.
func New(t testing.TB, audience func() string) *Provider {
	p := &Provider{t: t}
	p.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		p.Requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		var answer any
		switch id, secret, _ := in.BasicAuth(); {
		case p.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case in.URL.Path == "/.well-known/openid-configuration":
			answer = Claims{
				"issuer": p.URL, "jwks_uri": p.URL + "/keys", "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
				"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"client_secret_basic"},
			}
		case in.URL.Path == "/keys":
			answer = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{new(p.Key()).Public()}}
		case in.URL.Path == "/token" && secret == Secret:
			token := p.Token(Claims{"sub": id, "aud": audience(), "scope": in.PostFormValue("scope")})
			answer = Claims{"access_token": token, "token_type": "Bearer", "expires_in": 3600}
		default:
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Rotate replaces the provider's one key.
func (p *Provider) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p.check(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

// Key returns the private key.
func (p *Provider) Key() jose.JSONWebKey {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.key
}

// Token signs an access token that lasts an hour, unless the claims say otherwise.
// A nil value leaves a claim out.
func (p *Provider) Token(claims Claims) string { return p.Sign(p.Key(), "at+jwt", claims) }

// Sign is [Provider.Token] with any key and typ.
func (p *Provider) Sign(key jose.JSONWebKey, typ string, claims Claims) string {
	all := Claims{"iss": p.URL, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	p.check(err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, new(jose.SignerOptions).WithType(jose.ContentType(typ)))
	p.check(err)
	signed, err := signer.Sign(payload)
	p.check(err)
	token, err := signed.CompactSerialize()
	p.check(err)
	return token
}

func (p *Provider) check(err error) {
	if err != nil {
		p.t.Fatal(err)
	}
}
