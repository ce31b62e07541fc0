package e2e

import (
	"archive/zip"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/evidence"
)

func TestGrantingFreezingAndTransferringInTheConsole(t *testing.T) {
	s := serveAPI(t)
	b := s.visitor("bo", "admin")
	b.open("/mandates")
	b.press("Grant a mandate")
	b.fill("[name=name]", "refunds")
	b.fill("[name=tools]", "bank/note, bank/pay")
	b.unfold("A budget")
	b.fill("[name=per0]", "1h")
	same(t, "a budget without a limit", b.press("Grant it"), http.StatusUnprocessableEntity)
	b.shows("Budget 1: give its limit")
	b.inspect("grant")
	b.fill("[name=limit0]", "2") // the rest is as it was typed
	b.press("Grant it")
	b.inspect("granted")
	token := evaluate[string](b, `token.textContent`)
	p := s.holding(client.Mandate{Token: token})
	p.ID = must(p.Mandate(s.ctx)).ID
	b.load(chromedp.Reload())
	b.shows("0 of 2 calls in any 1h")
	b.lacks(token)
	same(t, "mandates", len(gathered(s.admin.Mandates(s.ctx))), 1)
	p.do("note", `{}`, "applied")
	b.shows("1 of 2 calls")

	agent := s.gateway.agent(p.grant)
	b.press("Freeze")
	agent.call("note", `{}`, "frozen")
	b.open("/freezes")
	b.press("Freeze bank")
	b.inspect("freezes")
	b.press("Thaw refunds")
	agent.call("note", `{}`, "frozen")
	b.open("/freezes")
	b.press("Thaw bank")
	agent.call("note", `{}`, "")

	queued, heir := p.noteLater(`{}`), s.proposer()
	b.open("/mandates/" + p.ID)
	b.press("Transfer")
	b.do(chromedp.SetValue(chromedp.CSS("[name=candidate]"), heir.ID))
	b.inspect("transfer")
	b.press("Make the offer")
	b.shows("Offered 1 action")
	same(t, "the offer", gathered(heir.Offers(s.ctx))[0].Actions[0], queued)
}

func TestAStopInTheConsole(t *testing.T) {
	s := serveAPI(t)
	b, root := s.visitor("bo", "admin"), s.proposer()
	p := root.child()
	p.do("note", `{"n":1}`, "applied")
	p.noteLater(`{"n":2}`)
	s.bank.dropNext("note")
	lost := p.queue(bankCall("note", `{"n":3}`))
	p.reaches(lost, "uncertain outcome_uncertain")
	arrived, release := s.bank.stallNext("sanctions_screen")
	slow := p.queue(bankCall("sanctions_screen", acme))
	receive(t, arrived)

	b.open("/mandates")
	b.press("Stop agent")
	b.shows("1 uncertain", "1 under way", "1 waiting")
	b.inspect("stop")
	same(t, "before it is confirmed", must(s.admin.Mandate(s.ctx, root.ID)).Status, "active")
	b.fill("[name=note]", "It pays twice")
	b.press("Stop it now")
	s.gateway.agent(p.grant).call("note", `{}`, "mandate_revoked")
	b.shows("Cut, but not shown to have stopped", "by bo", "It pays twice", "cancelled by the cut", `{"n": 3}`, "may or may not have taken effect")

	// An answer comes in while a statement is being written.
	item := func(id string) string { return "#" + id + " " }
	b.do(chromedp.Click(chromedp.CSS(item(lost)+"summary")), chromedp.Click(chromedp.CSS(item(lost)+"[value=applied]")))
	b.fill(item(lost)+"[name=note]", "The bank's statement ")
	b.inspect("incident")
	release()
	b.until(`document.getElementById("` + slow + `").innerText.includes("completed after cut")`)
	b.shows("The ledger has moved on")
	b.do(chromedp.KeyEvent("has it"))
	b.settled()
	b.load(chromedp.Click(chromedp.CSS(item(lost) + "button")))
	b.shows("bo states that it was applied: “The bank's statement has it”", "Nothing is open any more")

	b.do(chromedp.Click(chromedp.CSS("#owner-" + lost + " summary")))
	b.fill(item(lost)+"[name=owner]", "Treasury")
	b.settled()
	b.load(chromedp.Click(chromedp.CSS(item(lost) + "button")))
	b.shows("Treasury answers for it")
	b.press("Make a fresh report")
	b.shows("Cut, and stopped", "Treasury answers for it")
	b.lacks("since the report")
	b.inspect("incident-stopped")
	s.bank.want("note", 2)

	archive := evaluate[string](b, `fetch(document.querySelector("[download]").href).then(answer => answer.bytes()).then(bytes => btoa(String.fromCharCode(...bytes)))`)
	s.write("stop.zip", string(must(base64.StdEncoding.DecodeString(archive))))
	mentions(t, s.ok("verify", "stop.zip"), "The evidence is valid", "STOPPED")

	// The report's own page.
	files := must(zip.OpenReader(filepath.Join(s.dir, "stop.zip")))
	defer func() { check(files.Close()) }()
	folder := httptest.NewServer(http.FileServerFS(files))
	defer folder.Close()
	b.load(chromedp.Navigate(folder.URL + "/" + evidence.PageFile))
	b.shows("Cut, and stopped", "Treasury answers for it")
	b.inspect("report")
}
