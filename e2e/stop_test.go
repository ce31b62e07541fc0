package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/verify"
)

func TestStopAsksServersItselfWhileNoGatewayRuns(t *testing.T) {
	w := newWorld(t, "")
	p, m := w.gateway(), w.grant()
	w.queue(p.holder(m), "traceable", "rent", holdBack, time.Time{})
	eventually(t, "the sink holds the payment", func() bool { return w.sink.counts().Held == 1 })
	p.kill()
	w.sink.release()

	w.no(`"kind":"unfollowed"`, "stop", m.ID, "--wait", "0s", "--json")
	w.write("policy.yaml", "broken")
	w.no("none could be started", "stop", m.ID, "--wait", "1h", "--json")
	w.write("policy.yaml", sinkPolicy)
	if out := w.ok("stop", m.ID, "--wait", "1h"); !strings.Contains(out, "applied, known by a look-up") {
		t.Errorf("got %s", out)
	}
	w.paid("rent", 1)
}

func TestReportSaysWhenItIsOutOfDate(t *testing.T) {
	w := newWorld(t, "")
	p, m, other := w.gateway(), w.grant(), w.grant()
	ours := p.agent(w.grant("--parent", m.ID)).call("pay", order("a", dropAnswer), "outcome_uncertain")
	theirs := p.agent(other).call("pay", order("b", dropAnswer), "outcome_uncertain")
	w.stop(m.ID, "0s", "unknown", "unknown")
	first := fmt.Sprint(w.report(m.ID).Entry)

	resolve := func(r reply) { w.ok("action", "resolve", r.action, "--outcome", "applied", "--note", "seen") }
	resolve(theirs)
	if out, _ := w.run("report", m.ID); strings.Contains(out, "out of date") {
		t.Errorf("after news of another tree: %s", out)
	}
	resolve(ours)
	w.no("run `proviso stop "+m.ID+"` again", "report", m.ID)
	w.stop(m.ID, "0s", "stopped", "attested")
	w.no("gives a newer one", "report", m.ID, "--entry", first)
}

func TestAStoppedReportThatALateAnswerContradictsSaysNo(t *testing.T) {
	w := newWorld(t, "")
	w.judged = true // the person's word is false on purpose, which the judge would find
	w.timeOut("1s")
	p, m := w.gateway(), w.grant()
	lost := p.agent(m).call("pay", order("rent", holdBack), "outcome_uncertain")
	w.ok("action", "resolve", lost.action, "--outcome", "rejected", "--note", "not in the book")
	w.stop(m.ID, "0s", "stopped", "attested")
	w.ok("report", m.ID)
	w.sink.release()
	eventually(t, "the answer comes", func() bool { return len(w.entries(ledger.Late)) == 1 })
	w.no("this report is out of date", "report", m.ID)
}

func TestInterruptedStopSaysThatTheCutStands(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt on Windows")
	}
	w := newWorld(t, "")
	w.write("proviso.yaml", "version: 1\nsources: {cron: {command: unasked, lag: 10m}}\n")
	p := w.start(w.command("stop", w.grant().ID))
	eventually(t, "the stop is under way", func() bool { return len(w.entries(ledger.Incident)) == 1 })
	check(p.cmd.Process.Signal(os.Interrupt))
	receive(t, p.ended)
	if !strings.Contains(p.logged(), "is revoked, and that cut stands") || p.cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("it ended with %v and said %s", p.cmd.ProcessState, p.logged())
	}
}

// report returns the latest report, whatever its status.
func (w *world) report(id string) (r report.Report) {
	out, _ := w.command("report", id, "--json").Output()
	check(json.Unmarshal(out, &r))
	return r
}

func TestAuditorReadsEvidenceButCannotStop(t *testing.T) {
	w := newWorld(t, "")
	p, m := w.gateway(), w.grant()
	queued := w.queue(p.holder(m), "pay", "rent", "", time.Now().Add(time.Hour))
	auditor := must(client.NewOperator(p.config(w.credential("eve", "auditor"))))

	_, err := auditor.Stop(t.Context(), m.ID, client.StopRequest{})
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != http.StatusForbidden {
		t.Fatalf("got %v", err)
	}
	made := must(w.administrator()(p).Stop(t.Context(), m.ID, client.StopRequest{WaitSeconds: 30}))
	if r := must(auditor.Report(t.Context(), m.ID, 0)); string(r.JSON) != string(made.JSON) || r.Status != "stopped" || r.Items[0].Action != queued.ID {
		t.Errorf("got %s", r.JSON)
	}

	key := strings.TrimSpace(w.ok("ledger", "key"))
	export := must(auditor.Export(t.Context(), client.Contents{}))
	defer export.Close()
	must(verify.Export(export, key))
	archive := must(auditor.Evidence(t.Context(), m.ID, made.Entry))
	defer archive.Close()
	check(os.WriteFile(filepath.Join(w.dir, "incident.zip"), must(io.ReadAll(archive)), 0o600))
	w.ok("verify", "incident.zip", "--key", key)
}
