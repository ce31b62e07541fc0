package e2e

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// The command ends with its run, which would leave another's call in doubt.
func TestACommandMovesOnlyItsOwnRun(t *testing.T) {
	d := host(t, takeNote)
	other := d.detach()
	d.executor(0, "run", "job", "--input", `{"n":2}`)
	if r := d.executor(0, "show", other); r.State != "queued" {
		t.Errorf("the other run is %s", r.State)
	}
}

func TestSlowStepsLeaveWorkersForOtherActions(t *testing.T) {
	if runtime.GOOS == "windows" {
		testenv.Skip(t, "its native executor is a shell script")
	}
	d := deploy(t, hosting("slow: {tier: 3, command: sh, args: [slow.sh]}")...)
	d.write("slow.sh", `while kill -0 $PPID; do sleep 2; done`)
	d.trust("", "tier: 3")
	g := d.serve()
	defer g.kill()
	agent := g.holder(d.grant("--tools", "*"))
	const runs = 70
	for i := range runs {
		must(agent.Propose(t.Context(), client.Proposal{Tool: "executors/slow", Args: fmt.Appendf(nil, `{"n":%d}`, i)}))
	}
	eventually(t, "all have begun", func() bool { return len(d.entries(ledger.Run)) == runs })
	a := must(agent.Propose(t.Context(), client.Proposal{Tool: "bank/note", Wait: patience}))
	if steps := len(d.entries(ledger.Step)); a.State != "applied" || steps > 0 {
		t.Errorf("an action behind them is %s, after %d of their steps", a.State, steps)
	}
}

// The retry must not be told that nothing was sent.
func TestAnAgentRetriesARunWhoseResultWasErased(t *testing.T) {
	d := host(t, addPayee, "trap")
	agent := d.serve().agent(d.grant("--tools", "*"))
	ctx, leave := context.WithCancel(t.Context())
	gone := agent.begin(ctx, "job", `{}`)
	request := d.pending()
	leave()
	expect(t, gone, "no reply")
	d.ok("review", "approve", request)
	id := string(d.entries(ledger.Run)[0].Action)
	d.await(id, "it ends", ended)
	d.ok("ledger", "erase", id)
	if r := agent.call("job", `{}`, ""); !strings.Contains(r.text, "erased") || !strings.Contains(r.text, "stands") {
		t.Errorf("the retry got %s", r.raw)
	}
}

func TestErasingARunErasesWhatItAskedFor(t *testing.T) {
	const private = "Ada Lovelace"
	d := deploy(t, hosting(job, "inner: {module: inner.wasm, tools: [proviso/*]}")...)
	d.certify("job", scripted(`call_machine {"executor":"inner","input":{"name":"`+private+`"}}`+"\n"+`mcp_call {"tool":"bank/absent","args":{"name":"`+private+`"}}`))
	d.certify("inner", scripted(`emit_event {"type":"seen","data":"`+private+`"}`))
	d.trust("", "")
	d.ok("ledger", "erase", d.executor(0, "run", "job").ID)
	var left int
	check(d.database().QueryRowContext(t.Context(), `SELECT count(*) FROM payloads WHERE instr(data, CAST(? AS BLOB)) > 0`, private).Scan(&left))
	if left > 0 {
		t.Errorf("%d payloads still hold it", left)
	}
	d.ok("ledger", "verify")
}

func TestARunThatCannotOutlastItsWaitSaysSo(t *testing.T) {
	d := host(t, `wait {"until":"2999-01-01T00:00:00Z"}`)
	id := d.detach()
	d.serve()
	d.await(id, "it waits", func(r ran) bool { return r.Due.Year() == 2999 })
	if out := d.ok("executor", "show", id); !strings.Contains(out, "its time runs out") {
		t.Errorf("got %s", out)
	}
}

func TestARunSaysWhatWentWrongInPlainLines(t *testing.T) {
	d := host(t, "trap")
	d.edit(append(hosting(job), "servers:\n", "servers:\n  absent: {command: ./absent}\n")...)
	cmd := d.command("executor", "run", "job")
	cmd.Env = append(cmd.Environ(), "BANK_KEY="+bankKey)
	out, _ := cmd.CombinedOutput()
	if got := string(out); strings.Contains(got, "level=") || strings.Contains(got, "policy.yaml") || !strings.Contains(got, "before it asked for anything") {
		t.Errorf("got %s", got)
	}
	if out := d.ok("policy", "check"); !strings.Contains(out, "bank was not asked") || !strings.Contains(out, "BANK_KEY") {
		t.Errorf("without a server's variable, policy check says %s", out)
	}
}
