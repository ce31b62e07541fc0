package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func (a agent) tools() (names []string) {
	var m struct {
		Result struct{ Tools []struct{ Name string } }
	}
	_, r := a.post(a.t.Context(), `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	check(json.Unmarshal([]byte(r.raw), &m))
	for _, tool := range m.Result.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestAnAgentGetsOnlyWhatMandateAndPolicyBothName(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant("--tools", "bank/c*", "--tools", "bank/add_payee"))
	if got, want := a.tools(), []string{"credit_check", "add_payee"}; !slices.Equal(got, want) {
		t.Errorf("it sees %q, want %q", got, want)
	}
	for _, tool := range []string{"note", "close_account", "nonesuch", "bank/note", "bank__note", "NOTE"} {
		a.call(tool, `{}`, "denied")
	}
	d.bank.want("note", 0)
	d.bank.want("close_account", 0)
}

func TestRevokingStopsTheWholeSubtree(t *testing.T) {
	d := deploy(t, "hold: 0s", "hold: 5m")
	g, root := d.serve(), d.grant()
	middle, sibling := d.grant("--parent", root.ID), d.grant("--parent", root.ID)
	leaf := d.grant("--parent", middle.ID)

	p := d.stdio(leaf)
	p.send(callMessage(1, "add_payee", payee))
	held := d.pending()
	arrived, release := d.bank.stallNext("note")
	sent := g.agent(middle).begin(t.Context(), "note", `{}`)
	receive(t, arrived)

	var r struct{ Cancelled, Open []string }
	check(json.Unmarshal([]byte(d.ok("mandate", "revoke", middle.ID, "--json")), &r))
	if !slices.Equal(r.Cancelled, []string{held}) || len(r.Open) != 1 {
		t.Errorf("the revocation reports %+v", r)
	}
	expect(t, p.replies, "mandate_revoked")
	d.no("revoked", "review", "approve", held)
	p.send(callMessage(2, "note", `{}`))
	expect(t, p.replies, "mandate_revoked")
	for _, tool := range []string{"note", "pay", "add_payee", "close_account"} {
		g.agent(middle).call(tool, payment, "mandate_revoked")
	}
	d.no("revoked", "mandate", "grant", "--name", "escape", "--tools", "bank/*", "--parent", leaf.ID)
	if tools := g.agent(leaf).tools(); tools != nil {
		t.Errorf("a revoked mandate still sees %q", tools)
	}

	release()
	expect(t, sent, "") // it was under way, and cannot be recalled
	g.agent(sibling).call("note", `{}`, "")
	g.agent(root).call("note", `{}`, "")
	d.bank.want("note", 3)
	d.bank.want("add_payee", 0)
}

func TestAnExpiredMandateIsRefused(t *testing.T) {
	d := deploy(t)
	a := d.serve().agent(d.grant("--expires", "2s"))
	eventually(t, "it expires", func() bool { return strings.Contains(d.ok("mandate", "list"), "expired") })
	a.call("note", `{}`, "mandate_expired")
	d.bank.want("note", 0)
}

func TestActionShowGivesTheReasonThatDecided(t *testing.T) {
	d := deploy(t)
	m := d.grant()
	a := d.serve().agent(m)
	mentions(t, d.ok("action", "show", a.pay("fact_missing").action), "Reason", "which is missing")
	d.ok("mandate", "revoke", m.ID)
	if out := d.ok("action", "show", a.call("note", `{}`, "mandate_revoked").action); strings.Contains(out, "Reason") {
		t.Errorf("the cut refused it, and not the rules:\n%s", out)
	}
}

func TestAClientThatIsSetUpWronglyIsToldWhy(t *testing.T) {
	d := deploy(t)
	m := d.grant()
	d.ok("mandate", "revoke", m.ID)
	p := d.stdio(m)
	eventually(t, "stdio says why it lists no tool", func() bool { return strings.Contains(p.logged(), "no call can run under this token") })

	base := strings.TrimSuffix(d.serve().url, "/mcp")
	for _, path := range []string{"/", "/mcp/", "/sse"} {
		response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodPost, base+path, nil)))
		check(err)
		mentions(t, string(must(io.ReadAll(response.Body))), "MCP is at /mcp")
		check(response.Body.Close())
	}
}

func TestOnlyATokenFromThisMachineOpensTheDoor(t *testing.T) {
	d := deploy(t)
	g, m := d.serve(), d.grant()
	for want, headers := range map[int][][]string{
		http.StatusUnauthorized: {{"Authorization", ""}, {"Authorization", "Bearer " + m.ID}, {"Authorization", "Bearer " + m.Token + "x"}},
		http.StatusForbidden:    {{"Origin", "https://elsewhere.example"}, {"Origin", "null"}, {"Host", "rebound.example"}},
	} {
		for _, header := range headers {
			if status, _ := g.agent(m).post(t.Context(), callMessage(1, "note", `{}`), header...); status != want {
				t.Errorf("%q gave HTTP %d, want %d", header, status, want)
			}
		}
	}
	d.bank.want("note", 0)
}
