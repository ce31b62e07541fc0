package issuer

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/place"
	"github.com/proviso-gate/proviso/internal/driver/web"
)

// The limits of what a provider sends.
const (
	patience  = 10 * time.Second
	maxAnswer = 1 << 20 // bytes
	maxKeys   = 100
	leastRSA  = 2048 // bits
)

// Metadata is from a provider's discovery document. It is empty if Config.Keys is set.
type Metadata struct {
	Issuer    string `json:"issuer"`
	Keys      string `json:"jwks_uri"`
	Authorize string `json:"authorization_endpoint"`
	Token     string `json:"token_endpoint"`

	Scopes      []string `json:"scopes_supported"`
	NamesItself bool     `json:"authorization_response_iss_parameter_supported"` // RFC 9207
}

// CheckURL refuses an address from which keys could be changed on their way.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Fragment != "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("write a whole URL with no password, as in https://login.example.com")
	}
	if u.Scheme == "http" && !place.IsLoopback(u.Hostname()) {
		return errors.New("beyond this machine, an identity provider needs https")
	}
	return nil
}

func newClient(roots *x509.CertPool) *http.Client {
	return web.NewClient(bounded{&http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots},
		DisableKeepAlives: true, // requests are rare
	}}, patience)
}

type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(out *http.Request) (*http.Response, error) {
	in, err := b.next.RoundTrip(out)
	if err == nil {
		in.Body = http.MaxBytesReader(nil, in.Body, maxAnswer)
	}
	return in, err
}

// Probe asks the provider now, and says why it could vouch for nobody.
func (i *Issuer) Probe(ctx context.Context) error {
	p, err := i.fetch(ctx)
	if err == nil && p.keys == nil {
		return fmt.Errorf("it publishes no signing key that is ECDSA, Ed25519, or RSA of at least %d bits", leastRSA)
	}
	return err
}

func (i *Issuer) fetch(ctx context.Context) (p published, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	address := i.config.Keys
	if address == "" {
		if p.Metadata, err = i.discover(ctx); err != nil {
			return p, err
		}
		address = p.Keys
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := i.get(ctx, address, &set); err != nil {
		return p, err
	}
	if set.Keys == nil || len(set.Keys) > maxKeys {
		return p, fmt.Errorf("%s is not a set of at most %d keys", address, maxKeys)
	}
	for _, text := range set.Keys { // a set may have kinds of key that are not for us
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && fit(key) {
			p.keys = append(p.keys, key)
		}
	}
	return p, nil
}

func fit(key jose.JSONWebKey) bool {
	if public, ok := key.Key.(*rsa.PublicKey); ok && public.N.BitLen() < leastRSA {
		return false
	}
	return key.IsPublic() && (key.Use == "" || key.Use == "sig")
}

// discover tries OpenID's document, then that of RFC 8414. A transmitter's own goes first.
func (i *Issuer) discover(ctx context.Context) (m Metadata, err error) {
	base, err := url.Parse(strings.TrimSuffix(i.config.URL, "/"))
	if err != nil {
		return m, err
	}
	wellKnown := func(name string) string {
		return base.Scheme + "://" + base.Host + "/.well-known/" + name + base.EscapedPath()
	}
	documents := []string{base.String() + "/.well-known/openid-configuration", wellKnown("oauth-authorization-server")}
	if i.config.Signals {
		documents = slices.Insert(documents, 0, wellKnown("ssf-configuration"))
	}
	var first error
	for _, address := range documents {
		m = Metadata{}
		if err = i.get(ctx, address, &m); err == nil {
			break
		}
		first = cmp.Or(first, err)
	}
	if err != nil {
		return m, first
	}
	if m.Issuer != i.config.URL {
		return m, fmt.Errorf("it calls itself %.200q; write the issuer exactly so", m.Issuer)
	}
	for _, address := range []string{m.Keys, m.Authorize, m.Token} {
		if address != "" && (CheckURL(address) != nil || base.Scheme == "https" && !strings.HasPrefix(address, "https:")) {
			return m, fmt.Errorf("it has the endpoint %.200q, which does not use https", address)
		}
	}
	if m.Keys == "" {
		return m, errors.New("its discovery document has no jwks_uri")
	}
	return m, nil
}

func (i *Issuer) get(ctx context.Context, address string, into any) error {
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	in, err := i.client.Do(out)
	if err != nil {
		return err
	}
	defer in.Body.Close()
	if in.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers with status %d", address, in.StatusCode)
	}
	if err := json.UnmarshalRead(in.Body, into); err != nil {
		return fmt.Errorf("%s does not answer with JSON of at most %d MiB: %w", address, maxAnswer>>20, err)
	}
	return nil
}
