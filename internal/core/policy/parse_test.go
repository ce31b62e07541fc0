package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/policy"
)

const amount = "args.amount <= 5000"

func TestMistakes(t *testing.T) {
	many := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ", ")
	}
	const last = "    review: true\n"
	for _, c := range []struct{ old, new, want string }{
		{"version: 1\n", "", "1:1: the policy has no version"},
		{"version: 1", "version: 2", "1:10: this release reads policies of version 1"},
		{"rules:", "rule:", `15:1: unknown key "rule"; did you mean "rules"?`},
		{"max_age", "maxage", `7:5: unknown key "maxage"; did you mean "max_age"?`},
		{"max_age: 5m", "max_age: 0", "7:14: nothing is fresh"},
		{"require: any", "require: anny", `did you mean "any"?`},
		{"from: [bank/credit_check,", "from: [bank/*,", "4:12: from takes no wildcard"},
		{"drift: 0.10", "drift: -0.1", "12:31: drift cannot be negative"},
		{"drift: 0.10", "drift: .nan", "12:31:"},
		{"drift: 0.10", "drift: .inf", "12:31:"},
		{"faults: 1", "faults: -1", "12:21: faults must be from 0"},
		{"faults: 1", "faults: 1.5", "12:21:"},
		{"range: [0, 1]", "range: [1, 0]", "the range is empty"},
		{"range: [0, 1]", "range: 1", "the least and the greatest"},
		{"range: [0, 1]", "scale: -1", "scale cannot be negative"},
		{"range: [0, 1]", "type: integr", `did you mean "integer"?`},
		{"range: [0, 1]", "type: integer, range: [0, 1.5]", "expected a whole number"},
		{"range: [0, 1]", "swaps: all", "only a label or a bool has swaps"},
		{"swaps: all", "scale: 1", "only a number has"},
		{"swaps: all", "type: number", "remove type"},
		{"swaps: all", "swaps: every", "swaps is all, or a list of pairs"},
		{"swaps: all", "swaps: [credit_check, sanctions_screen]", "a swap is a pair"},
		{"swaps: all", "swaps: [[credit_check, sanction_screen]]", `did you mean "sanctions_screen"?`},
		{"values: [credit_check,", "values: [sanctions_screen,", "appears twice"},
		{"values: [credit_check,", "values: [credit,", `may be "credit_check"; add that to its values`},
		{"values: [credit_check,", "values: [" + many(policy.MaxValues, "v%d") + ",", "limit of 2000 values"},
		{"score: ", "risk-score: ", "11:7: \"risk-score\" cannot be written in an expression"},
		{"read: result.score", "read: text", "gives a string, where a number is needed"},
		{"read: result.score", "read: reslt.score", `11:22: unknown name "reslt"; did you mean "result"?`},

		{"{risk: args.customer}", "{rsk: args.customer}", `21:13: unknown fact "rsk"; did you mean "risk"?`},
		{"{risk: args.customer}", "[risk]", "21:13: risk has a key"},
		{"{risk: args.customer}", "{risk: result.customer}", `unknown name "result"`},
		{"{risk: args.customer}", "{args: {fact: risk, key: args.customer}}", "already means something"},
		{"    needs: {risk: args.customer}\n", "", "the rule does not need risk, so it cannot read it; add needs: {risk: KEY}"},
		{"spent_by: [bank/pay]", "spent_by: [bank/add_payee]", "bank/add_payee spends risk, but nothing says which key"},
		{"spent_by: [bank/pay]", "spent_by: [bank/p*]", "8:16: bank/p* spends risk"},
		{last, last + "  - {tools: [bank/p*], needs: {risk: args.to}, deny: true}\n", "29:32: for one tool a name has one binding, and line 21"},
		{last, last + "    deny: true\n", "has both review and deny"},
		{last, "", "26:5: the rule has no verdict"},
		{"    tools: [bank/add_payee]\n", "", "the rule names no tools"},
		{"[bank/add_payee]", "[add_payee]", "27:13: \"add_payee\" is not a tool glob"},
		{"new-payees", "look-ups", `the rule on line 16 is also called "look-ups"`},
		{"review: true", "review: {oracle: a.json}", "28:13: a condition is an expression"},
		{"review: true", "review: yes", `unknown name "yes"`},
		{"review: true", "review: 1 + 1", "gives a number, where a bool is needed"},

		{"allow: risk.score", "allow: rsik.score", `22:12: unknown name "rsik"; did you mean "risk"?`},
		{"allow: risk.score", "allow: risk.scor", `22:17: risk has no field "scor"; did you mean "score"?`},
		{"tables.limit", "tables.limits", `22:33: tables has no "limits"; did you mean "limit"?`},
		{"limit[risk.source]", "limit.credit_chek", `did you mean "credit_check"?`},
		{amount, "has(risk.scor)", `did you mean "score"?`},
		{amount, "mandate.lables.a == 'b'", `did you mean "labels"?`},
		{amount, "tool.startWith('a')", `22:60: unknown function "startWith"; did you mean "startsWith"?`},
		{amount, "math.abss(1) < 2", `did you mean "math.abs"?`},
		{amount, "args.l.exist(x, x > 1)", `did you mean "exists"?`},
		{amount, "args.l.all(risk, true)", `hides "risk"`},
		{amount, "'é' != '' && risk.source != 'sanction_screen'", `22:83: risk.source is never "sanction_screen"; did you mean "sanctions_screen"?`},
		{amount, "risk.source in ['credit_check', 'credit']", `is never "credit"`},
		{amount, "risk.source > 1", "cannot use '>' with '(string, number)'"},
		{amount, "args.amount <= ", "syntax error"},
		{amount, "args.a = 'or not'", "write == to compare"},
		{amount, "args.a == 'b' or args.c", "write && for and, || for or"},
		{amount, "args.a < $50", "plain digits"},
		{amount, "args.a < 1,000", "plain digits"},
		{amount, "args.a == 'order #1'", `YAML ends an unquoted value at " #"`},
		{amount, "amount < 5", "write args.amount for an argument or 'amount' for text, or use one of args,"},
		{amount, "args.a != None", `did you mean "null"?`},
		{amount, "len(args.a) < 5", `22:55: unknown function "len"; did you mean "size"?`},
		{"read: result.score", "read: score", "result.score for a part of the result"},
		{"{read: result.score, range: [0, 1]}", "result.score", "write {KEY: VALUE}, and for KEY use one of type,"},
		{last, last + "    when: args.a\n", `unknown key "when"; a rule has one of allow, review and deny, whose value is its condition`},
		{amount, "args.a == “b”", "use straight quotes"},
		{amount, "args.a.matches('(')", "22:70: error parsing regexp"},
		{amount, "duration('5 min') > duration('1s')", "22:64:"},
		{amount, strings.Repeat("(", 300) + "true" + strings.Repeat(")", 300), "nested deeper than the limit of 250"},
		{amount, strings.Repeat("true && ", 20_000) + "true", "longer than the limit of 100000 bytes"},
		{"    doubt: {faults: 1,", "      a: &l {values: [" + many(400, "v%d") + "], swaps: all}\n      b: *l\n    doubt: {faults: 2,", ""},
	} {
		src := edit(t, bank, c.old, c.new)
		if c.want == "" { // labels count only once a rule reads them
			parse(t, src)
			src, c.want = edit(t, src, amount, "risk.a != risk.b"), "branches, past the limit of 100000"
		}
		if _, err := policy.Parse("policy.yaml", []byte(src), nil); err == nil || !strings.HasPrefix(err.Error(), "policy.yaml:") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80s\n got %.300v\nwant %s", c.new, err, c.want)
		}
	}
}

func TestOneBindingForEachTool(t *testing.T) {
	for _, c := range []struct {
		a, b, key string
		clash     bool
	}{
		{"x/a", "x/b", "args.to", false},
		{"x/a", "x/a", "args . customer", false},
		{"x/get_*", "x/set_*", "args.to", false},
		{"x/*", "y/*", "args.to", false},
		{"x/get_*", "*/*_user", "args.to", true},
		{"x/**", "x/resources/read", "args.to", true},
	} {
		src := bank + fmt.Sprintf("  - {tools: ['%s'], needs: {r: {fact: risk, key: args.customer}}, deny: true}\n"+
			"  - {tools: ['%s'], needs: {r: {fact: risk, key: %s}}, deny: true}\n", c.a, c.b, c.key)
		if _, err := policy.Parse("policy.yaml", []byte(src), nil); (err != nil) != c.clash {
			t.Errorf("%s and %s: %v", c.a, c.b, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	const review = "rules:\n  - {name: big, tools: [bank/pay], needs: {risk: args.customer}, review: '%s'}\n"
	for _, c := range []struct{ old, new, want string }{
		{"", "", ""},
		{"rules:\n", fmt.Sprintf(review, "args.amount > 1000"), `16:5: the review rule "big" reaches beyond the allow rules for bank/pay`},
		{"rules:\n", fmt.Sprintf(review, "args.amount > 1000 && args.amount<=5000 && risk.score <= tables.limit[risk.source]"), ""},
		{"rules:\n", "rules:\n  - {tools: [bank/credit_check], review: has(args.deep)}\n", ""},
		{"facts:\n", "facts:\n  idle: {}\n", "3:3: no rule needs the fact idle"},
		{", sanctions_screen: 0.52", "", `tables.limit has no "sanctions_screen"`},
		{", swaps: all", "", "faults has no effect"},
		{"faults: 1, ", "", "swaps has no effect"},
		{"rules:\n", "rules:\n  - {tools: [bank/close], allow: false}\n", "write deny: true"},
		{"range: [0, 1]", "scale: 0", "drift has no effect"},
	} {
		got := parse(t, edit(t, bank, c.old, c.new)).Warnings()
		if len(got) != min(len(c.want), 1) || c.want != "" && !strings.Contains(got[0], c.want) {
			t.Errorf("%s: got %q, want %q", c.new, got, c.want)
		}
	}
}

func TestCheckLive(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"", "", "<nil>"},
		{"[bank/add_payee]", `["*", "*/add", "b*/add"]`, "<nil>"},
		{"[bank/add_payee]", "[bnak/*]", `27:13: the configuration has no server "bnak"; did you mean "bank"?`},
		{"from: [bank/", "from: [banks/", `4:12: the configuration has no server "banks"`},
		{"from: [bank/credit_check, bank/sanctions_screen]", "", "3:3: a gateway reads risk from a tool's result"},
		{"read: result.score, ", "", "11:7: a gateway must be told where risk.score is"},
		{"key: args.customer", "", "3:3: risk is needed by a key on line 21, but has none"},
	} {
		if got := fmt.Sprint(parse(t, edit(t, bank, c.old, c.new)).CheckLive([]string{"bank", "docs"})); !strings.Contains(got, c.want) {
			t.Errorf("without %s: got %s, want %s", c.old, got, c.want)
		}
	}
}

func TestVersion(t *testing.T) {
	version := parse(t, bank).Version()
	if len(version) != 64 || parse(t, "\ufeff"+strings.ReplaceAll(bank, "\n", "\r\n")).Version() != version {
		t.Errorf("saving on Windows changes the version %s", version)
	}
	if parse(t, edit(t, bank, "5000", "5001")).Version() == version {
		t.Error("an edit leaves the version as it was")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(bank)
	f.Add(shapes + `  - {tools: ["*"], needs: [r, s], allow: "tables.bounds.all(b, r.x / 2 < (r.vip ? b : decimal(r.cash))) || !(s.x == r.n)"}`)
	f.Fuzz(func(t *testing.T, src string) {
		p, err := policy.Parse("policy.yaml", []byte(src), nil)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "policy.yaml:") {
				t.Errorf("no place in %q", err)
			}
			return
		}
		p.Summary()
		_ = p.CheckLive([]string{"bank"})
		pay(t, p, forty, p.Observe(call(t, "bank/credit_check", forty), []byte(`{"structuredContent":{"score":0.46}}`))...)
		if facts, err := p.Given("a/b", object(t, shapeFacts), nil); err == nil && p.Decide(call(t, "a/b", forty), facts).Reason == "" {
			t.Error("a decision has no reason")
		}
	})
}
