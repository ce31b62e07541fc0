// Package login gets, keeps and refreshes the OAuth tokens of a remote server.
package login

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/driver/web"
)

const requestTimeout = 30 * time.Second

// Login is one server's. All processes on a state share it through its file,
// which is read for each request. It is safe for concurrent use.
type Login struct {
	Server, URL string
	State       string // the folder

	// A client that was registered beforehand. Without an ID, Proviso registers itself.
	ClientID, ClientSecret string
	Redirect               string   // on loopback; empty means any free port
	Scopes                 []string // empty means those that the server asks for

	// Hide, unless nil, gets the login's recent secrets before any is used.
	Hide func(secrets []string)

	mu      sync.Mutex
	hidden  []string
	refused string    // the token that last got a 401
	renewed time.Time // when this process last refreshed for that reason
}

// grant is the file's contents.
type grant struct {
	For      string `json:"for"` // a digest of the URL: no other address gets the token
	Resource string `json:"resource"`

	TokenURL     string           `json:"token_url"`
	RevokeURL    string           `json:"revoke_url,omitzero"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitzero"`
	Style        oauth2.AuthStyle `json:"auth_style"`

	Access  string    `json:"access_token,omitzero"` // empty once the login has ended
	Refresh string    `json:"refresh_token,omitzero"`
	Renew   time.Time `json:"renew,omitzero"` // a little before it expires
	Expires time.Time `json:"expires,omitzero"`
}

func (g *grant) take(token *oauth2.Token) {
	g.Access, g.Refresh, g.Expires, g.Renew = token.AccessToken, token.RefreshToken, token.Expiry, token.Expiry
	if !token.Expiry.IsZero() {
		g.Renew = token.Expiry.Add(-min(time.Minute, time.Until(token.Expiry)/2))
	}
}

func (l *Login) digest() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(l.URL))) }

func (l *Login) path() string { return filepath.Join(l.State, "logins", l.Server+".json") }

// read returns nil if there is no login.
func (l *Login) read() (*grant, error) {
	data, err := os.ReadFile(l.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("its login cannot be read: %w", err)
	}
	g := new(grant)
	if json.Unmarshal(data, g) != nil {
		g = new(grant) // which is for no URL, so the server will ask for a login
	}
	l.hide(g)
	return g, nil
}

func (l *Login) write(g *grant) error {
	l.hide(g)
	data, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return disk.Replace(l.path(), data, 0o600)
}

// hide remembers earlier tokens too, as a slow answer may still repeat one.
func (l *Login) hide(g *grant) {
	const remembered = 24
	l.mu.Lock()
	defer l.mu.Unlock()
	current := []string{g.Access, g.Refresh, g.ClientSecret}
	if l.Hide != nil && !slices.Equal(l.hidden[:min(len(l.hidden), len(current))], current) {
		l.hidden = slices.Concat(current, l.hidden[:min(len(l.hidden), remembered)])
		l.Hide(l.hidden)
	}
}

// lock keeps out other processes and goroutines. A refresh token that two of
// them used would look stolen, and the server would end the login.
func (l *Login) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(l.path()), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(l.path() + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("its login cannot be locked: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

var endpoints = web.NewClient(nil, requestTimeout)

// refusal words a failure of the token endpoint without its body, which may
// repeat the request.
func refusal(err error) error {
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the authorization server answered HTTP %d %.40q", e.Response.StatusCode, e.ErrorCode)
	}
	return err
}
