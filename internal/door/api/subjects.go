package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/door/access"
)

// lapseKey has the time at which the request's token expires, if it does.
type lapseKey struct{}

// whileValid shortens a wait that would outlast the request's token.
func (s *server) whileValid(ctx context.Context, wait time.Duration) time.Duration {
	if expires, ok := ctx.Value(lapseKey{}).(time.Time); ok {
		return min(wait, max(expires.Sub(s.Now()), 0))
	}
	return wait
}

// agentByJWT is [server.agent] for an identity provider's token.
func (s *server) agentByJWT(ctx context.Context, w http.ResponseWriter, in *http.Request) (*mandate.Mandate, time.Time, error) {
	m, expires, err := s.Guard.Agents.Admit(ctx, access.Bearer(in))
	denial, denied := errors.AsType[*access.DeniedError](err)
	if !denied {
		return m, expires, s.discreet(err)
	}
	s.Guard.Agents.Challenge(w, in, err)
	code := map[int]string{
		http.StatusUnauthorized: client.CodeUnauthenticated, http.StatusForbidden: client.CodeForbidden, http.StatusServiceUnavailable: client.CodeStateUnavailable,
	}[denial.Status]
	return nil, expires, newProblem(denial.Status, code, err.Error())
}

// subject refuses an issuer that no door would ever look up.
func (s *server) subject(asked client.Subject) (who mandate.Subject, err error) {
	who = mandate.Subject(asked)
	if who.Issuer == "" && len(s.Issuers) == 1 {
		who.Issuer = s.Issuers[0]
	}
	switch {
	case len(s.Issuers) == 0:
		return who, invalid("a subject needs an identity provider: add one to the configuration, under agent_issuers")
	case who.Issuer == "":
		return who, invalid(fmt.Sprintf("name the subject's issuer, which is one of %q", s.Issuers))
	case !slices.Contains(s.Issuers, who.Issuer):
		return who, invalid(fmt.Sprintf("the issuer %.200q is not among agent_issuers, nor a server's; %s", who.Issuer, yamlfile.Suggest(who.Issuer, s.Issuers)))
	}
	if err := who.Check(); err != nil {
		return who, invalid(err.Error())
	}
	return who, nil
}
