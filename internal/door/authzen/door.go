// Package authzen is the door for other gateways: the evaluation endpoints of the
// OpenID AuthZEN Authorization API 1.0. Each evaluation is an action, which its
// caller performs.
package authzen

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// The limits of one request.
const (
	maxBody        = 4 << 20
	maxEvaluations = 1000
	maxExpanded    = 16 << 20 // bytes of arguments and facts, with the defaults filled in
)

const (
	singlePath = "/access/v1/evaluation"
	batchPath  = "/access/v1/evaluations"
	idHeader   = "X-Request-ID"
)

// Server is a server with door: authzen.
type Server struct {
	Name      string
	Enforcers []string      // the operators who may ask about it
	Issuer    string        // of the subjects that they name; empty if they name only mandates
	Hold      time.Duration // how long a request may wait for reviewers
}

// Door answers evaluations.
type Door struct {
	access.Enforcers
	Broker  *broker.Broker
	Servers []Server
	URL     string // the gateway's, which identifies it as a decision point
}

// Register adds the door's routes.
func (d *Door) Register(routes *http.ServeMux) {
	routes.HandleFunc("GET /.well-known/authzen-configuration", identified(d.discover))
	routes.HandleFunc("POST "+singlePath, identified(d.serve))
	routes.HandleFunc("POST "+batchPath, identified(d.serve))
}

func identified(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, in *http.Request) {
		if id := in.Header.Get(idHeader); id != "" {
			w.Header().Set(idHeader, id)
		}
		next(w, in)
	}
}

func (d *Door) discover(w http.ResponseWriter, in *http.Request) {
	if err := d.Check(in); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	access.Answer(w, http.StatusOK, map[string]string{
		"policy_decision_point": d.URL, "access_evaluation_endpoint": d.URL + singlePath, "access_evaluations_endpoint": d.URL + batchPath,
	})
}

func (d *Door) serve(w http.ResponseWriter, in *http.Request) {
	who, ok := d.Admit(w, in)
	if !ok {
		return
	}
	e := &enforcer{Door: d, name: who.Name, began: time.Now()}
	e.servers = slices.DeleteFunc(slices.Clone(d.Servers), func(s Server) bool { return !slices.Contains(s.Enforcers, who.Name) })
	if len(e.servers) == 0 {
		http.Error(w, fmt.Sprintf("no server with door: authzen has %s among its enforcers; add it in the configuration", who.Name), http.StatusForbidden)
		return
	}
	if kind, _, _ := mime.ParseMediaType(in.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the request needs Content-Type: application/json", http.StatusBadRequest)
		return
	}
	body, ok := access.Body(w, in, maxBody)
	if !ok {
		return
	}
	r, failed := parse(body, in.URL.Path == batchPath)
	if failed == nil && r.supplies() && !who.Role.Includes(mandate.Supplier) {
		failed = fail(http.StatusForbidden, "context.facts needs the role supplier, and %s has the role %s", who.Name, who.Role)
	}
	if failed != nil {
		http.Error(w, failed.Message, failed.Status)
		return
	}

	if r.batch {
		access.Answer(w, http.StatusOK, map[string][]decision{"evaluations": e.evaluateAll(in.Context(), r)})
		return
	}
	if id := in.Header.Get(idHeader); len(id) <= broker.MaxKey {
		e.ref = id
	}
	if one := e.evaluate(in.Context(), r.all[0]); one.Context.Error != nil {
		http.Error(w, one.Context.Error.Message, one.Context.Error.Status)
	} else {
		access.Answer(w, http.StatusOK, one)
	}
}

// evaluateAll goes in order, as one action's budgets and facts bear on the next.
func (e *enforcer) evaluateAll(ctx context.Context, r request) (decisions []decision) {
	for _, one := range r.all {
		d := e.evaluate(ctx, one)
		if decisions = append(decisions, d); r.semantic == denyOnFirstDeny && !d.Decision || r.semantic == permitOnFirstPermit && d.Decision {
			break
		}
	}
	return decisions
}
