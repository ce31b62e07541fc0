package issuer_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/proviso-gate/proviso/internal/driver/issuer"
	"github.com/proviso-gate/proviso/internal/testenv/issuermock"
)

type clocked struct {
	*issuer.Issuer
	t     *testing.T
	ahead atomic.Int64
}

func open(t *testing.T, config issuer.Config) *clocked {
	c, start := &clocked{t: t}, time.Now()
	config.Log, config.Now = slog.New(slog.DiscardHandler), func() time.Time { return start.Add(time.Duration(c.ahead.Load())) }
	c.Issuer = issuer.New(config)
	return c
}

func (c *clocked) later(d time.Duration) { c.ahead.Add(int64(d)) }

// judge says valid, invalid or unavailable.
func (c *clocked) judge(token string) string {
	switch _, err := c.VerifySignature(c.t.Context(), token); {
	case err == nil:
		return "valid"
	case errors.Is(err, issuer.ErrUnavailable):
		return "unavailable"
	}
	return "invalid"
}

func (c *clocked) want(what, token, want string) {
	c.t.Helper()
	if got := c.judge(token); got != want {
		c.t.Errorf("%s is %s, want %s", what, got, want)
	}
}

func TestUnknownKeysCannotMakeUsFloodTheProvider(t *testing.T) {
	p := issuermock.New(t, nil)
	i, stranger, old := open(t, issuer.Config{URL: p.URL}), issuermock.New(t, nil).Token(nil), p.Token(nil)
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() { i.want("a stranger's token", stranger, "invalid") })
	}
	all.Wait()
	if n := p.Requests.Load(); n != 2 {
		t.Errorf("the provider got %d requests, want one for its document and one for its keys", n)
	}
	i.want("a token", old, "valid")
	p.Rotate()
	i.later(10 * time.Second)
	i.want("a new key's token", p.Token(nil), "valid")
	i.want("a withdrawn key's token", old, "invalid")
}

func TestKeysOutlastAnOutageButNotForEver(t *testing.T) {
	p := issuermock.New(t, nil)
	i, token := open(t, issuer.Config{URL: p.URL}), p.Token(nil)
	p.Down.Store(true)
	i.want("before any fetch, a token", token, "unavailable")
	p.Down.Store(false)
	i.later(time.Minute)
	i.want("after the outage, it", token, "valid")

	p.Down.Store(true)
	i.later(50 * time.Minute)
	i.want("in a short outage, it", token, "valid")
	i.later(11 * time.Minute)
	i.want("in a long one, it", token, "unavailable")
}

func TestAWithdrawnKeyIsDroppedWithoutANewOneBeingSeen(t *testing.T) {
	p := issuermock.New(t, nil)
	i, token := open(t, issuer.Config{URL: p.URL}), p.Token(nil)
	i.want("a token", token, "valid")
	p.Rotate()
	i.later(5 * time.Minute)
	for deadline := time.Now().Add(time.Minute); i.judge(token) != "invalid"; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the key still serves")
		}
	}
	token = p.Token(nil)
	p.Rotate()
	i.later(10 * time.Minute)
	i.want("after an idle spell, even the first token", token, "invalid")
}

func TestWhatAProviderPublishes(t *testing.T) {
	p := issuermock.New(t, nil)
	weakKey, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	good, weak := p.Key(), jose.JSONWebKey{Key: weakKey, Algorithm: "RS256"}
	shared := jose.JSONWebKey{Key: make([]byte, 32), Algorithm: "HS256"}
	text := func(key jose.JSONWebKey) string {
		data, _ := json.Marshal(key)
		return string(data)
	}
	public := text(good.Public())
	for name, c := range map[string]struct {
		keys, self, jwks string
		signer           jose.JSONWebKey
		want             string
	}{
		"beside a key of an unknown kind": {`{"kty":"new"},` + public, "", "", good, "valid"},
		"a key for encryption":            {strings.Replace(public, `"sig"`, `"enc"`, 1), "", "", good, "invalid"},
		"a key for another algorithm":     {strings.Replace(public, "ES256", "ES384", 1), "", "", good, "invalid"},
		"a short key":                     {text(weak.Public()), "", "", weak, "invalid"},
		"a shared secret":                 {text(shared), "", "", shared, "invalid"},
		"too many keys":                   {strings.Repeat(public+",", 100) + public, "", "", good, "unavailable"},
		"too many bytes":                  {public + strings.Repeat(" ", 1<<20), "", "", good, "unavailable"},
		"another issuer's name":           {public, p.URL, "", good, "unavailable"},
		"keys in the clear":               {public, "", p.URL + "/keys", good, "unavailable"},
		"a redirect":                      {"", "", "", good, "unavailable"},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
			switch self := "https://" + in.Host; {
			case in.URL.Path == "/.well-known/oauth-authorization-server/tenant":
				fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q}`, cmp.Or(c.self, self+"/tenant"), cmp.Or(c.jwks, self+"/keys"))
			case in.URL.Path != "/keys":
				http.NotFound(w, in)
			case c.keys == "":
				http.Redirect(w, in, p.URL+"/keys", http.StatusFound)
			default:
				fmt.Fprintf(w, `{"keys":[%s]}`, c.keys)
			}
		}))
		roots := x509.NewCertPool()
		roots.AddCert(server.Certificate())
		open(t, issuer.Config{URL: server.URL + "/tenant", Roots: roots}).want(name+": the token", p.Sign(c.signer, "JWT", nil), c.want)
		server.Close()
	}
}
