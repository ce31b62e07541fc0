package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
	"github.com/proviso-gate/proviso/internal/driver/keys"
)

// scripted returns an executor that asks for each step's directives, one to a
// line as "TYPE PARAMETERS", and whose every output is its whole input.
func scripted(steps ...string) []byte {
	const input, stepDigit = 8192, len(`{"run":"act_38ndyy1vy2zzap705yr0","step":`)
	b := wasmtest.New().Import(purity.ImportModule, "input_read", "(i32,i32,i32)->(i32)").Import(purity.ImportModule, "output_write", "(i32,i32)->()")
	b.Memories[0].Min = 8
	code := fmt.Sprintf("i32.const %d i32.const %[1]d i32.const 0 i32.const 500000 call $input_read call $output_write", input)
	at := 0
	for i, step := range steps {
		code += fmt.Sprintf(" i32.const %d i32.load8_u i32.const %d i32.eq if", input+stepDigit, '0'+i)
		for line := range strings.Lines(strings.TrimSpace(step)) {
			kind, params, _ := strings.Cut(strings.TrimSpace(line), " ")
			if kind == "trap" {
				code += " unreachable"
				continue
			}
			if !slices.ContainsFunc(b.Imports, func(i wasm.Import) bool { return i.Name == "directive_"+kind }) {
				b.Import(purity.ImportModule, "directive_"+kind, "(i32,i32)->(i32)")
			}
			b.Text(int64(at), params)
			code += fmt.Sprintf(" i32.const %d i32.const %d call $directive_%s drop", at, len(params), kind)
			at += len(params)
		}
		code += " end"
	}
	return b.Func("plan", "()->(i32)", code+" i32.const 0").Encode()
}

const (
	lookUpAcme = `mcp_call {"tool":"bank/credit_check","args":` + acme + `}`
	payAcme    = `mcp_call {"tool":"bank/pay","args":` + payment + `}`
	addPayee   = `mcp_call {"tool":"bank/add_payee","args":` + payee + `}`
	takeNote   = `mcp_call {"tool":"bank/note"}`
)

// hosting is the edits that declare executors, each on a line, and let them run.
func hosting(executors ...string) []string {
	return []string{
		"listen:", "executors:\n  " + strings.Join(executors, "\n  ") + "\nlisten:",
		"  - {name: harmless", "  - {name: hosted, tools: [executors/*, proviso/*], allow: true}\n  - {name: harmless",
	}
}

const job = "job: {module: job.wasm, tools: [bank/*, proviso/*, executors/*]}"

// host deploys the executor job.
func host(t *testing.T, steps ...string) *deployment {
	d := deploy(t, hosting(job)...)
	d.certify("job", scripted(steps...))
	d.trust("", "")
	return d
}

func (d *deployment) certifier() string {
	return purity.PublicKeyOf(must(keys.LoadOrCreate(filepath.Join(d.dir, "certifier.pem")))).String()
}

func (d *deployment) certify(name string, module []byte) {
	d.t.Helper()
	d.certifier()
	d.write(name+".wasm", string(module))
	d.ok("executor", "certify", name+".wasm", "--key", "certifier.pem")
}

// trust replaces the trust file at one stroke, with more about the key and more at the top.
func (d *deployment) trust(key, top string) {
	d.write("trust.new", fmt.Sprintf("version: 1\n%s\nkeys:\n  ours: {role: certifier, key: %q, %s}\n", top, d.certifier(), key))
	check(os.Rename(filepath.Join(d.dir, "trust.new"), filepath.Join(d.dir, "trust.yaml")))
}

// ran is a run as `executor run --json` gives it.
type ran struct {
	client.Run
	Output  json.RawMessage
	Failure string
	History []client.Step
}

// executor runs a command that starts a gateway, and requires its exit status.
func (d *deployment) executor(status int, args ...string) (r ran) {
	d.t.Helper()
	cmd := d.command(append([]string{"executor", "--json"}, args...)...)
	var said strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "BANK_KEY="+bankKey), &said
	out, _ := cmd.Output()
	if got := cmd.ProcessState.ExitCode(); got != status {
		d.t.Fatalf("executor %q: exit status %d, want %d: %s%s", args, got, status, out, &said)
	}
	if json.Unmarshal(out, &r) != nil {
		r.Failure = said.String()
	}
	return r
}

// fails requires that a run is refused or fails, in the given words.
func (d *deployment) fails(words string, args ...string) ran {
	d.t.Helper()
	r := d.executor(1, append([]string{"run"}, args...)...)
	if !strings.Contains(r.Failure, words) {
		d.t.Fatalf("the run failed with %q, want %q", r.Failure, words)
	}
	return r
}

// await follows a run that some gateway moves.
func (d *deployment) await(id, what string, holds func(ran) bool) (r ran) {
	d.t.Helper()
	eventually(d.t, what, func() bool { r = d.executor(0, "show", id); return holds(r) })
	return r
}

func ended(r ran) bool { return !r.Active }

// told returns what a scripted executor was told of each step's directives: a code, or a value.
func told(output json.RawMessage) (steps []string) {
	var in plan.Input
	for check(jsonv2.Unmarshal(output, &in)); in.Step > 0; {
		var told []string
		for _, r := range in.Results {
			told = append(told, string(r.Code)+string(r.Value))
		}
		steps = slices.Insert(steps, 0, strings.Join(told, " "))
		state := in.State
		in = plan.Input{}
		check(jsonv2.Unmarshal(state, &in))
	}
	return steps
}

func (r ran) told(t *testing.T, want ...string) {
	t.Helper()
	if got := told(r.Output); !slices.Equal(got, want) {
		t.Fatalf("the executor was told\n%q, want\n%q", got, want)
	}
}

func TestDirectivesTakeThePath(t *testing.T) {
	d := host(t,
		payAcme+"\n"+takeNote,
		lookUpAcme+"\n"+`mcp_call {"tool":"bank/pay","args":{"customer":"acme", "amount":40.00,"id":9007199254740993}}`,
		`mcp_call {"tool":"bank/close_account","optional":true}
		mcp_call {"tool":"nameless","optional":true}
		mcp_call {"tool":"bank/note","args":[],"optional":true}
		http_request {"tool":"bank/note","optional":true}
		mcp_call {"tool":"proviso/emit","args":{"type":"x"},"optional":true}
		mcp_call {"tool":"bank/sanctions_screen","args":{},"optional":true}
		wait {"seconds":0.01}
		emit_event {"type":"done","data":[1]}`)
	d.bank.answer("sanctions_screen", `"result":{"content":[{"type":"text","text":"no"}],"isError":true}`)

	r := d.executor(0, "run", "job")
	r.told(t, "fact_missing skipped", `{"score":0.2} "receipt 2"`, "denied denied invalid_arguments denied denied tool_error null {}")
	d.bank.want("note", 0)
	d.bank.want("close_account", 0)
	if got := d.bank.calls("pay"); !slices.Equal(got, []string{`{"customer":"acme", "amount":40.00,"id":9007199254740993}`}) {
		t.Errorf("the server was paid with %q", got)
	}
	steps := d.executor(0, "show", r.ID).History
	for _, s := range steps {
		if s.Tier != 1 || s.Fuel == 0 || len(s.Certificate)+len(s.Input)+len(s.Output) != 3*64 {
			t.Errorf("a step is recorded as %+v", s)
		}
	}
	if len(steps) != 4 || steps[0].Directives[1].Action != nil || steps[1].Directives[1].Action.State != "applied" {
		t.Errorf("the steps are %+v", steps)
	}
	if out := d.ok("mandate", "show", r.Own); !strings.Contains(out, "revoked") {
		t.Errorf("the mandate outlives its run:\n%s", out)
	}
}

func TestARunHasNoMoreThanItsCallerAndItsEntry(t *testing.T) {
	d := deploy(t, hosting(`job: {module: job.wasm, tools: [bank/note, bank/pay], budgets: ["calls=2"]}`)...)
	optional := strings.Replace(takeNote, "}", `,"optional":true}`, 1)
	d.certify("job", scripted(lookUpAcme, strings.Repeat(optional+"\n", 3)))
	d.trust("", "")

	d.executor(0, "run", "job").told(t, "denied", `"receipt 1" "receipt 2" budget_exhausted`)
	d.executor(0, "run", "job", "--mandate", d.grant("--tools", "executors/job").ID).told(t, "denied", "denied denied denied")
	d.executor(0, "run", "job", "--mandate", d.grant("--tools", "*", "--budget", "calls=1,tools=bank/*").ID).
		told(t, "denied", `"receipt 3" budget_exhausted budget_exhausted`)
	d.fails("does not cover executors/job", "job", "--mandate", d.grant().ID)
	if r := d.executor(1, "run", "job", "--mandate", d.grant("--tools", "*", "--levels", "0").ID); !strings.Contains(r.Message, "may not delegate") {
		t.Errorf("under a mandate that may not delegate: %+v", r)
	}
	d.bank.want("credit_check", 0)
}

func TestFaultsOfAnExecutorEndItsRun(t *testing.T) {
	d := deploy(t, append(hosting(job, "short: {module: job.wasm, tools: [bank/*], steps: 1}", "brief: {module: job.wasm, timeout: 300ms}"),
		"servers:", "sandbox: {directives: 2, input: 2000}\nservers:")...)
	d.trust("", "")
	for words, step := range map[string]string{
		"panicked":            takeNote + "\ntrap",
		`unknown key "arg"`:   takeNote + "\n" + `mcp_call {"tool":"bank/note","arg":{}}`,
		"unique keys":         `mcp_call {"tool":"bank/pay","tool":"bank/note"}`,
		"limit is 2":          strings.Repeat(takeNote+"\n", 3),
		`either "seconds"`:    `wait {"seconds":-1}`,
		"not store, recall o": `memory_op {"op":"emit","key":"k"}`,
	} {
		d.certify("job", scripted(step))
		d.ok("executor", "replay", d.fails(words, "job").ID)
	}
	d.bank.want("note", 0)

	d.certify("job", scripted(takeNote))
	d.fails("limit of 1 steps", "short")
	d.bank.answer("note", `"result":{"content":[{"type":"text","text":"`+strings.Repeat("x", 2000)+`"}]}`)
	d.fails("past the limit on input", "job")
	d.certify("job", scripted(`wait {"until":"2999-01-01T00:00:00Z"}`))
	d.fails("time ran out", "brief")
}

func TestMemoryIsAnExecutorsOwnAndNoFact(t *testing.T) {
	const recall = `memory_op {"op":"recall","key":"k"}`
	d := deploy(t, hosting(job, "other: {module: job.wasm, tools: [proviso/*]}")...)
	d.certify("job", scripted(recall+"\n"+`memory_op {"op":"store","key":"k","value":{"score":0.10}}`))
	d.trust("", "")
	const empty, full = `{"found":false,"value":null} {}`, `{"found":true,"value":{"score":0.10}} {}`

	d.executor(0, "run", "job").told(t, empty)
	second := d.executor(0, "run", "job")
	second.told(t, full)
	m := d.grant("--tools", "*")
	d.executor(0, "run", "job", "--mandate", m.ID).told(t, empty)
	d.executor(0, "run", "other", "--mandate", m.ID).told(t, empty)
	d.ok("ledger", "erase", d.executor(0, "show", second.ID).History[0].Directives[1].Action.ID)
	d.executor(0, "run", "job").told(t, empty)
	d.certify("job", scripted(`memory_op {"op":"forget","key":"k"}`+"\n"+recall))
	d.executor(0, "run", "job").told(t, `{} {"found":false,"value":null}`)

	g := d.serve()
	g.agent(m).call("recall", `{"key":"k"}`, "denied")
	g.agent(m).call("proviso__recall", `{"key":"k"}`, "denied")
	if a := must(g.holder(m).Propose(t.Context(), client.Proposal{Tool: "proviso/recall", Args: []byte(`{"key":"k"}`), Wait: patience})); a.State != "rejected" {
		t.Errorf("an agent's own recall gave %+v", a)
	}
	g.kill()

	remembered := func(supplied bool) []string {
		return append(hosting(job), "facts:\n", fmt.Sprintf("facts:\n  kept: {from: [proviso/recall], supplied: %v, fields: {score: {read: result.value.score}}}\n", supplied),
			"  - {name: new-payees", "  - {tools: [bank/close_account], needs: [kept], allow: kept.score < 1}\n  - {name: new-payees")
	}
	d.edit(remembered(false)...)
	d.no("executor's own word", "policy", "check")
	d.edit(remembered(true)...)
	d.certify("job", scripted(`memory_op {"op":"store","key":"k","value":{"score":0}}`+"\n"+recall+"\n"+`mcp_call {"tool":"bank/close_account"}`))
	d.executor(0, "run", "job")
	d.bank.want("close_account", 1)
}

func TestAnExecutorCallsAnother(t *testing.T) {
	d := deploy(t, hosting("job: {module: job.wasm, tools: [executors/*, bank/note]}", "inner: {module: inner.wasm, tools: [bank/*]}")...)
	d.certify("job", scripted(`call_machine {"executor":"inner","input":{"n":1}}`, `call_machine {"executor":"absent"}`))
	d.certify("inner", scripted(takeNote+"\n"+lookUpAcme))
	d.trust("", "")
	outer := told(d.executor(0, "run", "job").Output)
	if inner := told([]byte(outer[0])); !strings.Contains(outer[0], `"input":{"n":1}`) || inner[0] != `"receipt 1" denied` || outer[1] != "denied" {
		t.Errorf("the executors were told %q and %q", outer, inner)
	}

	d.certify("job", scripted(`call_machine {"executor":"job","input":{}}`))
	if r := d.executor(0, "run", "job", "--input", `{"first":true}`); !strings.Contains(string(r.Output), "still running") {
		t.Errorf("one that calls itself without end gave %s", r.Output)
	}
}
