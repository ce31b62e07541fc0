package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/proviso-gate/proviso/client"
)

// fetched is what a link on the page would download.
func (b *tab) fetched(selector string) string {
	return evaluate[string](b, fmt.Sprintf(`fetch(document.querySelector(%q).href).then(answer => answer.text())`, selector))
}

func (b *tab) hasRows(want int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelectorAll("tbody tr").length == %d`, want))
}

// restart gives the gateway's servers a new connection, and the gateway another port.
func (s *served) restart() {
	s.gateway.kill()
	s.gateway = s.serve()
	s.url = strings.TrimSuffix(s.gateway.url, "/mcp")
	s.admin = must(client.NewOperator(client.Config{URL: s.url, Token: s.credential("adele", "admin")}))
}

// heldPayment makes a payment that only a wrong label and drift together would forbid.
func (p proposer) heldPayment(args string) string {
	p.s.bank.score("credit_check", jointGap)
	p.do("credit_check", acme, "applied")
	id := p.queue(bankCall("pay", args))
	p.reaches(id, "pending review_pending")
	return id
}

func TestTheViewsWithNothingInThem(t *testing.T) {
	b := serveAPI(t).visitor("bo", "auditor")
	for page, words := range map[string]string{"overview": "No actions in the last day", "activity": "No actions yet", "executors": "No executors"} {
		b.open("/" + page)
		b.shows(words)
		b.inspect("empty-" + page)
	}
}

func TestActivityIsLiveFilteredAndPaged(t *testing.T) {
	s := serveAPI(t)
	b := s.visitor("bo", "auditor")
	b.open("/activity")
	b.shows("No actions yet")

	parent := s.proposer()
	child := s.holding(must(parent.Delegate(s.ctx, client.Terms{Name: "refunds", Tools: []string{"bank/*"}})))
	for i := range 50 {
		parent.queue(bankCall("note", fmt.Sprintf(`{"n":%d}`, i)))
	}
	eventually(t, "the notes are taken", func() bool { return len(gathered(s.admin.Actions(s.ctx, client.ActionFilter{}))) == 0 })
	child.do("pay", payment, "refused fact_missing")
	approved := child.heldPayment(payment)
	b.shows("low-risk-payments · joint pending")
	must(s.admin.Approve(s.ctx, approved, client.Approval{Note: "Known customer."}))
	b.shows("low-risk-payments · joint applied")
	child.do("pay", `{"customer":"acme","amount":-1}`, "refused denied")
	child.reaches(child.queue(bankCall("add_payee", payee)), "pending review_pending")
	b.shows("new-payees pending")
	b.hasRows(50)
	b.press("Next page")
	b.hasRows(5)

	b.open("/activity")
	b.press("refunds")
	b.shows("Actions under refunds")
	b.hasRows(5)
	b.inspect("activity")
	b.fill("[name=tool]", "bank/pay")
	b.fill("[name=verdict]", "deny")
	b.press("Filter")
	b.hasRows(2)
	same(t, "the rows of the export", strings.Count(b.fetched("[download]"), "\n"), 3)
	for query, want := range map[string]int{
		"tool=bank&state=applied&mandate=" + child.ID: 2, "category=joint&mandate=" + parent.ID: 1, "rule=new-payees&since=2020-01-01T00:00": 1,
		"until=2020-01-01T00:00": 0, "tool=mail": 0,
	} {
		same(t, query, b.open("/activity?"+query), http.StatusOK)
		b.hasRows(want)
	}
	same(t, "a time that is none", b.open("/activity?since=noon"), http.StatusBadRequest)
	b.shows(`"noon" is not a time`)

	// Of 55 actions, the notes and the look-up ran unattended.
	b.open("/overview?period=hour")
	b.shows("Autonomy 92.7%", "Actions 55", "2 1 waiting", "1 approved, 0 rejected", "positive-amounts")
	b.inspect("overview")
	b.press("low-risk-payments")
	b.hasRows(1)
	b.press("bank/pay")
	b.shows("Queued", "Put to reviewers", "sanctions_screen", "Approved by ada", "Known customer.", "Committed", "Outcome applied", "receipt", "checked")
	b.press("bank/credit_check")
	b.shows("What it records", `"kind": "intent"`)

	var found []client.ActionSummary
	check(json.Unmarshal([]byte(s.ok("activity", "--category", "joint", "--since", "1h", "--json")), &found))
	if len(found) != 1 || found[0].ID != approved || found[0].MandateName != "refunds" {
		t.Errorf("the command finds %+v", found)
	}
}

func TestAnActionsProofIsReallyChecked(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	id := p.do("note", `{"text":"private"}`, "applied").ID
	b := s.visitor("bo", "auditor")
	b.open("/actions/" + id)
	b.shows("checked", "3 entries and", "private")
	b.inspect("action")
	s.write("proof.jsonl", b.fetched("[href$='payloads=true']"))
	mentions(t, s.ok("verify", "proof.jsonl"), "The proof is valid: 3 entries about "+id)
	s.write("proof.jsonl", strings.Replace(s.ok("ledger", "export", "--action", id, "--payloads"), "private", "public!", 1))
	s.no("changed payload", "verify", "proof.jsonl")

	behind := func(query string) {
		must(s.database().ExecContext(s.ctx, query))
		b.open("/actions/" + id)
	}
	behind(`UPDATE ledger SET entry = replace(entry, '"rule":"harmless"', '"rule":"harmful"')`)
	b.shows("Do not trust this page", "some were rewritten")
	b.lacks("checked")
	behind(`UPDATE ledger SET entry = replace(entry, '"rule":"harmful"', '"rule":"harmless"')`)

	must(s.admin.Erase(s.ctx, client.Erasure{Action: id}))
	b.open("/actions/" + id)
	b.shows("Its payloads were erased", "by the rule harmless", "checked")
	b.lacks("private")
	b.press("entry")
	b.inspect("entry")
}

func TestThePolicysPages(t *testing.T) {
	s := serveAPI(t)
	held := s.proposer().heldPayment(payment)
	b := s.visitor("bo", "auditor")
	b.open("/policy")
	b.shows("positive-amounts", "args.amount <= 5000")
	s.edit("<= 5000", "<= 6000")
	b.shows("args.amount <= 6000")
	b.press("History")
	b.hasRows(2)
	b.inspect("policy-history")
	b.load(chromedp.Click(chromedp.CSS("tbody a")))
	same(t, "the changed lines", evaluate[string](b, `[".bad", ".good"].map(c => document.querySelector(".listing " + c).innerText.slice(-4)).join()`), "5000,6000")
	b.inspect("policy-past")
	b.open("/actions/" + held)
	b.load(chromedp.Click(chromedp.CSS("[href*='/policy/versions/']")))
	b.shows("it is the first policy")

	size := must(s.admin.Ledger(s.ctx)).Entries
	b.open("/actions/" + held)
	b.press("Try it")
	b.press("Decide")
	b.shows("review joint", "Radius 0.06", `"source": "sanctions_screen"`)
	b.inspect("policy-try")
	b.open("/policy/try?tool=bank/pay")
	b.fill("[name=args]", `{"amount": 40`)
	same(t, "half an object", b.press("Decide"), http.StatusBadRequest)
	b.shows("Arguments is not valid JSON")
	same(t, "what was typed", evaluate[string](b, `document.querySelector("[name=args]").value += "}"`), `{"amount": 40}`)
	b.fill("[name=facts]", `{"risk": {"source": "credit_check", "score": 0.2}}`)
	b.press("Decide")
	b.shows("allow robust")
	same(t, "the ledger's size", must(s.admin.Ledger(s.ctx)).Entries, size)
	s.bank.want("pay", 0)
}

func TestATrippedMonitorIsShownAndReset(t *testing.T) {
	d := deploy(t, paymentRule, "{model: m.json}\n    monitor: {rate: 0.001}", "    spent_by: [bank/pay]\n", "")
	d.write("m.json", `{"version": 1, "fields": [{"name": "risk.score", "scale": 1}], "layers": [{"bias": [0.5], "weights": [[-1]]}]}`)
	s := d.serveAPI()
	p := s.proposer()
	s.bank.score("credit_check", safe)
	p.do("credit_check", acme, "applied")
	var truths client.Truths
	for range 6 {
		truths.Truths = append(truths.Truths, client.Truth{Action: p.do("pay", payment, "applied").ID, Truth: "bad"})
	}
	must(s.admin.Tell(s.ctx, truths))

	b := s.visitor("bo", "admin")
	b.open("/overview")
	b.press("its monitor has tripped")
	b.shows("6 proved bad", "m.json")
	b.inspect("policy")
	b.press("Reset")
	b.shows("starts afresh", "holds")
	p.do("pay", payment, "applied")
}

// trap would run a script, act as a formula, and reverse what follows it.
const (
	trap      = `=1+1;@x</pre></textarea><img src=x onerror="throw 1">` + "\u202e"
	trapShown = `=1+1;@x</pre></textarea><img src=x onerror="throw 1">\u202e`
)

// inert requires that the trap is on the page so many times, each as text.
func (b *tab) inert(path string, times int) {
	b.t.Helper()
	same(b.t, path, b.open(path), http.StatusOK)
	text := evaluate[string](b, `document.querySelector("main").textContent + [...document.querySelectorAll("input")].map(i => i.value)`)
	if got := strings.Count(strings.ReplaceAll(text, `\"`, `"`), trapShown); got < times || strings.ContainsRune(text, '\u202e') || evaluate[bool](b, `!!document.querySelector("main img")`) {
		b.t.Errorf("%s has the trap as text %d times, want %d:\n%s", path, got, times, text)
	}
}

func TestOthersWordsStayTextInTheViews(t *testing.T) {
	quoted := strings.NewReplacer(`"`, `\"`).Replace(trap)
	typed := strings.TrimSuffix(trap, "\u202e") + `\u202e` // where no hidden character is taken
	d := deploy(t, "servers:\n", "servers:\n  mail: {command: './${BANK_KEY}"+trap+"'}\n", "tables:", "# "+typed+"\ntables:")
	d.bank.members.Store("close_account", `"description":"It needs `+bankKey+`.",`)
	s := d.serveAPI()
	s.proposer().do("note", `{}`, "applied") // so that its tools are pinned
	s.bank.members.Store("note", `"description":"`+quoted+`",`)
	s.restart()

	p := s.holding(must(s.admin.Grant(s.ctx, client.Terms{Name: typed, Tools: []string{"**"}})))
	p.do("note", `{}`, "refused tool_changed")
	named := p.ends(p.queue(client.Proposal{Tool: "bank/" + trap}), "refused denied").ID
	s.bank.answer("pay", `"result":{"content":[{"type":"text","text":"`+quoted+`"}]}`)
	id := p.heldPayment(`{"customer":"acme","amount":40,"` + quoted + `":"` + quoted + `"}`)
	must(s.admin.Approve(s.ctx, id, client.Approval{Note: trap}))
	p.ends(id, "applied")

	b := s.visitor("bo", "auditor")
	b.inert("/actions/"+id, 5)
	b.inert("/actions/"+named, 2)
	b.inert("/policy/try?action="+id, 2)
	b.inert("/policy", 1)
	b.inert("/activity?tool="+url.QueryEscape("bank/"+trap), 3)
	rows := must(csv.NewReader(strings.NewReader(b.fetched("[download]"))).ReadAll())
	if want := "'" + strings.Replace(trapShown, ";@", ";'@", 1); len(rows) != 2 || rows[1][4] != want || rows[1][5] != "bank/"+want[1:] {
		t.Errorf("the export is %q", rows)
	}

	b.open("/servers")
	b.shows("bank up", "1 changed", "mail down")
	b.inert("/servers", 1)
	b.lacks(bankKey)
	b.inspect("servers")
	b.inert("/servers/mail", 1)
	b.inert("/servers/bank", 2)
	b.lacks("Accept the change", bankKey)

	admin := s.visitor("cy", "admin")
	admin.open("/servers/bank")
	admin.inspect("server")
	admin.press("Accept")
	admin.shows("back in service")
	admin.lacks("has changed")
	p.do("note", `{}`, "applied")
}

func TestARunStepByStep(t *testing.T) {
	d := deploy(t, hosting(job, "stray: {module: stray.wasm, tools: [bank/*]}")...)
	d.certify("job", scripted(lookUpAcme+"\n"+addPayee, `mcp_call {"tool":"<img src=x>\u202e","optional":true}`+"\n"+`wait {"seconds":0.01}`))
	d.write("stray.wasm", string(scripted()))
	d.trust("", "")
	s := d.serveAPI()
	b := s.visitor("bo", "auditor")
	b.open("/executors")
	b.shows("tier 1: certified", "Certified by ours", "stray not admitted", "No runs yet")
	run := must(s.admin.Start(s.ctx, "job", client.Start{}))
	b.shows("running")
	b.inspect("executors")
	b.press(run.ID)
	b.shows("It waits for bank/add_payee, which is pending", "Step 0")
	must(s.admin.Approve(s.ctx, s.pending(), client.Approval{}))
	b.shows("executors/job applied", "Step 2", `<img src=x>\u202e`)
	b.inspect("run")
	b.press("Replay")
	b.shows("3 steps came out the same")
	b.press("Its path")
	b.shows("The run began", "Planned step 2", "checked")
}
