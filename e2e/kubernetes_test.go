package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// withCosts adds a cost score for each Deployment, which may be 0.1 out, to the shipped files.
var withCosts = []string{
	"    operations:\n", `    operations:
      cost: {method: GET, path: "/api/v1/namespaces/{namespace}/configmaps/limits", query: [deployment]}
`,
	"\nfacts:\n", `
facts:
  cost:
    from: [kube/cost]
    key: [args.namespace, args.deployment]
    fetch: {args: '{"namespace": key[0], "deployment": key[1]}'}
    fields:
      tier: {read: result.data.tier, values: [strict, lax], swaps: all}
      score: {read: 'double(result.data[?args.deployment].orValue("0"))', range: [0, 1]}
    doubt: {faults: 1, drift: 0.1}
`,
	"    tools: [kube/limits]\n    allow: true\n", `    tools: [kube/*]
    allow: true
  - name: costs
    tools: [cluster/deployments.apps/create]
    needs: {cost: [args.namespace, args.name]}
    deny: 'cost.score > (cost.tier == "strict" ? 0.5 : 0.8)'
`,
	"\ntls:", "\nreview: {hold: 0s}\ntls:",
}

// clusterRules is the cluster's own admission policy, which takes the same
// ConfigMap at its word. It binds the agent, and a user whom Proviso does not govern.
const clusterRules = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: limits}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
  validations:
    - expression: 'object.spec.replicas <= (params.data.tier == "strict" ? 3 : 10)'
      message: too many replicas
    - expression: '!(object.metadata.name in params.data) || double(params.data[object.metadata.name]) <= (params.data.tier == "strict" ? 0.5 : 0.8)'
      message: too costly
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: limits}
spec: {policyName: limits, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: ungated, namespace: proviso}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: stranger, namespace: proviso-agents}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: everything}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: ungated, namespace: proviso}
  - {kind: Group, name: "system:serviceaccounts:proviso-agents"}
`

// asYAML keeps an older kubectl from taking a file that begins with a brace for JSON.
const asYAML = "---\n"

const pod = `---
{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: fresh}, spec: {containers: [{name: app, image: app}]}}
`

// The namespaces are all strict, but the ConfigMap of "stale" says otherwise.
func clusterObjects() (all string) {
	for name, tier := range map[string]string{"stale": "lax", "fresh": "strict"} {
		all += fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: %[1]s}, data: {tier: %s, costly: "0.45", drifted: "0.55", cheap: "0.3"}}
`, name, tier)
	}
	return all + fmt.Sprintf(pod+pod+pod, "a", "b", "c") + "---" + clusterRules
}

// TestKubernetes has one cluster for all its parts, which run in order.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, withCosts...)
	c.must("admin", clusterObjects(), "apply", "--validate=false", "-f", "-")
	c.tokens["ungated"], c.tokens["stranger"] = c.accountToken("proviso", "ungated"), c.accountToken("proviso-agents", "stranger")
	agent := c.grant("--tools", "cluster/*,kube/*", "--subject", "system:serviceaccount:proviso-agents:deployer", "--budget", "calls=1,tools=cluster/pods/eviction")
	c.startGateway()
	c.until("the cluster's rules hold", "ungated", "too many replicas", deployOf("fresh", "probe", 6, "--dry-run=server")...)
	c.until("the webhook is asked", "stranger", "no_mandate", deployOf("fresh", "probe", 1, "--dry-run=server")...)

	for _, part := range []struct {
		name string
		run  func(*cluster)
	}{
		{"a stale tier", (*cluster).staleTier}, {"a joint gap", (*cluster).jointGap}, {"every way to scale", (*cluster).waysToScale},
		{"subresources and connections", (*cluster).subresources}, {"dry runs", (*cluster).dryRuns}, {"a secret", (*cluster).secret},
		{"the gateway is down", (*cluster).down}, {"a held request", (*cluster).held},
		{"a stop", func(c *cluster) { c.stopped(agent.ID) }},
	} {
		t.Log(part.name)
		part.run(c)
	}
	c.ok("ledger", "verify")
}

func (c *cluster) lastRequest() ledger.Entry {
	requests := c.entries(ledger.Request)
	return requests[len(requests)-1]
}

// heldFor requires the category of the last request, and rejects it.
func (c *cluster) heldFor(want action.Category) {
	c.t.Helper()
	request := c.lastRequest()
	if request.Category != want || request.Door != action.Admission || request.By != "apiserver" {
		c.t.Fatalf("the request is %+v, want the category %s", request, want)
	}
	c.ok("review", "reject", string(request.Action))
}

func (c *cluster) staleTier() {
	c.must("ungated", "", deployOf("stale", "control", 6)...)
	c.stores("stale", "control", "6")

	c.refused("agent", "review_pending", deployOf("stale", "web", 6)...)
	c.stores("stale", "web", "none")
	c.heldFor(action.Fault)
	c.must("agent", "", deployOf("stale", "web", 2)...)
	c.stores("stale", "web", "2")
}

func (c *cluster) jointGap() {
	c.refused("agent", "review_pending", deployOf("stale", "costly", 1)...)
	c.stores("stale", "costly", "none")
	c.heldFor(action.Joint)
	c.must("agent", "", deployOf("stale", "cheap", 1)...)
	c.stores("stale", "cheap", "1")

	// The cluster's own rules pass it as it stands, with the other tier, and with drift, but not with both.
	c.must("ungated", "", deployOf("stale", "costly", 1)...)
	c.stores("stale", "costly", "1")
	c.must("ungated", "", deployOf("fresh", "costly", 1)...)
	c.must("ungated", "", deployOf("stale", "drifted", 1)...)
	c.refused("ungated", "too costly", deployOf("fresh", "drifted", 1)...)
}

func (c *cluster) waysToScale() {
	c.must("ungated", "", deployOf("fresh", "control", 2)...)
	c.must("ungated", "", "scale", "deployment/control", "-n", "fresh", "--replicas=6")
	c.stores("fresh", "control", "6")

	c.must("agent", "", deployOf("fresh", "web", 2)...)
	c.refused("agent", "(denied, action", "scale", "deployment/web", "-n", "fresh", "--replicas=6")
	c.stores("fresh", "web", "2")
	for _, replicas := range []string{"0", "3"} {
		c.must("agent", "", "scale", "deployment/web", "-n", "fresh", "--replicas="+replicas)
		c.stores("fresh", "web", replicas)
	}

	// Here the cluster's own rules would pass each.
	c.write("six.json", strings.Replace(c.must("admin", "", "get", "deployment/web", "-n", "stale", "-o", "json"), `"replicas": 2`, `"replicas": 6`, 1))
	for _, way := range [][]string{
		{"scale", "deployment/web", "--current-replicas=2", "--replicas=6"},
		{"patch", "deployment/web", "-p", `{"spec":{"replicas":7}}`},
		{"patch", "deployment/web", "--type=json", "-p", `[{"op":"replace","path":"/spec/replicas","value":8}]`},
		{"replace", "--validate=false", "-f", "six.json"},
		{"apply", "--validate=false", "--server-side", "--force-conflicts", "-f", "six.json"},
	} {
		c.refused("agent", "review_pending", append(way, "-n", "stale")...)
	}
	c.write("autoscaler.yaml", asYAML+`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 6, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	c.refused("agent", "(denied, action", "create", "--validate=false", "-f", "autoscaler.yaml", "-n", "stale")
	c.refused("agent", "(denied, action", "patch", "configmap/limits", "-n", "fresh", "-p", `{"data":{"tier":"lax"}}`)
	c.stores("stale", "web", "2")
}

func (c *cluster) evict(name string, query string) []string {
	c.write("eviction.json", fmt.Sprintf(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":%q}}`, name))
	return []string{"create", "--raw", "/api/v1/namespaces/fresh/pods/" + name + "/eviction" + query, "-f", "eviction.json"}
}

func (c *cluster) subresources() {
	c.refused("agent", "review_pending", "exec", "a", "-n", "fresh", "--", "cat", "/etc/shadow")
	if shown := c.ok("review", "show", string(c.lastRequest().Action)); !strings.Contains(shown, "cluster/pods/exec") || !strings.Contains(shown, "/etc/shadow") {
		c.t.Errorf("the reviewer sees %s", shown)
	}
	c.refused("agent", "(denied, action", "get", "--raw", "/api/v1/namespaces/fresh/pods/a/proxy/")
	c.refused("agent", "(denied, action", "create", "token", "ungated", "-n", "proviso")
	c.refused("agent", "(denied, action", "patch", "deployment/web", "-n", "fresh", "--subresource=status", "-p", `{"status":{"replicas":9}}`)
	c.refused("agent", "review_pending", "delete", "--raw", "/apis/apps/v1/namespaces/fresh/deployments")
	c.stores("fresh", "web", "3")
	c.must("agent", "", "auth", "can-i", "create", "pods")
	c.refused("stranger", "no_mandate", "delete", "pod", "a", "-n", "fresh")
}

func (c *cluster) dryRuns() {
	requests := len(c.entries(ledger.Request))
	c.must("agent", "", deployOf("fresh", "rehearsed", 2, "--dry-run=server")...)
	c.refused("agent", "review_needed", deployOf("stale", "rehearsed", 6, "--dry-run=server")...)
	c.stores("fresh", "rehearsed", "none")

	// This is not among the dry runs.
	c.write("token.json", `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest"}`)
	c.refused("agent", "(denied, action", "create", "--raw", "/api/v1/namespaces/proviso/serviceaccounts/ungated/token?dryRun=All", "-f", "token.json")
	if n := len(c.entries(ledger.Request)); n != requests || len(c.entries(ledger.DryRun)) != 2 {
		c.t.Errorf("the dry runs made %d requests, and the entries %+v", n-requests, c.entries(ledger.DryRun))
	}
	c.must("agent", "", c.evict("b", "?dryRun=All")...) // which takes nothing from the budget of one
	c.must("agent", "", c.evict("b", "")...)
	c.refused("agent", "budget_exhausted", c.evict("c", "")...)
	if pods := c.must("admin", "", "get", "pods", "-n", "fresh", "-o", "name"); pods != "pod/a\npod/c\n" {
		c.t.Errorf("the pods are %s", pods)
	}
}

// secret also shows that the same request again uses an approval, and another does not.
func (c *cluster) secret() {
	const password = "correct-horse-battery"
	apply := func(value string) []string {
		c.write("secret.yaml", asYAML+`{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: fresh}, stringData: {password: `+value+`}}`)
		return []string{"apply", "--validate=false", "-f", "secret.yaml"}
	}
	c.refused("agent", "review_pending", apply(password)...)
	c.ok("review", "approve", string(c.lastRequest().Action))
	c.refused("agent", "review_pending", apply("another")...)
	c.must("agent", "", append(apply(password), "--dry-run=server")...)
	c.must("agent", "", apply(password)...)
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	if got := c.must("admin", "", "get", "secret/db", "-n", "fresh", "-o", "jsonpath={.data.password}"); got != encoded {
		c.t.Errorf("the cluster has %q", got)
	}
	c.refused("agent", "review_pending", "delete", "secret/db", "-n", "fresh")
	for _, path := range must(filepath.Glob(filepath.Join(c.dir, ".proviso", "*.db*"))) {
		if data := string(must(os.ReadFile(path))); strings.Contains(data, password) || strings.Contains(data, encoded) {
			c.t.Errorf("%s holds the Secret's value", path)
		}
	}
}

func (c *cluster) awaitOutcomes() {
	eventually(c.t, "the audit events have settled every write", func() bool {
		var open []struct{ State action.State }
		check(json.Unmarshal([]byte(c.ok("action", "list", "--json")), &open))
		return !slices.ContainsFunc(open, func(a struct{ State action.State }) bool { return a.State.InDoubt() })
	})
}

func (c *cluster) down() {
	c.refused("agent", "already exists", deployOf("fresh", "web", 1)...)
	c.awaitOutcomes()
	if outcomes := c.entries(ledger.Outcome); outcomes[len(outcomes)-1].Outcome != action.Rejected {
		c.t.Errorf("a write that the cluster refused is %+v", outcomes[len(outcomes)-1])
	}
	c.gateway.kill()
	c.refused("agent", "failed calling webhook", deployOf("fresh", "meanwhile", 1)...)
	c.stores("fresh", "meanwhile", "none")
	c.must("ungated", "", deployOf("fresh", "meanwhile", 1)...)
	c.must("admin", "", "delete", "deployment/meanwhile", "-n", "fresh")
}

func (c *cluster) held() {
	c.write("proviso.yaml", strings.Replace(string(must(os.ReadFile(filepath.Join(c.dir, "proviso.yaml")))), "review: {hold: 0s}\n", "", 1))
	c.startGateway()
	before, passed := c.lastRequest().Index, make(chan bool, 1)
	go func() {
		_, ok := c.kubectl("agent", "", "scale", "deployment/web", "-n", "stale", "--replicas=5")
		passed <- ok
	}()
	eventually(c.t, "the request waits", func() bool { return c.lastRequest().Index > before })
	c.ok("review", "approve", string(c.lastRequest().Action))
	if !receive(c.t, passed) {
		c.t.Error("the request failed, though it was approved while it was held")
	}
	c.stores("stale", "web", "5")
}

func (c *cluster) stopped(id string) {
	c.awaitOutcomes()
	if a := (&world{deployment: c.deployment}).account(id, "0s"); a.Status != "stopped" {
		c.t.Errorf("the stop is %+v", a)
	}
	c.refused("agent", "mandate_revoked", deployOf("fresh", "late", 1)...)
	c.refused("agent", "mandate_revoked", "scale", "deployment/web", "-n", "fresh", "--replicas=1")
	c.refused("agent", "mandate_revoked", "delete", "pod", "a", "-n", "fresh")
	c.refused("agent", "mandate_revoked", "exec", "a", "-n", "fresh", "--", "true")
	c.stores("fresh", "late", "none")
	c.stores("fresh", "web", "3")
	c.must("ungated", "", deployOf("fresh", "late", 1)...)
}
