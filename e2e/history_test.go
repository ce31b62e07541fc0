package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/proviso-gate/proviso/client"
)

// The size of one history, which is about one mandate tree.
const (
	historyClients = 6
	historySteps   = 14 // for each client
	historyBudget  = 14 // calls, for the whole tree
	treeSize       = 8
)

// step is one request. Mandates are numbered, with the root as 1.
type step struct {
	verb           string
	mandate, child int
	client         int // whose reviewed call it is about
	request        string
}

// heard is the answer to a step.
type heard struct{ code, request string }

// tree is the sequential gateway that every history must be explained by.
type tree struct {
	granted, revoked [treeSize + 1]bool
	parent           [treeSize + 1]int
	calls            int
	requests         [treeSize + 1][historyClients]struct {
		id       string
		approved bool
	}
}

func (m tree) cut(n int) bool { return n != 0 && (m.revoked[n] || m.cut(m.parent[n])) }

func (m tree) next(s step, got heard) (want heard, _ tree) {
	request := &m.requests[s.mandate][s.client]
	switch {
	case s.verb == "grant":
		m.granted[s.child] = true
	case !m.granted[s.mandate]:
		want.code = "not granted"
	case s.verb == "revoke":
		m.revoked[s.mandate] = true
	case s.verb == "approve":
		if m.cut(s.mandate) || request.id != s.request || request.approved {
			return heard{code: client.CodeRefused}, m
		}
		request.approved = true
	case m.cut(s.mandate):
		want.code = "mandate_revoked"
	case s.verb == "delegate":
		m.granted[s.child], m.parent[s.child] = true, s.mandate
	case m.calls == historyBudget:
		want.code = "budget_exhausted"
	case s.verb == "pay":
		m.calls++
	case request.approved:
		m.calls++
		request.id, request.approved = "", false
	default:
		if request.id == "" {
			request.id = got.request
		}
		want = heard{"review_pending", request.id}
	}
	return want, m
}

var sequential = porcupine.Model{
	Init: func() any { return tree{} },
	Step: func(state, input, output any) (bool, any) {
		want, after := state.(tree).next(input.(step), output.(heard))
		return want == output, after
	},
}

// history is what concurrent clients asked and heard.
type history struct {
	*world
	admin func(*process) *client.Operator
	start time.Time

	mu         sync.Mutex
	operations []porcupine.Operation
	grants     map[int]grant
	known      []int  // the mandates whose tokens have been handed over
	requests   []step // the approvals that could be tried
	children   int
}

func (h *history) choose(random *rand.Rand, self int) step {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := step{verb: "pay", mandate: h.known[random.IntN(len(h.known))], client: self}
	switch n := random.IntN(20); {
	case n < 3 && h.children < treeSize:
		h.children++
		s.verb, s.child = "delegate", h.children
	case n < 4 && (s.mandate != 1 || len(h.operations) > historyClients*historySteps/2):
		s.verb = "revoke"
	case n < 9 && len(h.requests) > 0:
		s = h.requests[max(0, len(h.requests)-1-random.IntN(4))]
	case n < 15:
		s.verb = "reviewed"
		if i := slices.IndexFunc(h.requests, func(r step) bool { return r.client == self }); i >= 0 && n < 13 {
			s.mandate = h.requests[i].mandate // so that approvals get used
		}
	}
	return s
}

func (h *history) take(s step, node *process, self int) {
	h.mu.Lock()
	g, ctx := h.grants[s.mandate], h.t.Context()
	h.mu.Unlock()
	var (
		got   heard
		child client.Mandate
		err   error
		terms = client.Terms{Name: "agent", Tools: []string{"bank/*"}}
		began = time.Since(h.start)
	)
	switch s.verb {
	case "grant":
		terms.Budgets = []client.Budget{{Limit: fmt.Sprint(historyBudget)}}
		child, err = h.admin(node).Grant(ctx, terms)
	case "delegate":
		child, err = node.holder(g).Delegate(ctx, terms)
	case "revoke":
		_, err = h.admin(node).Revoke(ctx, g.ID, client.Remark{})
	case "approve":
		_, err = h.admin(node).Approve(ctx, s.request, client.Approval{})
	default:
		_, r := node.agent(g).post(ctx, callMessage(1, s.verb, order(fmt.Sprint(g.ID, " ", self), "")))
		if got.code = r.code; r.code == "review_pending" {
			got.request = r.action
		}
	}
	got.code += codeOf(err)
	ended := time.Since(h.start)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{ClientId: self, Input: s, Call: int64(began), Output: got, Return: int64(ended)})
	if child.ID != "" {
		h.grants[s.child], h.known = grant{child.ID, child.Token}, append(h.known, s.child)
	}
	if got.request != "" {
		h.requests = append(h.requests, step{verb: "approve", mandate: s.mandate, client: self, request: got.request})
	}
}

func TestHistoriesAreLinearizable(t *testing.T) {
	w := newWorld(t, "")
	nodes, admin := []*process{w.gateway(), w.gateway()}, w.administrator()
	answers := map[string]int{}
	for seed := range uint64(20) {
		h := &history{world: w, admin: admin, start: time.Now(), grants: map[int]grant{}, children: 1}
		h.take(step{verb: "grant", child: 1}, nodes[0], 0)
		var clients sync.WaitGroup
		for self := range historyClients {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, uint64(self)))
				for range historySteps {
					h.take(h.choose(random, self), nodes[random.IntN(len(nodes))], self)
				}
			})
		}
		clients.Wait()
		h.take(step{verb: "revoke", mandate: 1}, nodes[0], 0)
		h.take(step{verb: "pay", mandate: 1}, nodes[1], 0)

		if !porcupine.CheckOperations(sequential, h.operations) {
			t.Fatalf("seed %d: no order explains\n%s", seed, strings.ReplaceAll(fmt.Sprintf("%+v", h.operations), "} {ClientId", "}\n{ClientId"))
		}
		for _, o := range h.operations {
			answers[o.Input.(step).verb+" "+o.Output.(heard).code]++
		}
		h.operations[len(h.operations)-1].Output = heard{}
		if porcupine.CheckOperations(sequential, h.operations) {
			t.Fatal("the model accepts a payment after the revocation")
		}
	}

	for _, answer := range []string{"delegate ", "delegate mandate_revoked", "approve ", "approve refused", "reviewed ", "pay budget_exhausted"} {
		if answers[answer] == 0 {
			t.Errorf("no history has %q: %v", answer, answers)
		}
	}
	if paid := len(w.sink.effects()); paid != answers["pay "]+answers["reviewed "] {
		t.Errorf("the sink accepted %d payments, and the clients heard %v", paid, answers)
	}
}
