package e2e

import (
	"fmt"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// held makes an MCP call that waits for its review, and returns its action.
func (s *served) held(g grant, name string) (id string, replies <-chan reply) {
	args := fmt.Sprintf(`{"name":%q}`, name)
	replies = s.gateway.agent(g).begin(s.ctx, "add_payee", args)
	eventually(s.t, "the call is held", func() bool {
		for _, r := range gathered(s.admin.Reviews(s.ctx, client.ReviewFilter{})) {
			if string(r.Args) == args {
				id = r.ID
			}
		}
		return id != ""
	})
	return id, replies
}

func TestAnApprovalInTheConsoleReleasesAWaitingCall(t *testing.T) {
	s := serveAPI(t, "hold: 0s", "hold: 5m")
	b, g := s.visitor("bo", "reviewer"), s.grant()
	b.open("/reviews")
	_, replies := s.held(g, "acme")
	b.shows("1 call waits") // without a reload
	b.press("bank/add_payee")
	b.shows("new-payees", "acme")
	b.inspect("review-plain")
	s.bank.want("add_payee", 0)
	b.fill("[name=note]", "I know them")
	b.press("Approve")
	b.shows("You approved bank/add_payee", "Nothing waits")
	expect(t, replies, "")
	s.bank.want("add_payee", 1)
	approval := s.entries(ledger.Approval)[0]
	same(t, "the approval", approval.By+": "+must(s.admin.Entry(s.ctx, approval.Index)).Payloads["note"], "bo: I know them")

	// A rejection, with no script at all.
	id, replies := s.held(g, "globex")
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	b.open("/reviews/" + id)
	b.press("Reject")
	b.shows("You rejected bank/add_payee")
	expect(t, replies, "review_rejected")
	s.bank.want("add_payee", 1)
}

// still stops a page from hearing of changes, as on a phone that has slept.
func (b *tab) still(path string) {
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	b.open(path)
}

func TestTwoReviewersRaceInTheConsole(t *testing.T) {
	s := serveAPI(t, "hold: 0s", "hold: 5m")
	bo, cy, g := s.visitor("bo", "reviewer"), s.visitor("cy", "reviewer"), s.grant()

	// One who is still writing is told, and keeps what was written.
	id, replies := s.held(g, "acme")
	bo.open("/reviews/" + id)
	cy.open("/reviews/" + id)
	cy.unfold("The exact JSON")
	cy.fill("[name=note]", "half a thou")
	bo.fill("[name=note]", "Not on our list")
	bo.press("Reject")
	expect(t, replies, "review_rejected")
	cy.shows("Rejected by bo", "Not on our list")
	same(t, "what was left", evaluate[string](cy, `[document.activeElement.value, approve.disabled, document.querySelector("main details").open].join()`), "half a thou,true,true")
	cy.inspect("review-taken")

	id, replies = s.held(g, "globex")
	bo.still("/reviews/" + id)
	cy.still("/reviews/" + id)
	var racing sync.WaitGroup
	racing.Go(func() { bo.press("Approve") })
	racing.Go(func() { cy.press("Approve") })
	racing.Wait()
	expect(t, replies, "")
	s.bank.want("add_payee", 1)
	approvals := s.entries(ledger.Approval)
	same(t, "approvals", len(approvals), 1)
	loser := map[string]*tab{"bo": cy, "cy": bo}[approvals[0].By]
	loser.shows("Your approval was not recorded. Approved by " + approvals[0].By)
}

func TestARuleThatAsksForTwoInTheConsole(t *testing.T) {
	s := serveAPI(t, "hold: 0s", "hold: 5m", "review: true", "review: true, reviewers: 2")
	bo, cy := s.visitor("bo", "reviewer"), s.visitor("cy", "reviewer")
	id, replies := s.held(s.grant(), "acme")
	cy.open("/reviews/" + id)
	const place = `JSON.stringify(approve.getBoundingClientRect())`
	cy.do(chromedp.EmulateViewport(390, 600))
	before := evaluate[string](cy, place)
	bo.open("/reviews/" + id)
	bo.press("Approve")
	bo.shows("It needs another reviewer", "1 of 2 approvals")
	bo.open("/reviews/" + id)
	bo.shows("Approved by you")
	same(t, "buttons to approve again", evaluate[bool](bo, `!document.getElementById("approve")`), true)
	s.bank.want("add_payee", 0)

	cy.shows("Approved by bo. It needs 1 more reviewer.")
	same(t, "the button's place", evaluate[string](cy, place), before)
	cy.press("Approve")
	expect(t, replies, "")
}

func TestALateApprovalSaysWhyItIsNone(t *testing.T) {
	s := serveAPI(t)
	b, p := s.visitor("bo", "reviewer"), s.proposer()
	id := p.queue(bankCall("add_payee", payee))
	p.reaches(id, "pending review_pending")
	b.still("/reviews/" + id)
	must(s.admin.Revoke(s.ctx, p.ID, client.Remark{}))
	b.press("Approve")
	b.shows("Your approval was not recorded. Its mandate was revoked.")

	p = s.proposer()
	id = p.queue(bankCall("add_payee", payee))
	p.reaches(id, "pending review_pending")
	b.open("/reviews/" + id)
	must(s.database().ExecContext(s.ctx, `UPDATE actions SET expires = 1 WHERE id = $1`, id))
	b.press("Approve")
	b.shows("Your approval was not recorded. This request has expired.")
	same(t, "approvals", len(s.entries(ledger.Approval)), 0)
}

// A queued action keeps its ID when its facts change, and is put to reviewers anew.
func TestAnApprovalIsForTheRequestThatWasShown(t *testing.T) {
	s := serveAPI(t)
	asleep, awake, p := s.visitor("bo", "reviewer"), s.visitor("cy", "reviewer"), s.proposer()
	s.bank.score("credit_check", jointGap)
	p.do("credit_check", acme, "applied")
	id := p.queue(bankCall("pay", payment))
	p.reaches(id, "pending review_pending")
	first := must(s.admin.Review(s.ctx, id)).Request
	asleep.still("/reviews/" + id)
	awake.open("/reviews/" + id)

	s.bank.score("credit_check", "0.59")
	p.do("credit_check", acme, "applied")
	must(s.admin.Approve(s.ctx, id, client.Approval{}))
	eventually(t, "it is asked anew", func() bool { return must(s.admin.Review(s.ctx, id)).Request != first })
	asleep.press("Approve")
	asleep.shows("Your approval was not recorded. A newer request has taken this one's place.", "0.59")
	awake.shows("A newer request has taken this one's place", "risk.score is 0.46")
	awake.lacks("Reject", "0.59")
	same(t, "approvals", len(s.entries(ledger.Approval)), 1)
	s.bank.want("pay", 0)
}

func TestReviewingByKeyboard(t *testing.T) {
	s := serveAPI(t, "hold: 0s", "hold: 5m")
	b, g := s.visitor("bo", "reviewer"), s.grant()
	_, first := s.held(g, "acme")
	_, second := s.held(g, "globex")
	send := chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl))
	b.open("/reviews")
	b.load(chromedp.KeyEvent("jj" + kb.Enter))
	b.shows("globex")

	// Neither a message meant for another window, nor the chord in the note, answers.
	evaluate[bool](b, `answer.addEventListener("submit", () => { window.sent = true }, {once: true}); window.sent = false`)
	b.do(chromedp.KeyEvent("a a"+kb.Enter+" or "+kb.Enter+"hola"+kb.Enter), chromedp.KeyEvent("nall right"), send)
	same(t, "the page", evaluate[string](b, `window.sent + " " + document.activeElement.value.includes("all right")`), "false true")
	b.load(chromedp.KeyEvent(kb.Escape+"a"), send)
	expect(t, second, "")

	// Tab and Enter alone do it too.
	b.load(chromedp.KeyEvent("j" + kb.Enter))
	eventually(t, "Tab reaches the button", func() bool {
		b.do(chromedp.KeyEvent(kb.Tab))
		return evaluate[string](b, `document.activeElement.id`) == "reject"
	})
	b.load(chromedp.KeyEvent(kb.Enter))
	expect(t, first, "review_rejected")
	same(t, "the calls", fmt.Sprint(s.bank.calls("add_payee")), `[{"name":"globex"}]`)
}

func TestAButtonThatHasJustMovedTakesNoClick(t *testing.T) {
	s := serveAPI(t)
	b := s.visitor("bo", "admin")
	b.open("/freezes")
	b.settled()
	// This clicks at the first moment that "Thaw" stands where "Freeze" stood.
	evaluate[bool](b, `addEventListener("submit", event => { event.preventDefault(); window.sent = true });
		new MutationObserver((_, watch) => {
			const thaw = document.querySelector("[action$=thaw] button");
			if (!thaw) return;
			watch.disconnect();
			thaw.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1}));
			window.clicked = true;
		}).observe(document.body, {childList: true, subtree: true}); true`)
	must(s.admin.Freeze(s.ctx, client.Freeze{Scope: client.Scope{All: true}}))
	b.until("window.clicked")
	same(t, "sent", evaluate[string](b, `String(window.sent)`), "undefined")
	b.settled()
	b.do(chromedp.Click(control("Thaw everything")))
	b.until("window.sent")
}
