package signal

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// RefusalError is the answer of RFC 8935 to a token that is not taken.
type RefusalError struct {
	Code        string `json:"err"`
	Description string `json:"description"`
}

func (r *RefusalError) Error() string { return r.Description }

// The codes of a refusal.
const (
	InvalidRequest  = "invalid_request"
	InvalidKey      = "invalid_key"
	InvalidIssuer   = "invalid_issuer"
	InvalidAudience = "invalid_audience"
	AccessDenied    = "access_denied"
)

// Stream is what a transmitter's tokens must say.
type Stream struct {
	Issuer, Audience string
	// SubjectsOf is the issuer whose subjects it may revoke.
	SubjectsOf string
}

// Revocation is a session-revoked event.
type Revocation struct {
	Issuer, ID string
	At         time.Time // by the transmitter's clock
	Subjects   []mandate.Subject
	Reason     string
}

type claims struct {
	Issuer   string                    `json:"iss"`
	Audience any                       `json:"aud"`
	ID       string                    `json:"jti"`
	IssuedAt float64                   `json:"iat"`
	Sub      jsontext.Value            `json:"sub"`
	Expires  jsontext.Value            `json:"exp"`
	Subject  *subject                  `json:"sub_id"`
	Events   map[string]jsontext.Value `json:"events"`
}

type subject struct {
	Format      string     `json:"format"`
	Issuer      string     `json:"iss"`
	Sub         string     `json:"sub"`
	User        *subject   `json:"user"`
	Application *subject   `json:"application"`
	Aliases     []*subject `json:"identifiers"`
}

// Issuer returns whom a token claims to be from, so that its keys can be found.
func Issuer(payload []byte) string {
	var c struct {
		Issuer string `json:"iss"`
	}
	_ = json.Unmarshal(payload, &c) // then it is from nobody
	return c.Issuer
}

// Read checks the claims of a token whose signature is good. For an event of any
// other type it returns nil. An error is a [*RefusalError].
func (s Stream) Read(payload []byte) (*Revocation, error) {
	var c claims
	err := json.Unmarshal(payload, &c)
	audiences, _ := c.Audience.([]any)
	switch {
	case err != nil:
		return nil, &RefusalError{InvalidRequest, "its claims cannot be read: one is repeated, or has the wrong type"}
	case c.Issuer != s.Issuer:
		return nil, &RefusalError{InvalidIssuer, "it is from another issuer"}
	case c.Audience != s.Audience && !slices.Contains(audiences, any(s.Audience)):
		return nil, &RefusalError{InvalidAudience, "its aud must be " + s.Audience}
	case c.Sub != nil || c.Expires != nil: // which keeps an access token or an ID token from passing for one
		return nil, &RefusalError{InvalidRequest, "a security event token has neither sub nor exp"}
	case c.ID == "" || c.IssuedAt <= 0 || len(c.Events) == 0:
		return nil, &RefusalError{InvalidRequest, "a security event token needs jti, iat and events"}
	case c.Events[sessionRevoked] == nil:
		return nil, nil
	}
	return s.revocation(c)
}

func (s Stream) revocation(c claims) (*Revocation, error) {
	var event struct {
		At      float64  `json:"event_timestamp"`
		Subject *subject `json:"subject"` // as before version 1.0
		Reason  any      `json:"reason_admin"`
	}
	if json.Unmarshal(c.Events[sessionRevoked], &event) != nil || event.At < 0 {
		return nil, &RefusalError{InvalidRequest, "its event cannot be read: event_timestamp is in seconds since 1970"}
	}
	r := &Revocation{Issuer: c.Issuer, ID: c.ID, At: date(c.IssuedAt)}
	if event.At > 0 && date(event.At).Before(r.At) {
		r.At = date(event.At)
	}
	if texts, ok := event.Reason.(map[string]any); ok {
		r.Reason, _ = texts["en"].(string)
	}
	named := cmp.Or(c.Subject, event.Subject).named()
	if len(named) == 0 {
		return nil, &RefusalError{InvalidRequest, "its sub_id must have the format iss_sub, by itself or as the user or application of a complex subject"}
	}
	if r.Subjects = slices.DeleteFunc(named, func(who mandate.Subject) bool { return who.Issuer != s.SubjectsOf }); len(r.Subjects) == 0 {
		return nil, &RefusalError{AccessDenied, "this transmitter may revoke only subjects of " + s.SubjectsOf}
	}
	return r, nil
}

func (s *subject) named() (all []mandate.Subject) {
	if s == nil {
		return nil
	}
	if who := (mandate.Subject{Issuer: s.Issuer, ID: s.Sub}); s.Format == "iss_sub" && who.Check() == nil {
		return []mandate.Subject{who}
	}
	for _, member := range append(s.Aliases, s.User, s.Application) {
		all = append(all, member.named()...)
	}
	return all
}

// date reads seconds, or the milliseconds that some transmitters send.
func date(n float64) time.Time {
	const year5000 = 1e11
	if n > year5000 {
		n /= 1000
	}
	return time.UnixMilli(int64(min(n, year5000) * 1000)).UTC()
}
