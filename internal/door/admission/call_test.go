package admission

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

func requestOf(t *testing.T, operation, group, resource, members string) *request {
	t.Helper()
	r := &request{Operation: operation}
	r.Resource.Group, r.Resource.Resource = group, resource
	if err := json.Unmarshal([]byte("{"+members+"}"), r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestEachWayToAskForPodsGivesReplicas(t *testing.T) {
	for _, c := range []struct{ operation, group, resource, members, tool, replicas string }{
		{"CREATE", "apps", "deployments", `"object":{"spec":{"replicas":6}},"oldObject":null`, "deployments.apps/create", "6"},
		{"UPDATE", "apps", "statefulsets", `"subResource":"scale","object":{"spec":{"replicas":6}}`, "statefulsets.apps/update", "6"},
		{"UPDATE", "apps", "deployments", `"subResource":"scale","object":{"spec":{}}`, "deployments.apps/update", "0"},
		{"CREATE", "autoscaling", "horizontalpodautoscalers", `"object":{"spec":{"minReplicas":1,"maxReplicas":6}}`, "horizontalpodautoscalers.autoscaling/create", "6"},
		{"CREATE", "batch", "jobs", `"object":{"spec":{"parallelism":6}}`, "jobs.batch/create", "6"},
		{"CREATE", "batch", "cronjobs", `"object":{"spec":{"jobTemplate":{"spec":{}}}}`, "cronjobs.batch/create", "1"},
		{"DELETE", "apps", "deployments", `"object":null,"oldObject":{"spec":{"replicas":6}}`, "deployments.apps/delete", ""},
		{"CONNECT", "", "pods", `"subResource":"exec","object":{"command":["sh"]}`, "pods/exec", ""},
	} {
		r := requestOf(t, c.operation, c.group, c.resource, c.members)
		if args := r.args(""); r.tool() != c.tool || string(mcpwire.Get(args, "replicas")) != c.replicas {
			t.Errorf("%+v gives %s %s", c, r.tool(), args)
		}
	}
}

func TestArgumentsHoldWhatTheClientChoseAndNothingThatMoves(t *testing.T) {
	for _, c := range [][3]string{
		{"UPDATE", `"object":{"metadata":{"name":"a","uid":"1","resourceVersion":"7","managedFields":[]},"status":{"ready":1}},"oldObject":{"metadata":{"uid":"1","generation":2},"status":{"ready":1}}`,
			`"name":"","object":{"metadata":{"name":"a"}},"old_object":{"metadata":{"uid":"1"}}}`},
		{"UPDATE", `"name":"a","object":{"status":{"ready":2}},"oldObject":{"status":{"ready":1}}`,
			`"name":"a","object":{"status":{"ready":2}},"old_object":{"status":{"ready":1}}}`},
		{"DELETE", `"oldObject":{"metadata":{"name":"a"},"status":{}},"options":{"kind":"DeleteOptions","dryRun":["All"],"gracePeriodSeconds":0}`,
			`"name":"a","old_object":{"metadata":{"name":"a"}},"options":{"gracePeriodSeconds":0}}`},
	} {
		if got := string(requestOf(t, c[0], "", "widgets", c[1]).args("")); !strings.HasSuffix(got, c[2]) {
			t.Errorf("%s\ngives %s\nwant  …%s", c[1], got, c[2])
		}
	}
}

func TestASecretsDigestCannotBeGuessedWithoutTheToken(t *testing.T) {
	r := requestOf(t, "CREATE", "", "secrets", `"object":{"data":{"pin":"MTIzNA=="}}`)
	if one, other := string(r.args("one")), string(r.args("other")); one == other || strings.Contains(one, "MTIzNA") || !strings.Contains(one, `"pin"`) {
		t.Errorf("under two tokens:\n%s\n%s", one, other)
	}
}

func TestATokenIsNeverADryRun(t *testing.T) {
	for subresource, want := range map[string]bool{"token": false, "": true} {
		if got := requestOf(t, "CREATE", "", "serviceaccounts", `"dryRun":true,"subResource":"`+subresource+`"`).dryRun(); got != want {
			t.Errorf("for %q: %t", subresource, got)
		}
	}
}

func TestOnlyACertainStatusSettles(t *testing.T) {
	for _, c := range []struct {
		verb string
		code int
		want action.Outcome
	}{
		{"create", 201, action.Applied}, {"get", 101, action.Applied}, {"patch", 409, action.Rejected},
		{"deletecollection", 403, action.Uncertain}, {"create", 504, action.Uncertain}, {"create", 0, action.Uncertain},
	} {
		if got := (event{Verb: c.verb, Status: status{Code: c.code}}).outcome(); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

// Whatever an API server sends, the rules get an object.
func FuzzArguments(f *testing.F) {
	f.Add(`{"operation":"DELETE","resource":{"resource":"secrets"},"options":{},"oldObject":{"data":{"a":1},"metadata":{"uid":1,"annotations":{"` + lastApplied + `":""}}}}`)
	f.Add(`{"subResource":"scale","object":{"spec":null,"status":1},"oldObject":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var r request
		if _, err := strictjson.Parse([]byte(text)); err != nil || json.Unmarshal([]byte(text), &r) != nil {
			return
		}
		if args := r.args("token"); !args.IsValid() || args.Kind() != '{' {
			t.Fatalf("%s gives %s", text, args)
		}
	})
}
