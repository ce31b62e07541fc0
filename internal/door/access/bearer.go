package access

import (
	"net/http"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Bearer returns a request's token, which is empty if it has none.
func Bearer(in *http.Request) mandate.Token {
	scheme, token, _ := strings.Cut(in.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return mandate.Token(strings.TrimSpace(token))
}

// Challenge sets the header that goes with status 401, for a token that is
// empty or unknown.
func Challenge(w http.ResponseWriter, token mandate.Token) {
	w.Header().Set("WWW-Authenticate", bearerChallenge(token))
}

func bearerChallenge(token mandate.Token) string {
	if token == "" {
		return `Bearer realm="proviso"`
	}
	return `Bearer realm="proviso", error="invalid_token"`
}
