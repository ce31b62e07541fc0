package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/verify"
)

func TestStopAsksServersItselfWhileNoGatewayRuns(t *testing.T) {
	w := newWorld(t, "")
	p, m := w.gateway(), w.grant()
	w.queue(p.holder(m), "traceable", "rent", holdBack, time.Time{})
	eventually(t, "the sink holds the payment", func() bool { return w.sink.counts().Held == 1 })
	p.kill()
	w.sink.release()

	w.write("policy.yaml", "broken")
	w.no("none could be started", "stop", m.ID, "--wait", "1h")
	w.write("policy.yaml", sinkPolicy)
	if out := w.ok("stop", m.ID, "--wait", "1h"); !strings.Contains(out, "applied, known by a look-up") {
		t.Errorf("got %s", out)
	}
	w.paid("rent", 1)
}

func TestAuditorReadsEvidenceButCannotStop(t *testing.T) {
	w := newWorld(t, "")
	p, m := w.gateway(), w.grant()
	queued := w.queue(p.holder(m), "pay", "rent", "", time.Now().Add(time.Hour))
	var c client.Credential
	check(json.Unmarshal([]byte(w.ok("operator", "add", "eve", "--role", "auditor", "--json")), &c))
	auditor := must(client.NewOperator(p.config(c.Token)))

	_, err := auditor.Stop(t.Context(), m.ID, client.StopRequest{})
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != http.StatusForbidden {
		t.Fatalf("got %v", err)
	}
	made := must(w.administrator()(p).Stop(t.Context(), m.ID, client.StopRequest{WaitSeconds: 30}))
	if r := must(auditor.Report(t.Context(), m.ID, 0)); string(r.JSON) != string(made.JSON) || r.Status != "stopped" || r.Items[0].Action != queued.ID {
		t.Errorf("got %s", r.JSON)
	}

	key := strings.TrimSpace(w.ok("ledger", "key"))
	export := must(auditor.Export(t.Context(), false))
	defer export.Close()
	must(verify.Export(export, key))
	archive := must(auditor.Evidence(t.Context(), m.ID, made.Entry))
	defer archive.Close()
	check(os.WriteFile(filepath.Join(w.dir, "incident.zip"), must(io.ReadAll(archive)), 0o600))
	w.ok("verify", "incident.zip", "--key", key)
}
