package mandate

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
)

// Token is the secret by which an agent proves that it holds a mandate.
type Token string

// TokenHash is all that is kept of a token. A token is 256 random bits, so a
// plain hash cannot be searched.
type TokenHash [sha256.Size]byte

// NewID makes an ID from random bytes.
func NewID(random [8]byte) ID { return ID("man_" + hex.EncodeToString(random[:])) }

// NewToken makes a token from random bytes. Its prefix lets secret scanners
// find one that has leaked.
func NewToken(random [32]byte) Token {
	return Token("proviso_" + base64.RawURLEncoding.EncodeToString(random[:]))
}

// Hash returns the form in which the token is stored.
func (t Token) Hash() TokenHash { return sha256.Sum256([]byte(t)) }
