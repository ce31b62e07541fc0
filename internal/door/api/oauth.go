package api

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// maxForm is the limit of a form, which may carry another issuer's long token.
const maxForm = 64 << 10

// oauthRoutes speak as their RFCs say, with forms and OAuth's errors, and so are
// not in the OpenAPI document.
func (s *server) oauthRoutes() {
	s.mux.Handle("POST /v1/oauth/introspect", s.oauth(s.introspect))
	s.mux.Handle("POST /v1/oauth/revoke", s.oauth(s.revokeToken))
}

// oauthError is an error in the form of RFC 6749, section 5.2.
type oauthError struct {
	status      int
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *oauthError) Error() string { return e.Description }

func (s *server) oauth(handle func(*http.Request, mandate.Token) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, in *http.Request) {
		var answer any
		token, err := formToken(w, in)
		if err == nil {
			answer, err = handle(in, token)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			e, ours := errors.AsType[*oauthError](err)
			if !ours {
				s.Log.Error("cannot answer a request", "error", err)
				w.Header().Set("Retry-After", "1")
				e = &oauthError{http.StatusServiceUnavailable, "temporarily_unavailable", "the gateway cannot use its state, so nothing is confirmed: try again"}
			}
			if _, _, basic := in.BasicAuth(); e.status == http.StatusUnauthorized && basic {
				w.Header().Set("WWW-Authenticate", `Basic realm="proviso"`)
			} else if e.status == http.StatusUnauthorized {
				access.Challenge(w, access.Bearer(in))
			}
			w.WriteHeader(e.status)
			answer = e
		}
		_ = strictJSON.Marshal(w, answer) // the client has gone
	}
}

// formToken ignores every other parameter, and the query, where a token would be logged.
func formToken(w http.ResponseWriter, in *http.Request) (mandate.Token, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // a local call has no connection
	in.Body = http.MaxBytesReader(w, in.Body, maxForm)
	kind, _, _ := mime.ParseMediaType(in.Header.Get("Content-Type"))
	if kind != "application/x-www-form-urlencoded" || in.ParseForm() != nil || len(in.PostForm["token"]) != 1 || strings.TrimSpace(in.PostForm.Get("token")) == "" {
		return "", &oauthError{http.StatusBadRequest, "invalid_request", "send one token=TOKEN, in an application/x-www-form-urlencoded body of up to 64 KiB"}
	}
	// A line break from a file must not make a revocation miss, and still say 200.
	return mandate.Token(strings.TrimSpace(in.PostForm.Get("token"))), nil
}

// enforcer returns the name of the caller, whose token is a bearer's or a Basic password.
func (s *server) enforcer(in *http.Request) (string, error) {
	token, code := access.Bearer(in), "invalid_token"
	user, password, basic := in.BasicAuth()
	if basic || token == "" {
		token, code = mandate.Token(formDecoded(password)), "invalid_client"
	}
	o, err := s.Store.Operator(in.Context(), token)
	if err != nil && !errors.Is(err, store.ErrNoOperator) {
		return "", err
	}
	if !o.Role.Includes(mandate.Enforcer) || basic && user != o.Name && formDecoded(user) != o.Name {
		return "", &oauthError{http.StatusUnauthorized, code, "this needs an enforcer's token, as Bearer, or as Basic with its name; `proviso operator add NAME --role enforcer` makes one"}
	}
	return o.Name, nil
}

// formDecoded undoes the encoding that OAuth asks of a name and a password.
func formDecoded(text string) string {
	decoded, _ := url.QueryUnescape(text) // what fails is empty, and matches nothing
	return decoded
}

// introspection is the answer of RFC 7662. The zero value says only that a token is not active.
type introspection struct {
	Active    bool         `json:"active"`
	TokenType string       `json:"token_type,omitzero"`
	Subject   mandate.ID   `json:"sub,omitzero"`
	Scope     string       `json:"scope,omitzero"`
	Expires   int64        `json:"exp,omitzero"`
	ExpiresIn *int64       `json:"expires_in,omitzero"`
	Mandates  []mandate.ID `json:"mandates,omitzero"`
}

func (s *server) introspect(in *http.Request, token mandate.Token) (any, error) {
	holder, err := s.enforcer(in)
	if err != nil {
		return nil, err
	}
	m, err := s.Store.Holder(in.Context(), token)
	if errors.Is(err, mandate.ErrUnknown) {
		return introspection{}, nil
	}
	if err != nil {
		return nil, err
	}
	chain, expires, err := s.Store.Lease(m.ID, holder)
	if chain == nil {
		return introspection{}, err
	}
	left := max(0, min(expires.Sub(s.Now()), mandate.LeaseFor))
	answer := introspection{Active: true, TokenType: "Bearer", Subject: m.ID, Expires: expires.Unix(), ExpiresIn: new(int64(left.Seconds()))}
	scopes := make([]string, len(m.Tools))
	for i, glob := range m.Tools {
		scopes[i] = scopeOf(glob)
	}
	answer.Scope = strings.Join(scopes, " ")
	for _, link := range chain {
		answer.Mandates = append(answer.Mandates, link.ID)
	}
	return answer, nil
}

// scopeOf escapes what a scope cannot hold. With a space, an agent could delegate
// "bank/x admin" and so give itself the scope admin.
func scopeOf(glob tool.Glob) string {
	return strings.NewReplacer("%2F", "/", "%2A", "*").Replace(url.PathEscape(glob.String()))
}

// revokeToken is RFC 7009. Whoever has a token holds its mandate, and needs no other credential.
func (s *server) revokeToken(in *http.Request, token mandate.Token) (_ any, err error) {
	var by string
	if in.Header.Get("Authorization") != "" && access.Bearer(in) != token {
		if by, err = s.enforcer(in); err != nil {
			return nil, err
		}
	}
	switch m, err := s.Store.Holder(in.Context(), token); {
	case errors.Is(err, mandate.ErrUnknown) && (token.IsOperators() || strings.Count(string(token), ".") == 2):
		// It may well go on working, which 200 would hide.
		return nil, &oauthError{http.StatusBadRequest, "unsupported_token_type", "only a mandate's own token is revoked here: use `proviso mandate revoke` or `proviso operator remove`"}
	case errors.Is(err, mandate.ErrUnknown):
		return struct{}{}, nil
	case err != nil:
		return nil, err
	default:
		_, err = s.Store.Revoke(in.Context(), m.ID, cmp.Or(by, string(m.ID)), "")
		return struct{}{}, err
	}
}
