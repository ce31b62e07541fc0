package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

const fetched = `version: 1
facts:
  risk:
    from: [bank/check]
    key: [args.id, args.zone]
    max_age: 5m
    fetch: {args: '{"id": key[0], "zone": key[1]}'}
    fields: {score: {read: result.score}}
rules:
  - {tools: [bank/check], allow: true}
  - {tools: [bank/pay], needs: {risk: [args.id, '"eu"']}, allow: risk.score < 1 && args.amount < 100}
  - {tools: [bank/pay], needs: {risk: [args.id, '"eu"']}, deny: risk.score > 5 || args.amount < 0}
`

func TestWhatIsFetched(t *testing.T) {
	p, err := policy.Parse("p.yaml", []byte(fetched), nil)
	if err != nil || len(p.Warnings()) > 0 {
		t.Fatal(err, p.Warnings())
	}
	const about = `{"id":9007199254740993,"zone":"eu"}`
	now := time.Unix(1e9, 0)
	for _, c := range []struct {
		amount int
		score  string // of an earlier answer
		age    time.Duration
		want   bool
	}{
		{1, "", 0, true}, {100, "", 0, false}, {-1, "", 0, false},
		{1, "9", time.Minute, false}, {1, "9", time.Hour, true},
		{1, "null", time.Minute, false}, {1, "null", time.Hour, true},
	} {
		var observed []fact.Observation
		if args, _ := strictjson.ParseObject([]byte(about)); c.score != "" {
			observed = p.Observe(&policy.Call{Tool: "bank/check", Args: args}, []byte(`{"structuredContent":{"score":`+c.score+`}}`))
			observed[0].At = now.Add(-c.age)
		}
		args, _ := strictjson.ParseObject(fmt.Appendf(nil, `{"id":9007199254740993,"amount":%d}`, c.amount))
		call := &policy.Call{Tool: "bank/pay", Args: args, Now: now}
		got := p.Fetches(call, p.Needs(call).Select(observed, now))
		if (len(got) == 1) != c.want || c.want && string(got[0].Args) != about {
			t.Errorf("%+v: fetches %+v", c, got)
		}
	}
}

func TestNoSecondFetchOnceTheFirstAnswerIsBad(t *testing.T) {
	p, err := policy.Parse("p.yaml", []byte(strings.Replace(fetched, "    fields:", "    doubt: {drift: 0.1}\n    fields:", 1)+
		"  - {tools: [bank/move], needs: {a: {fact: risk, key: [1, 0]}, b: {fact: risk, key: [2, 0]}}, allow: a.score < 1 && b.score < 1}\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	args, _ := strictjson.ParseObject([]byte(`{"id":1,"zone":0}`))
	call := &policy.Call{Tool: "bank/move"}
	for score, want := range map[string]int{"0": 1, "0.95": 1, "1": 0} {
		observed := p.Observe(&policy.Call{Tool: "bank/check", Args: args}, []byte(`{"structuredContent":{"score":`+score+`}}`))
		if got := p.Fetches(call, p.Needs(call).Select(observed, call.Now)); len(got) != want {
			t.Errorf("after a score of %s: %+v", score, got)
		}
	}
}

func TestMistakesInAFetch(t *testing.T) {
	for _, c := range [][3]string{
		{"key[1]", "args.zone", "sees nothing of one but its key"},
		{`key[0], "zone": key[1]`, "1", "must ask about it"},
		{"{args:", "{tool: bank/pay, args:", "bank/check"},
		{"from: [bank/check]", "from: [bank/check, bank/screen]", "say which tool"},
		{`'{"id": key[0], "zone": key[1]}'`, "{id: key}", "put it in quotes"},
		{"from: [bank/check]", "from: [executors/check]\n    supplied: true", "an executor cannot be fetched"},
		{"allow: true", "deny: true", "no rule allows bank/check"},
		{"allow: true", "needs: {risk: [1, 2]}, allow: true", "not fetched for a fetch"},
	} {
		p, err := policy.Parse("p.yaml", []byte(strings.Replace(fetched, c[0], c[1], 1)), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Warnings())
		}
		if !strings.Contains(got, c[2]) {
			t.Errorf("%s: %s, want %s", c[1], got, c[2])
		}
	}
}
