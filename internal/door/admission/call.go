package admission

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

const scale = "scale"

// resource is as kubectl names one in full: pods, or deployments.apps.
func (r *request) resource() string {
	return strings.TrimSuffix(r.Resource.Resource+"."+r.Resource.Group, ".")
}

// tool is the resource, and then the subresource or else the operation. Scaling is
// an update like any other, so that no rule about updates can overlook it.
func (r *request) tool() string {
	verb := strings.ToLower(r.Operation)
	if r.Subresource != scale {
		verb = cmp.Or(r.Subresource, verb)
	}
	return r.resource() + "/" + verb
}

// dryRun reports whether the request will have no effect. A cluster may issue a token
// that works even when it is asked for a dry run.
func (r *request) dryRun() bool { return r.DryRun && r.tool() != "serviceaccounts/token" }

// args returns what the rules see. It is the same each time that a client makes
// the same request, or no approval could be used.
func (r *request) args(token mandate.Token) jsontext.Value {
	args := struct {
		Operation   string         `json:"operation"`
		Subresource string         `json:"subresource"`
		Namespace   string         `json:"namespace"`
		Name        string         `json:"name"`
		Replicas    jsontext.Value `json:"replicas,omitzero"`
		OldReplicas jsontext.Value `json:"old_replicas,omitzero"`
		Object      jsontext.Value `json:"object,omitzero"`
		OldObject   jsontext.Value `json:"old_object,omitzero"`
		Options     jsontext.Value `json:"options,omitzero"`
	}{
		Operation: strings.ToLower(r.Operation), Subresource: r.Subresource, Namespace: r.Namespace,
		Name:     cmp.Or(r.Name, mcpwire.GetText(mcpwire.Get(r.OldObject, "metadata"), "name")), // each of a collection comes without
		Replicas: r.replicas(r.Object), OldReplicas: r.replicas(r.OldObject),
		Object: r.steady(r.Object, "uid"), OldObject: r.steady(r.OldObject),
	}
	if r.Operation == "DELETE" && r.Options.Kind() == '{' {
		args.Options = without(r.Options, "dryRun", "kind", "apiVersion")
	}
	if r.resource() == "secrets" {
		args.Object, args.OldObject = conceal(args.Object, token), conceal(args.OldObject, token)
	}
	data, _ := json.Marshal(args) // all of it came from JSON
	return data
}

// replicaFields has the resources that say otherwise than by spec.replicas how
// many pods may run at once.
var replicaFields = map[string][]string{
	"horizontalpodautoscalers.autoscaling": {"spec", "maxReplicas"},
	"jobs.batch":                           {"spec", "parallelism"},
	"cronjobs.batch":                       {"spec", "jobTemplate", "spec", "parallelism"},
}

// replicas returns how many pods an object asks for, or nil if it does not say.
func (r *request) replicas(object jsontext.Value) jsontext.Value {
	path, known := replicaFields[r.resource()]
	if !known || r.Subresource == scale {
		path = []string{"spec", "replicas"}
	}
	switch n := mcpwire.Get(object, path...); {
	case object.Kind() != '{':
		return nil
	case n != nil:
		return n
	case r.Subresource == scale: // which leaves out a zero
		return jsontext.Value("0")
	case known:
		return jsontext.Value("1")
	}
	return nil
}

// steady leaves out what the cluster changes by itself.
func (r *request) steady(object jsontext.Value, alsoMetadata ...string) jsontext.Value {
	if object.Kind() != '{' {
		return nil
	}
	if metadata := mcpwire.Get(object, "metadata"); metadata.Kind() == '{' {
		object = mcpwire.With(object, "metadata", without(metadata, append(alsoMetadata, "creationTimestamp", "generation", "managedFields", "resourceVersion")...))
	}
	// Only if it is not being written, which some resources let any update do.
	if r.Operation == "DELETE" || string(mcpwire.Get(r.Object, "status")) == string(mcpwire.Get(r.OldObject, "status")) {
		object = without(object, "status")
	}
	return object
}

func without(object jsontext.Value, names ...string) jsontext.Value {
	return mcpwire.Without(object, func(name []byte) bool { return slices.Contains(names, string(name)) })
}

// lastApplied is where kubectl keeps a copy of the whole object.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// conceal keeps a Secret's values out of the ledger. Each becomes a digest, so that
// an approval still binds it. Its key is the API server's token, which every node
// is sent and the state does not hold.
func conceal(secret jsontext.Value, token mandate.Token) jsontext.Value {
	digest := func(value jsontext.Value) jsontext.Value {
		mac := hmac.New(sha256.New, []byte("secret\x00"+token))
		mac.Write(value)
		return fmt.Appendf(nil, `"[secret %x]"`, mac.Sum(nil)[:16])
	}
	for _, field := range []string{"data", "stringData"} {
		values := map[string]jsontext.Value{}
		for name, value := range mcpwire.Members(mcpwire.Get(secret, field)) {
			values[string(name)] = digest(value)
		}
		if len(values) > 0 {
			concealed, _ := json.Marshal(values, json.Deterministic(true)) // the names came from JSON
			secret = mcpwire.With(secret, field, concealed)
		}
	}
	metadata := mcpwire.Get(secret, "metadata")
	if copied := mcpwire.Get(metadata, "annotations", lastApplied); copied != nil {
		annotations := mcpwire.With(mcpwire.Get(metadata, "annotations"), lastApplied, digest(copied))
		secret = mcpwire.With(secret, "metadata", mcpwire.With(metadata, "annotations", annotations))
	}
	return secret
}
