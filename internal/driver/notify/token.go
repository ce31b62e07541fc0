package notify

import (
	"context"
	"crypto"
	"encoding/base64"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/signal"
)

// PublicKey returns the key that signals are checked with, named by its thumbprint.
func PublicKey(key crypto.Signer) (jose.JSONWebKey, error) {
	public := jose.JSONWebKey{Key: key.Public(), Algorithm: string(jose.RS256), Use: "sig"}
	thumbprint, err := public.Thumbprint(crypto.SHA256)
	public.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return public, err
}

// token is signed anew for each attempt, so that one which waited has the present key.
func (r *Receiver) token(ctx context.Context, n notice.Notice, now time.Time) ([]byte, error) {
	claims, err := signal.Claims(n, r.Issuer, r.Audience, r.Name, now)
	if err != nil {
		return nil, err
	}
	key, err := r.Key(ctx)
	if err != nil {
		return nil, err
	}
	public, err := PublicKey(key)
	if err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: public.KeyID}}, new(jose.SignerOptions).WithType(signal.Type))
	if err != nil {
		return nil, err
	}
	signed, err := signer.Sign(claims)
	if err != nil {
		return nil, err
	}
	token, err := signed.CompactSerialize()
	return []byte(token), err
}
