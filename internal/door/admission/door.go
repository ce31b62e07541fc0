// Package admission is the door for Kubernetes: a validating admission webhook.
// Each write by an agent is an action, which the API server performs.
package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// maxBody has room for an object and its old version, each as large as a cluster takes.
const maxBody = 16 << 20

// margin is the part of the API server's patience that is kept for the commit. It
// rounds its time-out up to a second.
const margin = 3 * time.Second

// Cluster is a server with door: admission.
type Cluster struct {
	Enforcers []string // the operators that its API servers sign in as
	Issuer    string   // under which its users are mandates' subjects
	// Agents are the users who may do nothing without a mandate. Each is a name, or
	// the start of names followed by *.
	Agents []string
}

func (c Cluster) isAgent(user string) bool {
	return slices.ContainsFunc(c.Agents, func(pattern string) bool {
		start, wild := strings.CutSuffix(pattern, "*")
		return user == pattern || wild && strings.HasPrefix(user, start)
	})
}

// Door answers API servers.
type Door struct {
	access.Enforcers
	Broker   *broker.Broker
	Clusters map[string]Cluster
}

// Register adds the door's routes.
func (d *Door) Register(routes *http.ServeMux) {
	routes.HandleFunc("POST /admission/{server}", d.admitted((*visit).review))
	routes.HandleFunc("POST /admission/{server}/audit", d.admitted((*visit).audit))
}

// visit is one request of an API server.
type visit struct {
	*Door
	Cluster
	server string
	asker  store.Asker
	w      http.ResponseWriter
	in     *http.Request
}

// admitted fails with a status of HTTP, which the webhook's failurePolicy makes a refusal.
func (d *Door) admitted(handle func(*visit, []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, in *http.Request) {
		who, ok := d.Admit(w, in)
		if !ok {
			return
		}
		v := &visit{Door: d, server: in.PathValue("server"), asker: store.Asker{Door: action.Admission, By: who.Name}, w: w, in: in}
		if v.Cluster = d.Clusters[v.server]; !slices.Contains(v.Cluster.Enforcers, who.Name) {
			http.Error(w, fmt.Sprintf("%.80q is not a server with door: admission that has %s among its enforcers", v.server, who.Name), http.StatusForbidden)
			return
		}
		if body, ok := access.Body(w, in, maxBody); ok {
			handle(v, body)
		}
	}
}

func (v *visit) review(body []byte) {
	var r review
	if json.Unmarshal(body, &r) != nil || !r.whole() {
		http.Error(v.w, "the body is not an AdmissionReview of "+apiVersion+" with a whole request", http.StatusBadRequest)
		return
	}
	answer := &response{UID: r.Request.UID}
	switch p, err := v.ask(v.in.Context(), r.Request); {
	case errors.Is(err, broker.ErrMalformed):
		answer.Status = &status{http.StatusBadRequest, "Proviso cannot judge this request: " + err.Error()}
	case err != nil:
		v.Unavailable(v.w, err)
		return
	case !p.Allowed:
		answer.Status = &status{http.StatusForbidden, p.Refusal.Message}
	default:
		// As a key, since one request may be admitted several times, and an annotation is set once.
		if answer.Allowed = true; p.Action != "" && !r.Request.dryRun() {
			answer.Annotations = map[action.ID]string{p.Action: allowed}
		}
	}
	access.Answer(v.w, http.StatusOK, review{APIVersion: r.APIVersion, Kind: r.Kind, Response: answer})
}

func (v *visit) ask(ctx context.Context, r *request) (broker.Permission, error) {
	user := r.UserInfo.Username
	binding, err := v.Store.Binding(ctx, mandate.Subject{Issuer: v.Issuer, ID: user})
	switch unknown := errors.Is(err, mandate.ErrUnknown); {
	case unknown && v.isAgent(user):
		v.Log.Info("refused a user without a mandate", "server", v.server, "issuer", v.Issuer, "user", user)
		return broker.Permission{Refusal: broker.Refuse("", action.NoMandate, "")}, nil
	case unknown:
		v.Log.Warn("let through a user who is no agent; make the webhook's matchConditions agree with the server's agents", "server", v.server, "user", user)
		return broker.Permission{Allowed: true}, nil
	case err != nil:
		return broker.Permission{}, err
	}
	patience, _ := time.ParseDuration(v.in.URL.Query().Get("timeout")) // without one, nothing is held
	return v.Broker.Allow(ctx, broker.OutsideCall{
		Asker: v.asker, Mandate: binding.Mandate, Tool: tool.Join(v.server, r.tool()), Args: r.args(access.Bearer(v.in)),
		DryRun: r.dryRun(), Hold: max(patience, 0) - margin,
	})
}
