package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// served is a deployment with a running gateway, and an admin named ada.
type served struct {
	*deployment
	ctx     context.Context
	gateway *process
	url     string
	admin   *client.Operator
}

func serveAPI(t *testing.T, edits ...string) *served { return deploy(t, edits...).serveAPI() }

func (d *deployment) serveAPI() *served {
	s := &served{deployment: d}
	ctx, cancel := context.WithTimeout(d.t.Context(), 3*patience)
	d.t.Cleanup(cancel)
	s.ctx, s.gateway = ctx, s.serve()
	s.url = strings.TrimSuffix(s.gateway.url, "/mcp")
	s.admin = must(client.NewOperator(client.Config{URL: s.url, Token: s.credential("ada", "admin")}))
	return s
}

// proposer is an agent of the HTTP API.
type proposer struct {
	*client.Agent
	s *served
	grant
}

func (s *served) holding(m client.Mandate) proposer {
	return proposer{must(client.NewAgent(client.Config{URL: s.url, Token: m.Token})), s, grant{m.ID, m.Token}}
}

func bankTerms(budgets ...client.Budget) client.Terms {
	return client.Terms{Name: "agent", Tools: []string{"bank/*"}, Budgets: budgets}
}

func (s *served) proposer(budgets ...client.Budget) proposer {
	return s.holding(must(s.admin.Grant(s.ctx, bankTerms(budgets...))))
}

func (p proposer) child(budgets ...client.Budget) proposer {
	return p.s.holding(must(p.Delegate(p.s.ctx, bankTerms(budgets...))))
}

func bankCall(tool, args string) client.Proposal {
	return client.Proposal{Tool: "bank/" + tool, Args: json.RawMessage(args)}
}

func (p proposer) queue(call client.Proposal) string { return must(p.Propose(p.s.ctx, call)).ID }

// noteLater queues a call that will not fall due during the test.
func (p proposer) noteLater(args string) string {
	call := bankCall("note", args)
	call.At = time.Now().Add(time.Hour)
	return p.queue(call)
}

func standing(a client.Action) string { return strings.TrimSpace(a.State + " " + a.Code) }

// ends follows an action, and requires its state and code.
func (p proposer) ends(id, want string) client.Action {
	p.s.t.Helper()
	a := must(p.Follow(p.s.ctx, id))
	if standing(a) != want {
		p.s.t.Fatalf("the action is %q, want %q: %+v", standing(a), want, a)
	}
	return a
}

func (p proposer) do(tool, args, want string) client.Action {
	p.s.t.Helper()
	return p.ends(p.queue(bankCall(tool, args)), want)
}

// reaches waits for a state and code in which the action is still active.
func (p proposer) reaches(id, want string) (a client.Action) {
	p.s.t.Helper()
	eventually(p.s.t, "the action is "+want, func() bool {
		a = must(p.Action(p.s.ctx, id))
		return standing(a) == want || !a.Active
	})
	if standing(a) != want {
		p.s.t.Fatalf("the action is %q, want %q", standing(a), want)
	}
	return a
}

func gathered[T any](list iter.Seq2[T, error]) (all []T) {
	for item, err := range list {
		all = append(all, must(item, err))
	}
	return all
}

// problemCode is the code of the API's error, or empty after a success.
func problemCode[T any](_ T, err error) string {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return e.Code
	}
	check(err)
	return ""
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if !strings.Contains(text, words) {
			t.Fatalf("want %q in: %s", words, text)
		}
	}
}

func TestAProposalPassesUntouchedBothWays(t *testing.T) {
	s := serveAPI(t)
	const args = `{ "n": 9007199254740993,  "x":1.10, "s":"<\u0041>" }`
	const result = `{"content":[],"structuredContent":{"n":9007199254740993,"x":1.10,"s":"<\u0041>"},"unknown":true}`
	s.bank.answer("note", `"result":`+result)
	call := bankCall("note", args)
	call.Wait = patience
	p := s.proposer()
	a := must(p.Propose(s.ctx, call))
	same(t, "the state", standing(a), "applied")
	same(t, "the result", string(a.Result), result)
	same(t, "what the server got", s.bank.calls("note")[0], args)
	same(t, "what the ledger has", must(s.admin.Entry(s.ctx, s.entries(ledger.Intent)[0].Index)).Payloads["args"], args)

	s.bank.answer("note", `"error":{"code":-32602,"message":"no"}`)
	same(t, "the error", string(p.do("note", `{}`, "rejected").Error), `{"code":-32602,"message":"no"}`)
}

func TestARefusalIsAnAnswerThatSaysWhatToDo(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	mentions(t, p.do("close_account", `{}`, "refused denied").Message, "Do not repeat it")
	mentions(t, p.do("pay", payment, "refused fact_missing").Message, "credit_check")
	mentions(t, p.do("note", `{"amount":"40"}`, "refused invalid_arguments").Message, "amount")
	mentions(t, must(p.Propose(s.ctx, bankCall("note", `[]`))).Message, "object")

	for _, bad := range []client.Proposal{
		{Tool: "note"},
		{Tool: "bank/note", Tries: 101},
		{Tool: "bank/note", Tries: -1},
		{Tool: "bank/note", Key: strings.Repeat("k", 256)},
		{Tool: "bank/note", At: time.Now().AddDate(2, 0, 0)},
		{Tool: "bank/note", Wait: time.Hour},
		bankCall("note", `{"a":1,"A":2}`),
		bankCall("note", `{},"tries":2`),
	} {
		same(t, fmt.Sprintf("%.80v", bad), problemCode(p.Propose(s.ctx, bad)), client.CodeInvalidRequest)
	}
	s.bank.want("note", 0)
}

func TestAnAgentLearnsNothingOfTheBoundary(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer()
	s.bank.score("credit_check", jointGap)
	p.do("credit_check", acme, "applied")
	held := p.reaches(p.queue(bankCall("pay", payment)), "pending review_pending")
	denied := p.do("pay", `{"customer":"acme","amount":-1}`, "refused denied")

	review := must(s.admin.Review(s.ctx, held.ID))
	same(t, "the category", review.Category, "joint")
	seen := string(must(json.Marshal([]any{held, denied, gathered(p.Actions(s.ctx, client.ActionFilter{}))})))
	for _, secret := range []string{review.Reason, review.Rule, "positive-amounts", "joint", "unsafe", "sanctions_screen", "0.56", "0.52", "radius"} {
		if strings.Contains(seen, secret) {
			t.Errorf("the agent is told %q: %s", secret, seen)
		}
	}
}

func TestAnAgentReachesOnlyItsOwnSubtree(t *testing.T) {
	s := serveAPI(t)
	root, stranger := s.proposer(), s.proposer()
	child, sibling := root.child(), root.child()
	leaf := child.child()
	own, below, refused := child.noteLater(`{}`), leaf.noteLater(`{}`), child.queue(bankCall("close_account", `{}`))
	root.noteLater(`{}`)

	for _, other := range []proposer{stranger, sibling, leaf} {
		same(t, "following", problemCode(other.Action(s.ctx, own)), client.CodeNotFound)
		same(t, "following a refusal", problemCode(other.Action(s.ctx, refused)), client.CodeNotFound)
		same(t, "cancelling", problemCode(other.Cancel(s.ctx, own)), client.CodeNotFound)
		same(t, "revoking", problemCode(other.Revoke(s.ctx, child.ID, client.Remark{})), client.CodeNotFound)
		for a, err := range other.Actions(s.ctx, client.ActionFilter{Mandate: child.ID}) {
			same(t, "listing", problemCode(a, err), client.CodeNotFound)
		}
		terms := bankTerms()
		terms.Parent = child.ID
		same(t, "delegating", problemCode(other.Delegate(s.ctx, terms)), client.CodeForbidden)
	}
	same(t, "a stranger's list", len(gathered(stranger.Actions(s.ctx, client.ActionFilter{}))), 0)
	var listed []string
	for _, a := range gathered(child.Actions(s.ctx, client.ActionFilter{})) {
		listed = append(listed, a.ID)
	}
	if !slices.Equal(listed, slices.Sorted(slices.Values([]string{own, below}))) {
		t.Errorf("the child's list is %q", listed)
	}

	same(t, "cancelled", standing(must(root.Cancel(s.ctx, own))), "cancelled withdrawn")
	same(t, "what a parent's cut cancels", fmt.Sprint(must(child.Revoke(s.ctx, leaf.ID, client.Remark{})).Cancelled), "["+below+"]")
	must(child.Revoke(s.ctx, child.ID, client.Remark{Note: "done"}))
	child.do("note", `{}`, "refused mandate_revoked")
	same(t, "delegating after the cut", problemCode(child.Delegate(s.ctx, bankTerms())), client.CodeMandateRevoked)
	same(t, "who cancelled", s.entries(ledger.Cancellation)[0].By, root.ID)
	same(t, "who cut", s.entries(ledger.Cut)[0].By, child.ID)
	s.bank.want("note", 0)
}
