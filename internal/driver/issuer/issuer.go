// Package issuer checks signatures against an identity provider's published keys.
//
// Anyone can send a token that names an unknown key, so the provider is asked only
// so often, whatever arrives. Nothing in a token says where keys come from.
package issuer

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	pause    = 10 * time.Second // from one fetch's end to the next one's start
	freshFor = 5 * time.Minute  // then keys are fetched again, while they still serve
	staleAt  = 10 * time.Minute // then they serve only if a fetch has failed
	keptFor  = time.Hour        // then not at all: the provider may have withdrawn one
)

// MaxToken is the limit of a token, in bytes.
const MaxToken = 32 << 10

// Algorithms are those that a signature may use. None has a shared secret.
var Algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// ErrUnavailable means that a token could not be judged. The log has the cause.
var ErrUnavailable = errors.New("the gateway cannot get the identity provider's keys")

// Config says where a provider is.
type Config struct {
	URL     string         // as its tokens have it in iss; see [CheckURL]
	Keys    string         // the URL of its JWKS; empty means by discovery
	Signals bool           // it is a transmitter, which may publish other keys for its events
	Roots   *x509.CertPool // for its TLS; nil means the system's
	Log     *slog.Logger
	Now     func() time.Time
}

// Issuer is safe for concurrent use.
type Issuer struct {
	config Config
	client *http.Client

	mu       sync.Mutex
	known    published
	tried    time.Time     // when the last fetch ended
	failed   bool          // that fetch did
	fetching chan struct{} // closes when the one under way ends
}

// published is what one fetch found.
type published struct {
	Metadata
	keys []jose.JSONWebKey
	at   time.Time
}

// New sends nothing, so a provider that is down holds nothing else up.
func New(config Config) *Issuer { return &Issuer{config: config, client: newClient(config.Roots)} }

// URL returns the issuer's name.
func (i *Issuer) URL() string { return i.config.URL }

// Client is for other requests to the provider. It limits time and size, and follows no redirect.
func (i *Issuer) Client() *http.Client { return i.client }

// Metadata returns the provider's endpoints, or [ErrUnavailable].
func (i *Issuer) Metadata(ctx context.Context) (Metadata, error) {
	p, err := i.current(ctx, false)
	return p.Metadata, err
}

// Parse reads a token in the compact form, and verifies nothing.
func Parse(token string) (*jose.JSONWebSignature, error) {
	if len(token) > MaxToken {
		return nil, fmt.Errorf("it is past the limit of %d KiB", MaxToken>>10)
	}
	signed, err := jose.ParseSignedCompact(token, Algorithms)
	if err != nil { // which may quote the token
		return nil, errors.New("it is not a JWT that is signed with RSA, ECDSA or Ed25519")
	}
	return signed, nil
}

// Verify returns the payload if one of the provider's keys signed it. The claims,
// iss among them, are the caller's to check.
func (i *Issuer) Verify(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	header := signed.Signatures[0].Header
	for _, again := range []bool{false, true} { // the provider may have a new key
		p, err := i.current(ctx, again)
		if err != nil {
			return nil, err
		}
		for _, key := range p.keys {
			if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
				continue
			}
			if payload, err := signed.Verify(key); err == nil {
				return payload, nil
			}
		}
	}
	return nil, errors.New("no key of its issuer signed it")
}

// VerifySignature is [Parse] and [Issuer.Verify], as go-oidc calls them.
func (i *Issuer) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	signed, err := Parse(token)
	if err != nil {
		return nil, err
	}
	return i.Verify(ctx, signed)
}

// current waits for a fetch only if what is known will not do.
func (i *Issuer) current(ctx context.Context, again bool) (published, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now := i.config.Now()
	age := now.Sub(i.known.at)
	if (again || age >= freshFor) && i.fetching == nil && now.Sub(i.tried) >= pause {
		i.fetching = make(chan struct{})
		go i.refresh(context.WithoutCancel(ctx)) // which others may come to wait for
	}
	if !again && (age < staleAt || age < keptFor && i.failed) {
		return i.known, nil
	}
	if done := i.fetching; done != nil {
		i.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		i.mu.Lock()
	}
	if again && i.failed || i.config.Now().Sub(i.known.at) >= keptFor {
		return published{}, ErrUnavailable
	}
	return i.known, nil
}

func (i *Issuer) refresh(ctx context.Context) {
	found, err := i.fetch(ctx)
	if err != nil {
		i.config.Log.Error("cannot get an identity provider's keys", "issuer", i.config.URL, "error", err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.tried, i.failed = i.config.Now(), err != nil; err == nil {
		found.at = i.tried
		i.known = found
	}
	close(i.fetching)
	i.fetching = nil
}
