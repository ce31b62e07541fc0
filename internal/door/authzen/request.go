package authzen

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// The semantics of a batch.
const (
	executeAll          = "execute_all"
	denyOnFirstDeny     = "deny_on_first_deny"
	permitOnFirstPermit = "permit_on_first_permit"
)

type entity struct {
	Type       string         `json:"type"`
	ID         string         `json:"id"`
	Properties jsontext.Value `json:"properties,omitzero"`
}

// evaluation passes over unknown members, as the specification requires.
type evaluation struct {
	Subject  *entity `json:"subject"`
	Resource *entity `json:"resource"`
	Action   *struct {
		Name       string         `json:"name"`
		Properties jsontext.Value `json:"properties"`
	} `json:"action"`
	Context *setting `json:"context"`
}

// setting is what the gateway reads of an evaluation's context.
type setting struct {
	Server string                    `json:"server"`
	DryRun bool                      `json:"dry_run"`
	Facts  map[string]jsontext.Value `json:"facts"`
}

// request has its defaults filled in, so each evaluation has a context.
type request struct {
	all      []evaluation
	batch    bool
	semantic string
}

// failure is why something was not evaluated.
type failure struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

func fail(status int, format string, args ...any) *failure {
	return &failure{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *failure {
	return fail(http.StatusBadRequest, format, args...)
}

func parse(body []byte, mayBatch bool) (r request, _ *failure) {
	var top evaluation
	var batch struct {
		Evaluations []jsontext.Value `json:"evaluations"`
		Options     struct {
			Semantic string `json:"evaluations_semantic"`
		} `json:"options"`
	}
	_, err := strictjson.ParseObject(body)
	if err == nil {
		err = json.Unmarshal(body, &top)
	}
	if err == nil && mayBatch {
		err = json.Unmarshal(body, &batch)
	}
	if err != nil {
		return r, malformed("", err)
	}
	top.Context = cmp.Or(top.Context, new(setting))
	switch r.semantic = cmp.Or(batch.Options.Semantic, executeAll); {
	case !slices.Contains([]string{executeAll, denyOnFirstDeny, permitOnFirstPermit}, r.semantic):
		return r, invalid("%.50q is not a semantic: choose %s, %s or %s", r.semantic, executeAll, denyOnFirstDeny, permitOnFirstPermit)
	case len(batch.Evaluations) > maxEvaluations:
		return r, fail(http.StatusRequestEntityTooLarge, "a request has at most %d evaluations: send the rest in another", maxEvaluations)
	case len(batch.Evaluations) == 0:
		return request{all: []evaluation{top}}, nil
	}
	size := 0
	for i, raw := range batch.Evaluations {
		var e evaluation
		if err := json.Unmarshal(raw, &e); err != nil {
			return r, malformed(fmt.Sprintf("/evaluations/%d", i), err)
		}
		e = evaluation{cmp.Or(e.Subject, top.Subject), cmp.Or(e.Resource, top.Resource), cmp.Or(e.Action, top.Action), cmp.Or(e.Context, top.Context)}
		if r.all, size = append(r.all, e), size+e.size(); size > maxExpanded {
			return r, fail(http.StatusRequestEntityTooLarge, "with their defaults, the evaluations are past the limit of %d MiB: send fewer", maxExpanded>>20)
		}
	}
	r.batch = true
	return r, nil
}

func malformed(within string, err error) *failure {
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return invalid("the value at %.80q has the wrong type", within+string(wrong.JSONPointer))
	}
	return invalid("the body is not one JSON object: %v", err)
}

func (e evaluation) size() (bytes int) {
	if e.Action != nil && e.Resource != nil {
		bytes = len(e.Action.Name) + len(e.Action.Properties) + len(e.Resource.Type) + len(e.Resource.ID) + len(e.Resource.Properties)
	}
	for name, value := range e.Context.Facts {
		bytes += len(name) + len(value)
	}
	return bytes
}

func (r request) supplies() bool {
	return slices.ContainsFunc(r.all, func(e evaluation) bool { return len(e.Context.Facts) > 0 })
}

func (e evaluation) check() *failure {
	switch {
	case e.Subject == nil || e.Subject.Type == "" || e.Subject.ID == "":
		return invalid("an evaluation needs a subject, with a type and an id")
	case e.Resource == nil || e.Resource.Type == "" || e.Resource.ID == "":
		return invalid("an evaluation needs a resource, with a type and an id")
	case e.Action == nil || e.Action.Name == "":
		return invalid("an evaluation needs an action, with a name")
	}
	for _, properties := range []jsontext.Value{e.Subject.Properties, e.Resource.Properties, e.Action.Properties} {
		if len(properties) > 0 && properties.Kind() != '{' && properties.Kind() != 'n' {
			return invalid("properties must be an object")
		}
	}
	return nil
}

// mcpParameters has, for an action and a type of resource in the MCP profile, the
// parameter that the resource's ID was taken from.
var mcpParameters = map[[2]string]string{
	{"resources/read", "resource"}: "uri", {"resources/subscribe", "resource"}: "uri", {"resources/unsubscribe", "resource"}: "uri",
	{"prompts/get", "prompt"}: "name",
}

// call returns the tool's bare name and its arguments. MCP's requests come out as
// they do at the gateway's own MCP door, so that one rule serves for both.
func (e evaluation) call() (name string, args jsontext.Value, _ *failure) {
	if args = e.Action.Properties; args.Kind() != '{' {
		args = jsontext.Value("{}")
	}
	if e.Action.Name == mcpwire.CallTool && e.Resource.Type == "tool" {
		if e.Resource.Properties.Kind() == '{' && mcpwire.Get(e.Resource.Properties, "arguments") != nil { // they would go unjudged
			return "", nil, invalid("a tool's arguments are the action's properties: move them there from the resource's")
		}
		return e.Resource.ID, args, nil
	}
	member, value := mcpParameters[[2]string{e.Action.Name, e.Resource.Type}], mcpwire.Quote(e.Resource.ID)
	if member == "" {
		member = "resource"
		value, _ = json.Marshal(e.Resource) // it came from JSON
	}
	if mcpwire.Get(args, member) != nil {
		return "", nil, invalid("rules see the resource as args.%s, so the action cannot have a property of that name: rename it", member)
	}
	return e.Action.Name, mcpwire.With(args, member, value), nil
}

// opensSession reports whether it is one of the MCP requests that the profile has
// a gateway ask about, but that are no action.
func (e evaluation) opensSession() bool {
	return e.Resource.Type == "mcp_server" && (e.Action.Name == mcpwire.Initialize || e.Action.Name == mcpwire.ListTools)
}
