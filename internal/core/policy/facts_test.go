package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func TestWhichObservationCounts(t *testing.T) {
	either, both := parse(t, bank), parse(t, edit(t, bank, "require: any", "require: all"))
	credit := func(score string, index int64, age time.Duration) fact.Observation {
		return lookUp(t, either, "credit_check", score, index, age)
	}
	changed := func(o fact.Observation, change func(*fact.Observation)) fact.Observation { change(&o); return o }
	spent := func(o *fact.Observation) { o.Spent = true }
	lost := func(o *fact.Observation) { o.Key = fact.UnknownKey }
	good, screen := credit("0.1", 5, 0), lookUp(t, either, "sanctions_screen", "0.1", 6, 0)
	type observations = []fact.Observation

	for name, c := range map[string]struct {
		p      *policy.Policy
		obs    observations
		want   action.Verdict
		advice string
	}{
		"none":                {either, nil, action.Deny, `risk for "acme" is missing: call bank/credit_check or bank/sanctions_screen for "acme"`},
		"either":              {either, observations{good}, action.Allow, ""},
		"one of both":         {both, observations{good}, action.Deny, "missing: call bank/sanctions_screen for"},
		"both":                {both, observations{good, screen}, action.Allow, ""},
		"at the age":          {either, observations{credit("0.1", 1, 5*time.Minute)}, action.Allow, ""},
		"past the age":        {either, observations{credit("0.1", 1, 5*time.Minute+1)}, action.Deny, "stale"},
		"a clock ahead":       {either, observations{credit("0.1", 1, -time.Second)}, action.Allow, ""},
		"from the future":     {either, observations{credit("0.1", 1, -time.Minute)}, action.Deny, "stale"},
		"spent":               {either, observations{changed(good, spent)}, action.Deny, "spent"},
		"a bad one buried":    {either, observations{credit("0.9", 1, 0), screen}, action.Deny, ""},
		"a bad second one":    {either, observations{good, lookUp(t, either, "sanctions_screen", "0.9", 1, 0)}, action.Deny, ""},
		"a doubtful one":      {either, observations{credit("0.46", 9, 0), screen}, action.Review, ""},
		"a stale bad one":     {either, observations{credit("0.9", 1, time.Hour), screen}, action.Allow, ""},
		"the newest":          {either, observations{credit("0.9", 9, time.Minute), good}, action.Deny, ""},
		"unreadable":          {either, observations{credit("7", 1, 0), screen}, action.Deny, "unreadable: call bank/credit_check for"},
		"unreadable and old":  {either, observations{changed(credit("7", 1, time.Hour), spent), screen}, action.Deny, "unreadable"},
		"a newer unknown key": {either, observations{good, changed(credit("7", 9, 0), lost)}, action.Deny, "unreadable"},
		"an older one":        {either, observations{good, changed(credit("7", 1, 0), lost)}, action.Allow, ""},
		"another key":         {either, observations{changed(good, func(o *fact.Observation) { o.Key = `"Acme"` })}, action.Deny, "missing"},
		"another tool":        {either, observations{changed(good, func(o *fact.Observation) { o.Tool = "bank/x" })}, action.Deny, "missing"},
		"a changed read":      {parse(t, edit(t, bank, "result.score", "1 - result.score")), observations{good}, action.Deny, "missing"},
		"a changed doubt":     {parse(t, edit(t, bank, "drift: 0.10", "drift: 0.2")), observations{good}, action.Allow, ""},
		"a narrower range":    {parse(t, edit(t, bank, "[0, 1]", "[0.2, 1]")), observations{good}, action.Deny, "unreadable"},
	} {
		d, _ := pay(t, c.p, forty, c.obs...)
		if d.Verdict != c.want || !strings.Contains(d.Advice, c.advice) || (d.Advice == "") != (c.advice == "") || strings.ContainsAny(d.Advice, "0123456789") {
			t.Errorf("%s: want %s with advice %q, got %+v", name, c.want, c.advice, d)
		}
	}
}

func TestSkippingALookUpNeverHelps(t *testing.T) {
	const small, needs = "  - {tools: [bank/pay], allow: args.amount < 50}\n", "  - {tools: [bank/pay], needs: {risk: args.customer}, "
	unspent := edit(t, bank, "    spent_by: [bank/pay]\n", "")
	for _, c := range []struct {
		src, args string
		want      action.Verdict
		advice    bool
	}{
		{edit(t, bank, "allow: risk.score", "allow: true || risk.score"), forty, action.Deny, true},
		{bank + small, forty, action.Allow, false},
		{bank + small + needs + "deny: risk.score > 0.9}\n", forty, action.Deny, true},
		{bank + small + needs + "review: false}\n", forty, action.Deny, true},
		{bank + "  - {tools: [bank/pay], review: true}\n" + needs + "deny: false}\n", forty, action.Deny, true},
		{bank, `{"customer":"acme","amount":-1}`, action.Deny, false},
		{bank, `{"customer":"acme"}`, action.Deny, false},
		{edit(t, bank, "allow: risk.score", "deny: risk.score"), forty, action.Deny, false}, // nothing could allow it
		{bank + small, `{"amount":40}`, action.Deny, false},                                 // a spender without its key
		{unspent + small, `{"amount":40}`, action.Allow, false},
		{unspent, `{"amount":40}`, action.Deny, false},
	} {
		if d, _ := pay(t, parse(t, c.src), c.args); d.Verdict != c.want || (d.Advice != "") != c.advice {
			t.Errorf("%s with %s: got %+v", c.src, c.args, d)
		}
	}
	p := parse(t, bank+"  - {tools: [bank/pay], needs: {payee: {fact: risk, key: args.to}}, deny: payee.score > 0.9}\n")
	if d, _ := pay(t, p, `{"customer":"acme","to":"b","amount":1}`, lookUp(t, p, "credit_check", "0.1", 1, 0)); !strings.Contains(d.Advice, `for "b" is missing`) {
		t.Errorf("with one fact of two: %+v", d)
	}
	if d := p.Decide(call(t, "bank/pay", forty), policy.Facts{}); d.Verdict != action.Deny {
		t.Errorf("with no facts at all: %+v", d)
	}
}

func TestNeeds(t *testing.T) {
	p := parse(t, bank+`  - tools: [bank/pay]
    needs: {payee: {fact: risk, key: args.to}}
    deny: payee.score > 0.9
`)
	acme, other := fact.Subject{Fact: "risk", Key: `"acme"`}, fact.Subject{Fact: "risk", Key: "7"}
	for args, want := range map[string][]fact.Subject{
		`{"customer":"acme","to":7.0}`:    {acme, other},
		`{"customer":"acme","to":"acme"}`: {acme},
		`{"customer":"acme","TO":7}`:      {acme},
	} {
		if got := p.Needs(call(t, "bank/pay", args)); !slices.Equal(got.Subjects, want) || !slices.Equal(got.Spends, want) {
			t.Errorf("%s: got %v and %v", args, got.Subjects, got.Spends)
		}
	}
	for name, want := range map[tool.Name]bool{"bank/pay": true, "bank/add_payee": true, "bank/close": false} {
		if p.Offers(name) != want {
			t.Errorf("Offers(%s) is not %v", name, want)
		}
	}
}

func TestDigestFollowsValuesOnly(t *testing.T) {
	p := parse(t, bank)
	digest := func(obs ...fact.Observation) [32]byte { _, facts := pay(t, p, forty, obs...); return facts.Digest() }
	first := lookUp(t, p, "credit_check", "0.46", 1, time.Minute)
	if digest(first) != digest(lookUp(t, p, "credit_check", "0.460", 9, 0)) {
		t.Error("the same answer, later, changes the digest")
	}
	for name, obs := range map[string][]fact.Observation{
		"no answer":      nil,
		"another score":  {lookUp(t, p, "credit_check", "0.47", 1, 0)},
		"a second score": {first, lookUp(t, p, "sanctions_screen", "0.46", 2, 0)},
	} {
		if digest(obs...) == digest(first) {
			t.Errorf("%s leaves the digest as it was", name)
		}
	}
	_, facts := pay(t, p, forty, first)
	want := `[{"name":"risk","fact":"risk","key":"acme","tool":"bank/credit_check","values":{"source":"credit_check","score":0.46},"index":1,"at":"2026-01-01T11:59:00Z"}]`
	if got := string(marshal(facts.Used())); got != want {
		t.Errorf("used %s", got)
	}
}

func TestReselectingIsSelecting(t *testing.T) {
	p, c := parse(t, bank), call(t, "bank/pay", forty)
	first := lookUp(t, p, "credit_check", "0.1", 1, time.Minute)
	spent := first
	spent.Spent = true
	for _, earlier := range []*policy.Policy{p, parse(t, edit(t, bank, "[0, 1]", "[0, 10]"))} {
		high := lookUp(t, earlier, "credit_check", "7", 2, 0)
		for i, obs := range [][]fact.Observation{
			nil, {first}, {spent}, {high},
			{lookUp(t, p, "credit_check", "0.1", 1, time.Hour)},
			{lookUp(t, p, "credit_check", "0.9", 2, 0)},
			{first, lookUp(t, p, "sanctions_screen", "0.46", 2, 0)},
		} {
			for _, before := range []fact.Observation{first, high} {
				got, want := p.Needs(c).Reselect(earlier.Needs(c).Select([]fact.Observation{before}, noon), obs, noon), p.Needs(c).Select(obs, noon)
				if got.Digest() != want.Digest() || string(marshal(p.Decide(c, got))) != string(marshal(p.Decide(c, want))) {
					t.Errorf("case %d: got %+v, want %+v", i, p.Decide(c, got), p.Decide(c, want))
				}
			}
		}
	}
}

func TestObserve(t *testing.T) {
	const good, none = `{"structuredContent":{"score":0.5,"id":"b"}}`, ""
	text := func(s string) string { return `{"content":[{"type":"text","text":` + string(marshal(s)) + `}]}` }
	score := func(s string) string { return `{"structuredContent":{"score":` + s + `}}` }
	const field = "{read: result.score, range: [0, 1]}"
	for _, c := range []struct{ old, new, customer, result, want string }{
		{result: good, want: `"a" {"source":"credit_check","score":0.5}`},
		{result: text(`{"score": 1}`), want: `"score":1}`},
		{result: `{"isError":false,"content":[{"type":"text","text":"{\"score\":0}"}],"structuredContent":{"score":1}}`, want: `"score":1}`},
		{old: "result.score", new: "double(text)", result: text("0.25"), want: `"score":0.25}`},

		{result: none, want: `"a" unreadable: the server answered with an error`},
		{result: `{"isError":true,"structuredContent":{"score":0}}`, want: "unreadable: the tool reported an error"},
		{result: `{"IsError":"yes","structuredContent":{"score":0}}`, want: "unreadable: the tool reported an error"},
		{result: `{}`, want: "unreadable: the result has no content"},
		{result: text("fine"), want: "unreadable: score: the result has no structured content"},
		{result: text(`{"score":0,"score":1}`), want: "appears twice"},
		{result: score(`0,"Score":1`), want: "differ only in case"},
		{result: score(`"0.1"`), want: "unreadable: score: expected a finite number, got a string"},
		{result: score("1.00000000000000000001"), want: "outside its range"},
		{old: "result.score", new: "double(text)", result: text("NaN"), want: "unreadable: score: a number is infinite or not a number"},
		{old: "read: tool", new: "read: result.id", result: good, want: `unreadable: source cannot be "b"`},

		{old: field, new: "{read: result.score, type: integer}", result: score("9007199254740993.0"), want: `:9007199254740993}`},
		{old: field, new: "{read: result.score, type: integer}", result: good, want: "expected a whole number"},
		{old: field, new: "{read: result.score, type: decimal}", result: score(`"1234567890123456789.10"`), want: `:1234567890123456789.1}`},

		{old: "max_age: 5m", new: "when: '!has(args.customer)'", result: none, want: "none"},
		{old: "max_age: 5m", new: "when: result.id == 'b'", result: good, want: `"score":0.5}`},
		{old: "max_age: 5m", new: "when: args.as_of > 1", result: good, want: "unreadable: when: no such key"},

		{old: "key: args.customer", new: "key: [args.customer, result.id]", result: good, want: `["a","b"] {`},
		{old: "key: args.customer", new: "key: result.id", result: none, want: "? unreadable"},
		{old: "key: args.customer", new: "key: result.name", result: good, want: "? unreadable: key: no such key"},
		{old: "key: args.customer", new: "key: args.name", result: good, want: "none"},
		{old: "key: args.customer", new: "supplied: true", result: good, want: "[] {"},
		{customer: `"7"`, result: good, want: `"7" {`},
		{customer: `70e-1`, result: good, want: `7 {`},
		{customer: `18446744073709551617`, result: good, want: `18446744073709551617 {`},
		{customer: `"` + strings.Repeat("x", policy.MaxKey) + `"`, result: good, want: "none"},
	} {
		if c.customer == "" {
			c.customer = `"a"`
		}
		var result jsontext.Value
		if c.result != none {
			result = jsontext.Value(c.result)
		}
		got := "none"
		for _, o := range parse(t, edit(t, bank, c.old, c.new)).Observe(call(t, "bank/credit_check", `{"customer":`+c.customer+`}`), result) {
			if got = o.Key + " " + string(o.Values); o.Values == nil {
				got += "unreadable: " + o.Problem
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s on %s: got %s, want %s", c.new, c.result, got, c.want)
		}
	}
	if obs := parse(t, bank).Observe(call(t, "bank/pay", forty), jsontext.Value(good)); obs != nil {
		t.Errorf("a tool that no fact reads gave %v", obs)
	}
}
