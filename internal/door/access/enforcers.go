package access

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Enforcers admits the programs that ask whether an agent may act.
type Enforcers struct {
	Guard
	Store *store.Store
	Log   *slog.Logger
}

// Admit returns who sent a request, or else answers it in plain text.
func (e Enforcers) Admit(w http.ResponseWriter, in *http.Request) (who mandate.Session, ok bool) {
	w.Header().Set("Cache-Control", "no-store")
	if err := e.Check(in); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return who, false
	}
	switch who, err := e.Store.Operator(in.Context(), Bearer(in)); {
	case errors.Is(err, store.ErrNoOperator):
		Challenge(w, Bearer(in))
		http.Error(w, "this needs an enforcer's token, as Authorization: Bearer TOKEN; `proviso operator add NAME --role enforcer` makes one", http.StatusUnauthorized)
	case err != nil:
		e.Unavailable(w, err)
	case !who.Role.Includes(mandate.Enforcer):
		http.Error(w, fmt.Sprintf("this needs the role enforcer, and %s has the role %s", who.Name, who.Role), http.StatusForbidden)
	default:
		return who, true
	}
	return who, false
}

// Unavailable keeps what is wrong with the state, which may name paths and hosts, for the log.
func (e Enforcers) Unavailable(w http.ResponseWriter, err error) {
	e.Log.Error("cannot answer an enforcer", "error", err)
	http.Error(w, "the gateway cannot use its state: try again later", http.StatusServiceUnavailable)
}
