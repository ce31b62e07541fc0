package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/demo/bank"
)

func TestSigningInAndOut(t *testing.T) {
	s := serveAPI(t)
	b := newTab(t, s.url)
	b.open("/mandates")
	b.shows("Run proviso console")
	b.inspect("signin")

	link := must(s.admin.MakeLink(s.ctx, "")).URL
	b.load(chromedp.Navigate(link))
	b.inspect("link")
	b.press("Sign in")
	b.shows("No mandates yet", "ada") // the page that was asked for
	b.inspect("mandates-empty")
	b.load(chromedp.Navigate(s.url))
	b.shows("Nothing waits for review")
	b.inspect("reviews-empty")
	same(t, "a page that is not there", b.open("/nothing"), http.StatusNotFound)
	b.inspect("error")

	other := newTab(t, s.url)
	other.load(chromedp.Navigate(link))
	other.press("Sign in")
	other.shows("That link has been used")

	b.unfold("ada")
	b.press("Sign out")
	b.open("/reviews")
	b.shows("Run proviso console")

	// A page that is open says when its session ends.
	bo := s.visitor("bo", "auditor")
	bo.open("/reviews")
	check(s.admin.RemoveOperator(s.ctx, "bo"))
	bo.shows("Your session has ended")
}

func TestTheDemoOpensOnWorkThatWaits(t *testing.T) {
	t.Parallel()
	d := &deployment{t: t, dir: t.TempDir()}
	cmd := d.command("demo", "--serve", "--json", "--dir", "demo", "--listen", "127.0.0.1:0")
	lines := json.NewDecoder(must(cmd.StdoutPipe()))
	d.start(cmd)
	var said struct{ URL, Console string }
	for said.Console == "" {
		check(lines.Decode(&said))
	}
	b := newTab(t, strings.TrimSuffix(said.URL, "/mcp"))
	b.load(chromedp.Navigate(said.Console))
	b.press("Sign in")
	b.shows("3 calls wait")
	b.inspect("reviews")
	b.open("/mandates")
	b.fill("[name=search]", "REFUND")
	b.press("Search")
	b.shows("refunds")
	b.lacks("invoices")
	b.open("/mandates")
	b.shows("4,380 of 20,000", "3 to review")
	b.inspect("mandates")
	b.press("accounts-payable")
	b.inspect("mandate")

	b.open("/reviews")
	b.press("bank/pay from invoices")
	b.shows("sanctions_screen", "fails above 0.52")
	b.inspect("review")
	b.press("Approve")
	b.shows("2 calls wait")
	eventually(t, "the bank has paid", func() bool {
		paid := must(bank.Payments(filepath.Join(d.dir, "demo", "payments.jsonl")))
		return paid[len(paid)-1] == bank.Payment{Customer: "globex", Amount: 1250}
	})
}

func TestEachRolesLimitsInTheConsole(t *testing.T) {
	s := serveAPI(t)
	p, stopped := s.proposer(), s.proposer()
	id := p.queue(bankCall("add_payee", payee))
	p.reaches(id, "pending review_pending")
	s.bank.dropNext("note")
	lost := stopped.queue(bankCall("note", `{}`))
	stopped.reaches(lost, "uncertain outcome_uncertain")
	must(s.admin.Stop(s.ctx, stopped.ID, client.StopRequest{}))
	mandate, incident := "/mandates/"+p.ID, "/mandates/"+stopped.ID+"/incident"
	request := fmt.Sprint("request=", must(s.admin.Review(s.ctx, id)).Request)

	for _, role := range []string{"auditor", "reviewer"} {
		b := s.visitor("the "+role, role)
		forms := map[string]string{
			mandate + "/stop": "", mandate + "/transfer": "successor=" + p.ID, "/mandates/new": "name=a&tools=*", "/freeze": "all=yes", "/thaw": "all=yes",
			incident + "/" + lost + "/resolve": "outcome=applied&note=seen", incident + "/" + lost + "/owner": "owner=me",
		}
		b.open("/reviews/" + id)
		if role == "auditor" {
			b.shows("Your role may only read")
			b.lacks("Approve", "Reject")
			forms["/reviews/"+id+"/approve"], forms["/reviews/"+id+"/reject"] = request, request
		} else {
			b.shows("Approve", "Reject")
		}
		for _, page := range []string{"/mandates", mandate, "/freezes", incident} {
			same(t, role+" at "+page, b.open(page), http.StatusOK)
			same(t, "its controls", evaluate[int](b, `1 + document.querySelectorAll("main :is([method=post], [href$=stop], [href*=new], [href$=transfer])").length`), 1)
		}
		same(t, "the page of a stop", b.open(mandate+"/stop"), http.StatusForbidden)

		// The API refuses what no button offers.
		before := must(s.admin.Ledger(s.ctx))
		for path, fields := range forms {
			same(t, role+" posting "+path, evaluate[int](b, fmt.Sprintf(`fetch("/console%s", {method: "POST", redirect: "manual",
				body: new URLSearchParams(%q + "&csrf=" + document.querySelector("[name=csrf]").value)}).then(answer => answer.status)`, path, fields)), http.StatusForbidden)
		}
		same(t, "the ledger", must(s.admin.Ledger(s.ctx)), before)
	}
	same(t, "an enforcer's page", s.visitor("program", "enforcer").open("/reviews"), http.StatusForbidden)
	same(t, "approvals", len(s.entries(ledger.Approval)), 0)
}

func TestHostileTextIsOnlyText(t *testing.T) {
	const markup = `"'><img src=x onerror=alert(1)><script>alert(1)</script>`
	const hostile = markup + " \u202eevil\u2066\u200b\x1b[2J"
	s := serveAPI(t)
	p := s.holding(must(s.admin.Grant(s.ctx, client.Terms{Name: markup, Tools: []string{"bank/*"}, Labels: map[string]string{markup: markup}})))
	quoted := string(must(json.Marshal(hostile)))
	s.bank.score("credit_check", jointGap)
	p.do("credit_check", `{"customer":`+quoted+`}`, "applied")
	id := p.queue(bankCall("pay", `{"customer":`+quoted+`,"amount":1.50,"account":12345678901234567890123,`+quoted+`:[`+quoted+`],"memo":"one\ntwo",`+
		`"spelt":"\u0065vil","long":"`+strings.Repeat("W", 600)+`"}`))
	p.reaches(id, "pending review_pending")

	b := s.visitor("bo", "admin")
	harmless := func(words ...string) {
		t.Helper()
		b.shows(words...)
		b.lacks("\u202e", "\u2066", "\u200b", "\x1b")
		same(t, "elements that the text made", evaluate[int](b, `1 + document.querySelectorAll("main img, body script").length`), 1)
	}
	b.open("/reviews")
	harmless(markup)
	b.inspect("reviews-hostile")
	b.open("/reviews/" + id)
	b.unfold("The exact JSON")
	b.unfold("The verdict in full")
	harmless(markup+` \u202eevil\u2066\u200b\u001b[2J`, "12345678901234567890123", "1.50", "spelt evil", "Long arguments", `"\u0065vil"`)
	b.inspect("review-hostile")

	must(s.admin.Reject(s.ctx, id, client.Remark{Note: hostile}))
	harmless("Rejected by ada")
	must(s.admin.Stop(s.ctx, p.ID, client.StopRequest{Note: hostile, Owner: markup}))
	for _, page := range []string{"", "/" + p.ID, "/" + p.ID + "/stop", "/" + p.ID + "/transfer", "/" + p.ID + "/incident", "/new?parent=" + p.ID} {
		b.open("/mandates" + page)
		harmless(markup)
	}
}
