// Package signal makes and reads the claims of security event tokens, as the
// Shared Signals Framework 1.0 and CAEP 1.0 have them. Signatures are left to others.
package signal

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
)

// The names that the specifications give.
const (
	Type      = "secevent+jwt"
	MediaType = "application/" + Type
	Push      = "urn:ietf:rfc:8935"

	sessionRevoked = "https://schemas.openid.net/secevent/caep/event-type/session-revoked"
	verification   = "https://schemas.openid.net/secevent/ssf/event-type/verification"
)

type object = map[string]any

// Claims returns those of the token that carries a notice. A test goes as a
// verification event, on the stream that has the receiver's name.
func Claims(n notice.Notice, issuer, audience, receiver string, now time.Time) ([]byte, error) {
	claims := object{"iss": issuer, "aud": audience, "iat": now.Unix(), "jti": n.ID}
	if n.Event == notice.Test {
		claims["sub_id"], claims["events"] = opaque(receiver), object{verification: object{}}
		return json.Marshal(claims, json.Deterministic(true))
	}
	claims["txn"], claims["sub_id"] = fmt.Sprint("cut-", n.Entry), opaque(string(n.Mandate))
	if who := n.Subject; who != (mandate.Subject{}) {
		claims["sub_id"] = object{"format": "complex", "session": claims["sub_id"], "user": object{"format": "iss_sub", "iss": who.Issuer, "sub": who.ID}}
	}
	claims["events"] = object{sessionRevoked: object{
		"event_timestamp": n.Time.Unix(),
		"reason_admin":    object{"en": fmt.Sprintf("The mandate %s was cut at ledger entry %d.", n.Mandate, n.Entry)},
	}}
	return json.Marshal(claims, json.Deterministic(true))
}

func opaque(id string) object { return object{"format": "opaque", "id": id} }
