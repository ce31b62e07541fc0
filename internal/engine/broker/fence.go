package broker

import (
	"context"
	"crypto/ed25519"
	"errors"

	"github.com/proviso-gate/proviso/internal/driver/keys"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

var errNoFenceKey = errors.New("the gateway cannot sign the permit that this server wants; its log says why")

// signer returns what signs a permit for a fenced server, and nil for any other.
func (b *Broker) signer(ctx context.Context, target *upstream.Tool, permit *store.Permit) (upstream.Signer, error) {
	if !target.Fenced() {
		return nil, nil
	}
	found, err := b.config.Store.SigningKey(ctx, keys.Fence)
	key, usable := found.(ed25519.PrivateKey)
	if !usable {
		b.config.Log.ErrorContext(ctx, "cannot sign a permit", "action", permit.Action, "error", err)
		return nil, errNoFenceKey
	}
	return func(digest string) string {
		claims := *permit.Claims
		claims.Request = digest
		return claims.Sign(key)
	}, nil
}
