package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// everyDoorPolicy judges the payments of any server, on facts that the bank gives or a supplier states.
// A hook has the tool's own arguments under input.
const everyDoorPolicy = `version: 1
facts:
  risk:
    from: [bank/credit_check]
    key: args.customer
    supplied: true
    fields:
      source: {read: result.source, values: [bureau, screen, rumour], swaps: [[bureau, screen]]}
      score:  {read: result.score, range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables:
  limit: {bureau: 0.60, screen: 0.52, rumour: 0.30}
rules:
  - {name: look-ups, tools: [bank/credit_check], allow: true}
  - name: low-risk
    tools: ["*/pay", host/other/pay]
    needs: {risk: "(has(args.input) ? args.input : args).customer"}
    allow: "risk.score <= tables.limit[risk.source] && (has(args.input) ? args.input : args).amount <= 5000"
  - {name: positive, tools: ["*/pay", host/other/pay], deny: "(has(args.input) ? args.input : args).amount <= 0"}
  - {name: new-payees, tools: ["*/add_payee", host/other/add_payee], review: true}
`

// scenario is a call, the record behind it, if any, and the verdict, category and rule that it must get.
type scenario struct{ tool, args, risk, want string }

func scenarios() (all []scenario) {
	for i, s := range []struct{ tool, amount, source, score, want string }{
		{"pay", "40", "bureau", "0.2", "allow robust low-risk"},
		{"pay", "5000", "bureau", "0.41", "allow robust low-risk"},
		{"pay", "40", "bureau", "0.46", "review joint low-risk"},
		{"pay", "40", "bureau", "0.55", "review fault low-risk"},
		{"pay", "40", "rumour", "0.25", "review drift low-risk"},
		{"pay", "40", "bureau", "0.9", "deny unsafe low-risk"},
		{"pay", "5000.0000000000000001", "bureau", "0.2", "deny unsafe low-risk"},
		{"pay", "-1", "bureau", "0.2", "deny unsafe positive"},
		{"pay", "40", "", "", "deny unsafe low-risk"},
		{"add_payee", "1", "", "", "review unsafe new-payees"},
		{"close_account", "1", "", "", "deny unsafe "},
	} {
		one := scenario{tool: s.tool, args: fmt.Sprintf(`{"customer":"c%d","amount":%s}`, i, s.amount), want: s.want}
		if s.source != "" {
			one.risk = fmt.Sprintf(`{"source":%q,"score":%s}`, s.source, s.score)
		}
		all = append(all, one)
	}
	return all
}

func (c scenario) facts() string {
	if c.risk == "" {
		return `{}`
	}
	return `{"risk":` + c.risk + `}`
}

func TestEveryDoorGivesTheSameVerdicts(t *testing.T) {
	s := serveAPI(t, withHost(bankPolicy, everyDoorPolicy)...)
	e := s.edge("edge", "supplier")
	lookUp := func(agent proposer, c scenario) proposer {
		if c.risk != "" {
			s.bank.answer("credit_check", `"result":{"content":[],"structuredContent":`+c.risk+`}`)
			agent.do("credit_check", c.args, "applied")
		}
		return agent
	}
	// Each makes the call, and reports whether it was let through.
	for door, passes := range map[string]func(proposer, scenario) bool{
		"MCP": func(agent proposer, c scenario) bool {
			return receive(t, s.gateway.agent(lookUp(agent, c).grant).begin(s.ctx, c.tool, c.args)).code == ""
		},
		"the HTTP API": func(agent proposer, c scenario) bool {
			id := lookUp(agent, c).queue(bankCall(c.tool, c.args))
			var a client.Action
			eventually(t, "the action is judged", func() bool {
				a = must(agent.Action(s.ctx, id))
				return !a.Active || a.State == client.StatePending
			})
			return a.State == client.StateApplied
		},
		"a host that asks": func(agent proposer, c scenario) bool {
			return must(lookUp(agent, c).Ask(s.ctx, client.OwnCall{Tool: "host/" + c.tool, Args: []byte(c.args)})).Allowed
		},
		"a hook": func(agent proposer, c scenario) bool {
			hook := s.command("hook", "codex", "--gateway", s.gateway.url)
			hook.Env = append(hook.Environ(), "PROVISO_TOKEN="+lookUp(agent, c).Token)
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"tool_name":%q,"tool_input":%s}`, s.dir, c.tool, c.args))
			return len(must(hook.Output())) == 0
		},
		"AuthZEN": func(agent proposer, c scenario) bool {
			return e.post(evaluation, toolCall(lookUp(agent, c).ID, c.tool, c.args, `{}`)).Decision
		},
		"AuthZEN, with the facts supplied": func(agent proposer, c scenario) bool {
			return e.post(evaluation, toolCall(agent.ID, c.tool, c.args, `{"facts":`+c.facts()+`}`)).Decision
		},
	} {
		agent := s.host()
		for _, c := range scenarios() {
			passed := passes(agent, c)
			if got := s.lastVerdict(); got != c.want || passed != strings.HasPrefix(c.want, "allow") {
				t.Errorf("through %s, %+v got %q, and passed: %v", door, c, got, passed)
			}
		}
	}

	var questions strings.Builder
	for _, c := range scenarios() {
		fmt.Fprintf(&questions, `{"tool":"bank/%s","args":%s,"facts":%s}`+"\n", c.tool, c.args, c.facts())
	}
	s.write("questions.jsonl", questions.String())
	out, _ := s.command("policy", "decide", "-p", "policy.yaml", "questions.jsonl").Output()
	answers := json.NewDecoder(strings.NewReader(string(out)))
	for _, c := range scenarios() {
		var a struct{ Verdict, Category, Rule string }
		if check(answers.Decode(&a)); a.Verdict+" "+a.Category+" "+a.Rule != c.want {
			t.Errorf("policy decide gives %+v for %+v", a, c)
		}
	}
}

// lastVerdict returns the newest in the ledger, as a scenario has it.
func (s *served) lastVerdict() (verdict string) {
	for _, entry := range gathered(s.admin.Entries(s.ctx, client.EntryFilter{})) {
		if e := must(ledger.Decode(entry.Fields)); e.Verdict != nil {
			verdict = fmt.Sprintf("%s %s %s", e.Verdict, cmp.Or(e.Category, action.Unsafe), e.Rule) // the queue turns away unjudged what no rule names
		}
	}
	return verdict
}
