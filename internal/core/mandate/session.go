package mandate

import (
	"encoding/base64"
	"encoding/hex"
	"time"
)

// How long a sign-in's credentials last. Use extends neither.
const (
	LinkLife    = 5 * time.Minute
	SessionLife = 8 * time.Hour
)

const sessionPrefix, linkPrefix = "proviso_session_", "proviso_link_"

// Session is an operator's credential that lapses: a person who has signed in.
type Session struct {
	ID      string    `json:"id,omitzero"`
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Started time.Time `json:"started,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// NewSessionID makes a session's ID, which is no secret, from random bytes.
func NewSessionID(random [8]byte) string { return "ses_" + hex.EncodeToString(random[:]) }

// NewSessionToken makes a session's token from random bytes.
func NewSessionToken(random [32]byte) Token {
	return Token(sessionPrefix + base64.RawURLEncoding.EncodeToString(random[:]))
}

// NewLinkToken makes the token of a one-time link from random bytes.
func NewLinkToken(random [32]byte) Token {
	return Token(linkPrefix + base64.RawURLEncoding.EncodeToString(random[:]))
}
