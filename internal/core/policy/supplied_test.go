package policy_test

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
)

const twoReaders = `version: 1
facts:
  told: {from: [host/look], key: args.of, supplied: true, fields: {n: {read: result.n}}}
  seen: {from: [host/look], fields: {n: {read: result.n}}}
rules:
  - {name: pay, tools: [host/pay], needs: {payer: {fact: told, key: args.from}, payee: {fact: told, key: args.to}}, allow: payer.n > payee.n}
  - {name: other, tools: [host/other], needs: [seen], allow: seen.n > 0}
`

// A gateway refuses to run such a policy, and this is the guard behind that.
func TestAReportedResultFeedsOnlySuppliedFacts(t *testing.T) {
	p := parse(t, twoReaders)
	if observed := p.ObserveSupplied(call(t, "host/look", `{"of":"a"}`), []byte(`{"structuredContent":{"n":1}}`)); len(observed) != 1 || observed[0].Fact != "told" {
		t.Errorf("it feeds %+v", observed)
	}
}

func TestSuppliedFactsGoByTheRulesNames(t *testing.T) {
	p, c := parse(t, twoReaders), call(t, "host/pay", `{"from":"a","to":"b"}`)
	observed, names, err := p.Supply(c, map[string]jsontext.Value{"payer": []byte(`{"n":2}`), "payee": []byte(`{"n":1}`), "seen": []byte(`{"n":1}`)})
	if err != nil || len(names) != 2 {
		t.Fatalf("it took %q: %v", names, err)
	}
	if d := p.Decide(c, p.Needs(c).Select(observed, c.Now)); d.Verdict != action.Allow {
		t.Errorf("with both: %+v", d)
	}
	if d := p.Decide(c, p.Needs(c).Select(observed[:1], c.Now)); d.Verdict != action.Deny {
		t.Errorf("with one: %+v", d)
	}
	unmarked := parse(t, edit(t, twoReaders, "supplied: true, ", ""))
	if d := unmarked.Decide(c, unmarked.Needs(c).Select(observed, c.Now)); d.Verdict != action.Deny {
		t.Errorf("in a replay under a policy that takes no caller's word: %+v", d)
	}
}

// Were it always new, its doubt would be too small, and each allow would have lapsed before its commit.
func TestASuppliedFactAges(t *testing.T) {
	p := parse(t, edit(t, twoReaders, "supplied: true, ", "supplied: true, doubt: {grows: {by: 0.3, every: 1m}}, "))
	c := call(t, "host/pay", `{"from":"a","to":"b"}`)
	observed, _, err := p.Supply(c, map[string]jsontext.Value{"payer": []byte(`{"n":2}`), "payee": []byte(`{"n":1}`)})
	if err != nil {
		t.Fatal(err)
	}
	for age, want := range map[time.Duration]action.Category{time.Millisecond: action.Robust, 90 * time.Second: action.Drift} {
		now := c.Now.Add(age)
		facts := p.Needs(c).Select(observed, now)
		if d := p.Decide(c, facts); d.Category != want || facts.Until().Before(now) {
			t.Errorf("after %v: %+v, until %v", age, d, facts.Until())
		}
	}
}
