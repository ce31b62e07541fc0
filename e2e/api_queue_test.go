package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func withTries(n int, call client.Proposal) client.Proposal {
	call.Tries = n
	return call
}

func TestAnActionWaitsForItsTimeAcrossARestart(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	call := bankCall("note", `{}`)
	call.At = time.Now().Add(2 * time.Second).Truncate(time.Millisecond)
	a := must(p.Propose(s.ctx, call))
	s.gateway.kill()
	s.url = strings.TrimSuffix(s.serve().url, "/mcp")
	s.holding(client.Mandate{ID: p.ID, Token: p.Token}).ends(a.ID, "applied")
	if started := s.entries(ledger.Intent)[0].Time; started.Before(call.At) {
		t.Errorf("it started at %v, before %v", started, call.At)
	}
	s.bank.want("note", 1)
}

func TestNothingStartsAfterItsDeadline(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	call := bankCall("note", `{}`)
	call.Deadline = time.Now().Add(-time.Second)
	mentions(t, p.ends(p.queue(call), "expired").Message, "ran out")
	call = bankCall("add_payee", payee)
	call.Deadline = time.Now().Add(time.Second)
	id := p.queue(call)
	p.ends(id, "expired")
	same(t, "a late approval", problemCode(s.admin.Approve(s.ctx, id, client.Approval{})), client.CodeRefused)
	s.bank.want("note", 0)
	s.bank.want("add_payee", 0)
}

func TestOneKeyGivesOneAction(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	call := bankCall("note", `{"amount":40}`)
	call.Key = "invoice 7"
	ids := make([]string, 16)
	var racing sync.WaitGroup
	for i := range ids {
		racing.Go(func() { ids[i] = p.queue(call) })
	}
	racing.Wait()
	for _, id := range ids {
		same(t, "the action", id, ids[0])
	}
	first := p.ends(ids[0], "applied")

	call.Args = []byte(`{"amount":4e1}`)
	same(t, "the repeated result", string(must(p.Propose(s.ctx, call)).Result), string(first.Result))
	s.bank.want("note", 1)
	call.Args = []byte(`{"amount":41}`)
	same(t, "another call", problemCode(p.Propose(s.ctx, call)), client.CodeKeyReused)

	other := s.proposer()
	other.ends(other.queue(call), "applied")
	s.bank.want("note", 2)
}

func TestOnlyWhatIsSafeToRepeatIsTriedAgain(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()

	s.bank.dropNext("credit_check")
	same(t, "attempts of an idempotent tool", p.ends(p.queue(withTries(3, bankCall("credit_check", acme))), "applied").Attempts, 2)
	s.bank.next("sanctions_screen", func(w http.ResponseWriter) {
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, "slow down")
	})
	same(t, "attempts after not now", p.ends(p.queue(withTries(3, bankCall("sanctions_screen", acme))), "applied").Attempts, 2)

	s.bank.dropNext("note")
	lost := p.ends(p.queue(withTries(3, bankCall("note", `{}`))), "uncertain outcome_uncertain")
	mentions(t, lost.Message, "may or may not")
	p.do("note", `{}`, "refused outcome_uncertain")
	s.gateway.agent(p.grant).call("note", `{}`, "outcome_uncertain")
	s.bank.want("note", 1)

	same(t, "no note", problemCode(s.admin.Resolve(s.ctx, lost.ID, client.Resolution{Outcome: "applied"})), client.CodeRefused)
	same(t, "resolved", standing(must(s.admin.Resolve(s.ctx, lost.ID, client.Resolution{Outcome: "applied", Note: "seen"}))), "applied")
	undo := p.do("note", `{}`, "applied")
	must(s.admin.FollowUp(s.ctx, lost.ID, client.FollowUp{Owner: "finance", Reversal: undo.ID}))
	same(t, "who resolved it", s.entries(ledger.Resolution)[0].By, "ada")
	same(t, "its reversal", string(s.entries(ledger.FollowUp)[0].Related), undo.ID)
}

func TestEachAttemptIsJudgedAnew(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	id := p.queue(withTries(10, bankCall("pay", payment)))
	waiting := p.reaches(id, "queued fact_missing")
	mentions(t, waiting.Message, "credit_check")
	if strings.Contains(waiting.Message, "call again") {
		t.Errorf("an agent that does as it is told pays twice: %s", waiting.Message)
	}
	p.do("credit_check", acme, "applied")
	p.ends(id, "applied")
	s.bank.want("pay", 1)
}

// The last refusal is mandate_revoked, whose words are that nothing was sent.
func TestACutLeavesAnAttemptInDoubtUncertain(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	s.bank.next("credit_check", func(http.ResponseWriter) {
		must(s.admin.Freeze(s.ctx, client.Freeze{Scope: client.Scope{All: true}})) // which holds the retry back
		panic(http.ErrAbortHandler)
	})
	id := p.queue(withTries(5, bankCall("credit_check", acme)))
	p.reaches(id, "queued frozen")
	same(t, "open", fmt.Sprint(must(s.admin.Revoke(s.ctx, p.ID, client.Remark{})).Open), "["+id+"]")
	mentions(t, p.ends(id, "uncertain outcome_uncertain").Message, "may or may not")
	s.bank.want("credit_check", 1)
}

func TestAQueuedActionIsReviewed(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	rita := must(client.NewOperator(client.Config{URL: s.url, Token: must(s.admin.AddOperator(s.ctx, "rita", "reviewer")).Token}))

	id := p.queue(bankCall("add_payee", payee))
	mentions(t, p.reaches(id, "pending review_pending").Message, "Do not propose it again")
	same(t, "what the reviewer sees", string(gathered(rita.Reviews(s.ctx, client.ReviewFilter{}))[0].Args), payee)
	s.bank.want("add_payee", 0)
	must(rita.Approve(s.ctx, id, client.Approval{Note: "known"}))
	p.ends(id, "applied")
	same(t, "a second approval", problemCode(rita.Approve(s.ctx, id, client.Approval{})), client.CodeRefused)
	same(t, "who approved", s.entries(ledger.Approval)[0].By, "rita")

	id = p.queue(bankCall("add_payee", payee))
	p.reaches(id, "pending review_pending")
	must(rita.Reject(s.ctx, id, client.Remark{}))
	p.ends(id, "declined review_rejected")
	p.do("add_payee", payee, "refused review_rejected")
	s.bank.want("add_payee", 1)
}

func TestAFreezeKeepsWorkForTheThaw(t *testing.T) {
	for _, name := range []string{"subtree", "server", "all"} {
		t.Run(name, func(t *testing.T) {
			s := serveAPI(t)
			root, other := s.proposer(), s.proposer()
			p := root.child()
			f := client.Freeze{Scope: map[string]client.Scope{"subtree": {Mandate: root.ID}, "server": {Server: "bank"}, "all": {All: true}}[name]}
			id := p.queue(bankCall("add_payee", payee))
			p.reaches(id, "pending review_pending")

			must(s.admin.Freeze(s.ctx, f))
			same(t, "what is frozen", gathered(s.admin.Frozen(s.ctx))[0], f.Scope)
			must(s.admin.Approve(s.ctx, id, client.Approval{}))
			mentions(t, p.reaches(id, "approved frozen").Message, "Do not propose it again")
			p.do("note", `{}`, "refused frozen")
			s.gateway.agent(p.grant).call("note", `{}`, "frozen")
			if name == "subtree" {
				other.do("credit_check", acme, "applied")
			}
			s.bank.want("add_payee", 0)

			must(s.admin.Thaw(s.ctx, f))
			p.ends(id, "applied")
			s.bank.want("add_payee", 1)
			s.bank.want("note", 0)
			same(t, "who froze", s.entries(ledger.Freeze)[0].By, "ada")
		})
	}
}

func TestWorkMovesOnlyToASuccessorThatAccepts(t *testing.T) {
	s := serveAPI(t)
	source, successor, stranger := s.proposer(), s.proposer(), s.proposer()
	call := bankCall("add_payee", payee)
	call.Key = "payee 1"
	old := source.queue(call)
	source.reaches(old, "pending review_pending")
	same(t, "a dependent successor", problemCode(s.admin.Transfer(s.ctx, client.Transfer{Source: source.ID, Successor: source.child().ID})), client.CodeRefused)
	must(s.admin.Revoke(s.ctx, source.ID, client.Remark{}))

	none := client.Transfer{Source: source.ID, Successor: successor.ID, Actions: []string{}}
	same(t, "an empty choice", problemCode(s.admin.Transfer(s.ctx, none)), client.CodeInvalidRequest)
	offer := must(s.admin.Transfer(s.ctx, client.Transfer{Source: source.ID, Successor: successor.ID}))
	source.ends(old, "cancelled mandate_revoked")
	same(t, "a stranger accepts", problemCode(stranger.Accept(s.ctx, offer.ID)), client.CodeNotFound)
	same(t, "the offer", gathered(successor.Offers(s.ctx))[0].ID, offer.ID)

	next := must(successor.Accept(s.ctx, offer.ID)).Moved[old]
	same(t, "accepting again", must(successor.Accept(s.ctx, offer.ID)).Moved[old], next)
	same(t, "the same key", successor.queue(call), next)
	same(t, "its successor", source.ends(old, "transferred").Successor, next)
	successor.reaches(next, "pending review_pending")
	must(s.admin.Approve(s.ctx, next, client.Approval{}))
	successor.ends(next, "applied")
	s.bank.want("add_payee", 1)
}

func TestAKeyOutlivesThePolicyThatLetItsActionIn(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	call := bankCall("note", `{}`)
	call.Key = "invoice 7"
	first := p.ends(p.queue(call), "applied")
	s.write("policy.yaml", "version: 1\nrules: [{tools: [bank/credit_check], allow: true}]\n")
	eventually(t, "the policy is reloaded", func() bool { return strings.Contains(s.gateway.logged(), "reloaded") })
	same(t, "the action", must(p.Propose(s.ctx, call)).ID, first.ID)
}

func TestNothingIsQueuedForAfterItsMandateEnds(t *testing.T) {
	s := serveAPI(t)
	m := must(s.admin.Grant(s.ctx, client.Terms{Name: "brief", Tools: []string{"bank/*"}, Expires: time.Now().Add(time.Hour)}))
	call := bankCall("note", `{}`)
	call.At = m.Expires
	same(t, "the error", problemCode(s.holding(m).Propose(s.ctx, call)), client.CodeInvalidRequest)
}
