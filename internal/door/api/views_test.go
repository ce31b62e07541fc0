package api_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/client"
)

func TestPoliciesAndTheirDifferences(t *testing.T) {
	f := newFixture(t)
	op := f.auditor()
	if _, err := op.Policy(t.Context()); err == nil || !strings.Contains(err.Error(), "no gateway has put a policy in force") {
		t.Errorf("with none: %v", err)
	}
	const source = "version: 1\nrules:\n  - {name: small, tools: [bank/pay], allow: args.amount <= 9007199254740992}\n"
	check(f.store.RecordPolicy("one", []byte(strings.Replace(source, "<=", "<", 1)), map[string]string{"gone.rego": "package gone\n"}, true))
	check(f.store.RecordPolicy("two", []byte(source), nil, false))

	var history []client.Policy
	for p, err := range op.Policies(t.Context(), client.PolicyFilter{}) {
		history = append(history, must(p, err))
	}
	if len(history) != 2 || history[0].Version != "two" || !history[1].Observe || history[0].Source != "" {
		t.Fatalf("got %+v", history)
	}
	if p := must(op.Policy(t.Context())); p.Source != source || len(p.Rules) != 1 || p.Rules[0].Verdict != "allow" || p.Rules[0].Line != 3 {
		t.Errorf("in force is %+v", p)
	}
	diff := must(op.PolicyAt(t.Context(), history[0].Entry)).Diff
	for _, want := range []string{"\n+  - {name: small", "\n-  - {name: small", "\n-package gone"} {
		if !strings.Contains(diff, want) {
			t.Errorf("no %q in\n%s", want, diff)
		}
	}
	if p := must(op.PolicyAt(t.Context(), history[1].Entry)); p.Diff != "" || p.Files["gone.rego"] == "" {
		t.Errorf("the first is %+v", p)
	}

	size := must(f.store.Size(t.Context()))
	for args, want := range map[string]string{`{"amount":9007199254740992}`: "allow", `{"amount":9007199254740993}`: "deny"} {
		if g := must(op.Decide(t.Context(), client.Question{Tool: "bank/pay", Args: json.RawMessage(args)})); g.Verdict != want || g.Reason == "" {
			t.Errorf("%s: got %+v", args, g)
		}
	}
	_, err := op.Decide(t.Context(), client.Question{Tool: "bank/pay", Facts: json.RawMessage(`{"risk":{}}`)})
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != http.StatusBadRequest || !strings.Contains(e.Detail, `unknown fact "risk"`) {
		t.Errorf("with an unknown fact: %v", err)
	}
	if must(f.store.Size(t.Context())) != size {
		t.Error("trying a call recorded something")
	}
}

func TestViewsRefuseWhatTheyCannotAnswer(t *testing.T) {
	f := newFixture(t)
	for path, want := range map[string]int{
		"/activity?verdict=allowed": 400, "/activity?state=done": 400, "/activity?since=yesterday": 400, "/activity?after=-1": 400, "/activity?tool=pay": 400,
		"/activity?mandate=man_none": 404, "/activity?rule=%00%ff": 200, "/overview?period=year": 400, "/overview": 200,
		"/policies/1": 404, "/policies/9223372036854775807": 404, "/actions/act_none/proof": 404, "/servers": 409,
	} {
		if got, body := f.ask(f.tokens["auditor"], http.MethodGet, "/v1"+path, ""); got != want {
			t.Errorf("%s: got %d, want %d: %s", path, got, want, body)
		}
	}
}
