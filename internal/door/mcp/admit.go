package mcp

import (
	"errors"
	"net/http"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/access"
)

// admit returns the mandate behind a request, and when its token expires if it does.
// Otherwise it refuses the request and returns nil. It reads nothing of the body.
func (h *Handler) admit(out *responder, in *http.Request) (m *mandate.Mandate, expires time.Time) {
	if err := (access.Guard{Hosts: h.hosts, Origins: h.origins}).Check(in); err != nil {
		out.deny(http.StatusForbidden, err.Error())
		return nil, expires
	}
	token := access.Bearer(in)
	if token == "" {
		h.agents.Challenge(out.w, in, nil)
		out.deny(http.StatusUnauthorized, "send a mandate's token as Authorization: Bearer TOKEN")
		return nil, expires
	}
	var err error
	if h.agents.Takes(token) {
		m, expires, err = h.agents.Admit(in.Context(), token)
	} else {
		m, err = h.broker.Admit(in.Context(), token)
	}
	switch denial, denied := errors.AsType[*access.DeniedError](err); {
	case err == nil:
		return m, expires
	case denied:
		h.agents.Challenge(out.w, in, err)
		out.deny(denial.Status, err.Error())
	case errors.Is(err, mandate.ErrUnknown):
		h.agents.Challenge(out.w, in, nil)
		out.deny(http.StatusUnauthorized, "no mandate has this token: ask the operator for one")
	case in.Context().Err() == nil:
		h.log.Error("cannot look up a token", "error", err)
		fallthrough
	default:
		out.respond(http.StatusServiceUnavailable, errUnavailable.Response(nil))
	}
	return nil, expires
}
