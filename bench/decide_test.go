package bench_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/cedar-policy/cedar-go"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// One rule in four languages. It reads all three labels, so one fault gives
// 1 + 2 + 3 + 2 = 8 branches, each with three constraints on drifting numbers.
const (
	decideTables = `{
		"limit": {
			"credit":    {"home": 0.66, "eu": 0.62, "far": 0.57, "listed": 0.52},
			"sanctions": {"home": 0.61, "eu": 0.58, "far": 0.54, "listed": 0.50},
			"monitor":   {"home": 0.70, "eu": 0.65, "far": 0.60, "listed": 0.55}},
		"load": {"person": 0.9, "firm": 1.0, "bank": 1.1}}`
	decideCEL = `risk.score <= tables.limit[risk.source][risk.region] &&
		risk.score + 0.5 * risk.exposure <= tables.load[risk.entity] &&
		risk.confidence - 0.25 * risk.exposure >= 0.3 && args.amount <= 5000`
	decideRego = `package bank
		default allow := false
		allow if {
			input.risk.score <= data.limit[input.risk.source][input.risk.region]
			input.risk.score + 0.5 * input.risk.exposure <= data.load[input.risk.entity]
			input.risk.confidence - 0.25 * input.risk.exposure >= 0.3
			input.args.amount <= 5000
		}`
	// Cedar has no fractions and no look-up by a value. So its numbers are millionths,
	// and it is handed the two limits, which is less work than the others have.
	decideCedar = `permit (principal, action, resource) when {
		context.score <= context.limit &&
		2 * context.score + context.exposure <= 2 * context.load &&
		4 * context.confidence - context.exposure >= 1200000 && context.amount <= 5000000000 };`
	decideFacts = `version: 1
facts:
  risk:
    fields:
      source: {values: [credit, sanctions, monitor], swaps: all}
      region: {values: [home, eu, far, listed], swaps: all}
      entity: {values: [person, firm, bank], swaps: all}
      score: {range: [0, 1]}
      exposure: {range: [0, 1]}
      confidence: {range: [0, 1]}
    doubt: {faults: 1, drift: 0.1}
`
)

// sample is one call, parsed beforehand into what each evaluator likes best.
type sample struct {
	call  policy.Call
	facts policy.Facts
	cel   cel.Activation
	rego  ast.Value
	cedar cedar.Request
}

type evaluators struct {
	policy *policy.Policy
	cel    cel.Program
	rego   rego.PreparedEvalQuery
	cedar  *cedar.PolicySet
	tables map[string]any
}

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func decidePolicy(otherRules int) *policy.Policy {
	oneLine := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var src strings.Builder
	fmt.Fprintf(&src, "%stables: %s\nrules:\n  - {tools: [bank/pay], needs: [risk], allow: %q}\n", decideFacts, oneLine(decideTables), oneLine(decideCEL))
	for i := range otherRules {
		fmt.Fprintf(&src, "  - {tools: [other/tool%d], allow: args.amount <= %[1]d}\n", i)
	}
	return orPanic(policy.Parse("policy.yaml", []byte(src.String()), nil))
}

func newEvaluators(tb testing.TB) *evaluators {
	e := &evaluators{policy: decidePolicy(0)}
	if err := json.Unmarshal([]byte(decideTables), &e.tables); err != nil {
		tb.Fatal(err)
	}
	env := orPanic(cel.NewEnv(cel.Variable("risk", cel.DynType), cel.Variable("args", cel.DynType), cel.Variable("tables", cel.DynType)))
	checked, issues := env.Compile(decideCEL)
	e.cel = orPanic(env.Program(orPanic(checked, issues.Err()), cel.EvalOptions(cel.OptOptimize)))
	store := inmem.NewFromObjectWithOpts(e.tables, inmem.OptReturnASTValuesOnRead(true))
	e.rego = orPanic(rego.New(rego.Query("data.bank.allow"), rego.Module("bank.rego", decideRego), rego.Store(store)).PrepareForEval(tb.Context()))
	e.cedar = orPanic(cedar.NewPolicySetFromBytes("bank.cedar", []byte(decideCedar)))
	return e
}

func (e *evaluators) draw(random *rand.Rand, p *policy.Policy) *sample {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	text := fmt.Appendf(nil, `{"args":{"amount":%d},"risk":{"source":%q,"region":%q,"entity":%q,"score":%.6f,"exposure":%.6f,"confidence":%.6f}}`,
		random.IntN(6000), pick("credit", "sanctions", "monitor"), pick("home", "eu", "far", "listed"), pick("person", "firm", "bank"),
		0.7*random.Float64(), random.Float64(), 0.4+0.6*random.Float64())
	strict, plain := orPanic(strictjson.ParseObject(text)), map[string]any{"tables": e.tables}
	if err := json.Unmarshal(text, &plain); err != nil {
		panic(err)
	}
	return &sample{
		call:  policy.Call{Tool: "bank/pay", Args: strict["args"].(map[string]any)},
		facts: orPanic(p.Given("bank/pay", map[string]any{"risk": strict["risk"]}, nil)),
		cel:   orPanic(cel.NewActivation(plain)),
		rego:  orPanic(ast.InterfaceToValue(strict)),
		cedar: cedarRequest(plain),
	}
}

func cedarRequest(input map[string]any) cedar.Request {
	at := func(path ...any) (v any) {
		v = input
		for _, name := range path {
			v = v.(map[string]any)[name.(string)]
		}
		return v
	}
	long := func(path ...any) cedar.Value { return cedar.Long(math.Round(1e6 * at(path...).(float64))) }
	return cedar.Request{Context: cedar.NewRecord(cedar.RecordMap{
		"score": long("risk", "score"), "exposure": long("risk", "exposure"), "confidence": long("risk", "confidence"), "amount": long("args", "amount"),
		"limit": long("tables", "limit", at("risk", "source"), at("risk", "region")), "load": long("tables", "load", at("risk", "entity")),
	})}
}

func (e *evaluators) byCedar(s *sample) bool {
	decision, _ := cedar.Authorize(e.cedar, nil, s.cedar)
	return decision == cedar.Allow
}

func (e *evaluators) byCEL(s *sample) bool {
	v, _, _ := e.cel.Eval(s.cel)
	return v == types.True
}

func (e *evaluators) byOPA(tb testing.TB, s *sample) bool {
	return orPanic(e.rego.Eval(tb.Context(), rego.EvalParsedInput(s.rego))).Allowed()
}

// samples returns calls with each verdict, having checked that all the
// evaluators agree at the observed point of every one.
func (e *evaluators) samples(tb testing.TB, p *policy.Policy) map[action.Verdict][]*sample {
	random, byVerdict := rand.New(rand.NewPCG(1, 2)), map[action.Verdict][]*sample{}
	for range 1000 {
		s := e.draw(random, p)
		d := p.Decide(&s.call, s.facts)
		if ours := d.Category != action.Unsafe; ours != e.byCEL(s) || ours != e.byOPA(tb, s) || ours != e.byCedar(s) {
			tb.Fatalf("the evaluators disagree on %v: %+v", s.rego, d)
		}
		byVerdict[d.Verdict] = append(byVerdict[d.Verdict], s)
	}
	return byVerdict
}

func TestDecideAgreesWithOtherEvaluators(t *testing.T) {
	e := newEvaluators(t)
	if got := e.policy.Summary().Rules[0].Branches; got != 8 {
		t.Errorf("the rule has %v branches", got)
	}
	samples := e.samples(t, e.policy)
	for _, verdict := range []action.Verdict{action.Allow, action.Review, action.Deny} {
		if len(samples[verdict]) < 100 {
			t.Errorf("only %d samples get %s", len(samples[verdict]), verdict)
		}
	}
}

// BenchmarkDecide sets a certified decision beside plain evaluation of the same
// rule at one point. The evaluators take turns, and each one's best round counts.
// An allow visits every branch; a review also finds and explains a witness.
func BenchmarkDecide(b *testing.B) {
	e, crowded := newEvaluators(b), decidePolicy(1000)
	samples, crowdedSamples := e.samples(b, e.policy), e.samples(b, crowded)
	for _, verdict := range []action.Verdict{action.Allow, action.Review, action.Deny} {
		b.Run(verdict.String(), func(b *testing.B) {
			best := map[string]float64{}
			round := func(name string, samples []*sample, run func(*sample)) {
				start := time.Now()
				for _, s := range samples[:100] {
					run(s)
				}
				if _, ok := best[name]; !ok {
					best[name] = math.Inf(1)
				}
				best[name] = min(best[name], float64(time.Since(start))/100)
			}
			for b.Loop() {
				round("proviso", samples[verdict], func(s *sample) { e.policy.Decide(&s.call, s.facts) })
				round("proviso-1000-rules", crowdedSamples[verdict], func(s *sample) { crowded.Decide(&s.call, s.facts) })
				round("cel", samples[verdict], func(s *sample) { e.byCEL(s) })
				round("cedar", samples[verdict], func(s *sample) { e.byCedar(s) })
				round("opa", samples[verdict], func(s *sample) { e.byOPA(b, s) })
			}
			b.ReportMetric(0, "ns/op")
			for name, ns := range best {
				b.ReportMetric(ns, name+"-ns")
			}
			b.ReportMetric(best["opa"]/best["proviso"], "opa/proviso")
			b.ReportMetric(best["proviso"]/best["cel"], "proviso/cel")
			s := samples[verdict][0]
			b.ReportMetric(testing.AllocsPerRun(100, func() { e.policy.Decide(&s.call, s.facts) }), "allocations")
		})
	}
}

// BenchmarkShapes times an allow under rules that need more than one comparison
// at a time, beside the plain rule of [BenchmarkDecide].
func BenchmarkShapes(b *testing.B) {
	e, files := newEvaluators(b), policy.Files{"bank.rego": decideRego, "data.json": decideTables}
	limit := "tables.limit[risk.source][risk.region]"
	for _, c := range [][2]string{
		{"plain", strconv.Quote(strings.Join(strings.Fields(decideCEL), " "))},
		{"or", strconv.Quote("risk.score <= " + limit + " || risk.exposure <= 0.4 && risk.confidence >= 0.6")},
		{"product", strconv.Quote("risk.score * risk.exposure <= 0.5 * " + limit)},
		{"rego", "{rego: bank.rego, data: data.json, query: data.bank.allow}"},
	} {
		b.Run(c[0], func(b *testing.B) {
			src := fmt.Sprintf("%stables: %s\nrules: [{tools: [bank/pay], needs: [risk], allow: %s}]", decideFacts, strings.Join(strings.Fields(decideTables), " "), c[1])
			p, random := orPanic(policy.Parse("policy.yaml", []byte(src), files.Read)), rand.New(rand.NewPCG(1, 2))
			var allowed []*sample
			for len(allowed) < 50 {
				if s := e.draw(random, p); p.Decide(&s.call, s.facts).Verdict == action.Allow {
					allowed = append(allowed, s)
				}
			}
			best := math.Inf(1)
			for b.Loop() {
				start := time.Now()
				for _, s := range allowed {
					p.Decide(&s.call, s.facts)
				}
				best = min(best, float64(time.Since(start))/float64(len(allowed)))
			}
			b.ReportMetric(best, "ns/op")
		})
	}
}
