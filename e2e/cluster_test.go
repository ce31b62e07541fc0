package e2e

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// cluster is a real API server and etcd, and a gateway, set up with the files that
// are shipped. It has no nodes or controllers, so what it stores is the whole effect.
type cluster struct {
	*deployment
	gateway      *process
	address, api string            // the gateway's and the API server's
	tokens       map[string]string // by user
}

const shipped = "../deploy/kubernetes"

// newCluster makes the edits in the shipped files, besides those that any user must make.
func newCluster(t *testing.T, edits ...string) *cluster {
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl"} {
		testenv.Need(t, program)
	}
	c := &cluster{deployment: &deployment{t: t, dir: t.TempDir()}, address: must(testenv.FreeAddress()), api: must(testenv.FreeAddress()), tokens: map[string]string{"admin": "the-admin's-token"}}
	certificate, key := selfSigned()
	c.write("gateway.crt", certificate)
	c.write("gateway.key", key)
	edit := strings.NewReplacer(append(edits,
		"proviso.example.com", c.address, "listen: :443", "listen: "+c.address, "kubernetes.example.com", c.api, "/etc/kubernetes/proviso", c.dir,
		"# caBundle", "caBundle", "# certificate-authority", "certificate-authority", "BASE64", base64.StdEncoding.EncodeToString([]byte(certificate)))...)
	for _, path := range must(fs.Glob(os.DirFS(shipped), "*/*")) {
		c.write(filepath.Base(path), edit.Replace(string(must(os.ReadFile(filepath.Join(shipped, path))))))
	}
	c.write("token", c.credential("apiserver", "enforcer"))
	c.write("users.csv", c.tokens["admin"]+",admin,admin,system:masters\n")

	etcd, peer := "http://"+must(testenv.FreeAddress()), "http://"+must(testenv.FreeAddress())
	c.daemon("etcd", "--data-dir=etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer, "--unsafe-no-fsync")
	_, port, _ := net.SplitHostPort(c.api)
	c.daemon("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--cert-dir=certs",
		"--tls-cert-file=gateway.crt", "--tls-private-key-file=gateway.key", "--token-auth-file=users.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local", "--service-account-key-file=gateway.crt", "--service-account-signing-key-file=gateway.key",
		"--disable-admission-plugins=ServiceAccount", // which waits for a controller's work
		"--admission-control-config-file=admission.yaml",
		"--audit-policy-file=audit-policy.yaml", "--audit-webhook-config-file=audit.kubeconfig", "--audit-webhook-batch-max-wait=100ms")
	c.until("the API server is ready", "admin", "check passed", "get", "--raw", "/readyz?verbose")
	c.must("admin", "", "apply", "--validate=false", "-f", "accounts.yaml", "-f", "webhook.yaml")
	c.tokens["gateway"], c.tokens["agent"] = c.accountToken("proviso", "gateway"), c.accountToken("proviso-agents", "deployer")
	return c
}

func (c *cluster) daemon(program string, args ...string) {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	log := must(os.Create(filepath.Join(c.dir, program+".log")))
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, log, log
	check(cmd.Start())
	c.t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
		check(log.Close())
		if text := must(os.ReadFile(log.Name())); c.t.Failed() {
			c.t.Logf("the end of %s's log:\n%s", program, text[max(0, len(text)-1500):])
		}
	})
}

func (c *cluster) startGateway() {
	cmd := exec.CommandContext(c.t.Context(), binary, "serve")
	cmd.Dir = c.dir
	cmd.Env = append(cmd.Environ(), "KUBE_TOKEN="+c.tokens["gateway"], "SSL_CERT_FILE="+filepath.Join(c.dir, "gateway.crt"))
	c.gateway = c.start(cmd)
	eventually(c.t, "the gateway listens", func() bool { return strings.Contains(c.gateway.logged(), c.address+"/mcp") })
}

func (c *cluster) accountToken(namespace, name string) string {
	return strings.TrimSpace(c.must("admin", "", "create", "token", name, "-n", namespace))
}

// kubectl reads no configuration but its flags.
func (c *cluster) kubectl(user, input string, args ...string) (out string, ok bool) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "kubectl", append([]string{
		"--kubeconfig=" + os.DevNull, "--cache-dir=cache", "--server=https://" + c.api, "--certificate-authority=gateway.crt", "--token=" + c.tokens[user],
	}, args...)...)
	cmd.Dir, cmd.Stdin = c.dir, strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err == nil
}

func (c *cluster) must(user, input string, args ...string) string {
	c.t.Helper()
	out, ok := c.kubectl(user, input, args...)
	if !ok {
		c.t.Fatalf("as %s, kubectl %q: %s", user, args, out)
	}
	return out
}

// refused requires that the request fails with those words.
func (c *cluster) refused(user, words string, args ...string) {
	c.t.Helper()
	if out, ok := c.kubectl(user, "", args...); ok || !strings.Contains(out, words) {
		c.t.Fatalf("as %s, kubectl %q: %s\nwant a failure with %q", user, args, out, words)
	}
}

func (c *cluster) until(what, user, words string, args ...string) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		time.Sleep(200 * time.Millisecond) // each look costs the server more than it takes
		out, _ := c.kubectl(user, "", args...)
		return strings.Contains(out, words)
	})
}

func deployOf(namespace, name string, replicas int, flags ...string) []string {
	return append([]string{"create", "deployment", name, "-n", namespace, "--image=app", fmt.Sprint("--replicas=", replicas)}, flags...)
}

// stores requires what the cluster holds of a Deployment: its replicas, or "none".
func (c *cluster) stores(namespace, name, want string) {
	c.t.Helper()
	out := c.must("admin", "", "get", "deployment", name, "-n", namespace, "--ignore-not-found", "-o", "jsonpath={.spec.replicas}")
	if got := cmp.Or(out, "none"); got != want {
		c.t.Fatalf("the cluster has %s of %s/%s, want %s", got, namespace, name, want)
	}
}
