package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
)

func (p proposer) used() string { return must(p.Mandate(p.s.ctx)).Budgets[0].Used }

func TestADelegateOnlyNarrows(t *testing.T) {
	s := serveAPI(t)
	hour := time.Now().Add(time.Hour)
	root := s.holding(must(s.admin.Grant(s.ctx, client.Terms{
		Name: "root", Tools: []string{"bank/note", "bank/c*"}, Expires: hour, Levels: new(1), Budgets: []client.Budget{{Limit: "10"}},
	})))
	note := []string{"bank/note"}
	for _, wider := range []client.Terms{
		{Tools: []string{"bank/*"}},
		{Tools: note, Expires: hour.Add(time.Second)},
		{Tools: note, Levels: new(1)},
		{Tools: note, Budgets: []client.Budget{{Limit: "11"}}},
		{Tools: note, Labels: map[string]string{"role": "admin"}},
	} {
		wider.Name = "child"
		same(t, fmt.Sprintf("%+v", wider), problemCode(root.Delegate(s.ctx, wider)), client.CodeRefused)
	}

	child := s.holding(must(root.Delegate(s.ctx, client.Terms{Name: "child", Tools: note})))
	same(t, "it expires with its parent", must(child.Mandate(s.ctx)).Expires.Equal(hour), true)
	same(t, "a level too many", problemCode(child.Delegate(s.ctx, client.Terms{Name: "leaf", Tools: note})), client.CodeRefused)
	tools := gathered(child.Tools(s.ctx))
	same(t, "its tools", fmt.Sprint(len(tools), " ", tools[0].Name), "1 bank/note")
	child.do("credit_check", acme, "refused denied")
	child.do("note", `{}`, "applied")
	same(t, "its parent's use", root.used(), "1")
}

func TestParallelCallsCannotOverspendATree(t *testing.T) {
	s := serveAPI(t)
	second := s.serve() // which shares the state, and works the same queue
	root := s.proposer(client.Budget{Sum: "amount", Limit: "2.05"})
	capped := root.child(client.Budget{Limit: "3"})
	spenders := []proposer{root, root.child(), root.child().child(), capped, capped.child()}

	var racing sync.WaitGroup
	for i := range 80 {
		racing.Go(func() {
			p, args := spenders[i%5], fmt.Sprintf(`{"amount":0.1,"capped":%t,"n":%d}`, i%5 >= 3, i)
			var code string
			if i%2 == 0 {
				code = must(p.Follow(s.ctx, p.queue(bankCall("note", args)))).Code
			} else {
				code = (<-second.agent(p.grant).begin(s.ctx, "note", args)).code
			}
			if code != "" && code != "budget_exhausted" {
				t.Errorf("a call got %s", code)
			}
		})
	}
	racing.Wait()
	s.bank.want("note", 20)
	same(t, "the root's use", root.used(), "2")
	under := strings.Count(strings.Join(s.bank.calls("note"), ""), `"capped":true`)
	if under > 3 || capped.used() != fmt.Sprint(under) {
		t.Errorf("%d calls ran under a budget of 3, of which %s are counted", under, capped.used())
	}
	root.do("note", `{"amount":0.05}`, "applied")
}

func TestASummedArgumentMustBeANumberThatIsNotNegative(t *testing.T) {
	s := serveAPI(t)
	root := s.proposer(client.Budget{Tools: []string{"bank/note"}, Sum: "order.total", Limit: "100"})
	p := root.child()
	for _, args := range []string{`{}`, `{"order":5}`, `{"order":{"total":-1}}`, `{"order":{"total":"5"}}`, `{"order":{"total":null}}`, `{"order":{"Total":5}}`} {
		mentions(t, p.do("note", args, "refused invalid_arguments").Message, "order.total")
	}
	p.do("credit_check", acme, "applied")
	s.bank.want("note", 0)
	same(t, "the use", root.used(), "0")
}

func TestAQueuedActionOutwaitsARate(t *testing.T) {
	s := serveAPI(t)
	p := s.proposer(client.Budget{Limit: "1", Seconds: 2})
	p.do("note", `{"n":1}`, "applied")
	p.ends(p.queue(withTries(10, bankCall("note", `{"n":2}`))), "applied")
	if intents := s.entries("intent"); intents[1].Time.Sub(intents[0].Time) < 2*time.Second {
		t.Errorf("two calls started within the window: %v and %v", intents[0].Time, intents[1].Time)
	}
}
