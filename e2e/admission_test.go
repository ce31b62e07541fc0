package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// These are the requests that a well-configured API server does not make.
func TestAdmissionAnswersOnlyItsOwnAPIServer(t *testing.T) {
	s := serveAPI(t, withHost(
		"    idempotent: [credit_check]\n", "    idempotent: [credit_check]\n  cluster: {door: admission, enforcers: [apiserver], issuer: kube, agents: [bots:*, robot]}\n",
		"  - {name: positive-amounts", "  - {name: pods, tools: [cluster/pods/*], allow: true}\n  - {name: positive-amounts")...)
	apiserver, other := s.edge("apiserver", "enforcer"), s.edge("edge", "supplier")
	agent := s.grant("--tools", "*", "--issuer", "kube", "--subject", "bots:a")
	review := func(user string) string {
		return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u-1","operation":"CREATE",`+
			`"resource":{"resource":"pods"},"userInfo":{"username":%q},"object":{}}}`, user)
	}
	good := review("bots:a")
	for _, c := range []struct {
		by         edge
		path, body string
		status     int
	}{
		{edge{s: s}, "/admission/cluster", good, 401},
		{edge{s: s, token: s.host().Token}, "/admission/cluster", good, 401},
		{other, "/admission/cluster", good, 403},
		{other, "/admission/cluster/audit", `{"kind":"EventList"}`, 403},
		{other, "/admission/shop", good, 403},
		{apiserver, "/admission/bank", good, 403},
		{apiserver, evaluation, toolCall(agent.ID, "ls", `{}`, `{}`), 403},
		{apiserver, "/admission/cluster", review(""), 400},
		{apiserver, "/admission/cluster", strings.Replace(good, "CREATE", "TRUNCATE", 1), 400},
		{apiserver, "/admission/cluster", strings.Replace(good, "/v1", "/v1beta1", 1), 400},
		{apiserver, "/admission/cluster", `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`, 400},
		{apiserver, "/admission/cluster/audit", good, 400},
	} {
		if got := c.by.post(c.path, c.body); got.status != c.status {
			t.Errorf("%s %s\ngot %d %s, want %d", c.path, c.body, got.status, got.raw, c.status)
		}
	}
	for user, allowed := range map[string]bool{"bots:a": true, "bots:b": false, "robot": false, "robots": true, "ann": true} {
		if got := apiserver.post("/admission/cluster", review(user)); !strings.Contains(got.raw, fmt.Sprintf(`"uid":"u-1","allowed":%t`, allowed)) {
			t.Errorf("for %s: %d %s", user, got.status, got.raw)
		}
	}
	if intents := s.entries(ledger.Intent); len(intents) != 1 {
		t.Errorf("the intents are %+v, want only the agent's", intents)
	}
}
