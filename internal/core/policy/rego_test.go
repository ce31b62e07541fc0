package policy_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// filed is a policy on the facts of shapes, with one rule that names files.
type filed struct {
	rule  string
	files policy.Files
}

func (f filed) parse(facts string) (*policy.Policy, error) {
	src := facts + fmt.Sprintf("  - {tools: [a/b], needs: [r, s, fixed], %s}\n", f.rule)
	if !strings.HasPrefix(f.rule, "allow") {
		src += "  - {tools: [a/b], allow: true}\n"
	}
	return policy.Parse("policy.yaml", []byte(src), f.files.Read)
}

func withRego(rule, module string) filed {
	verdict, rest, _ := strings.Cut(rule, " ")
	return filed{fmt.Sprintf("%s: {rego: p.rego, data: [d.json, d.yaml], query: %s}", verdict, rest), policy.Files{
		"p.rego": "package p\n" + strings.ReplaceAll(module, " ## ", "\n"),
		"d.json": `{"cap": {"low": 0.9, "mid": 0.58, "high": 0.1}, "gap": {"low": 1}}`,
		"d.yaml": "bands: [{from: 0, to: 0.55}, {from: 0.55, to: 0.75}]",
	}}
}

const shapeArgs = `{"n":8,"list":[1,2],"word":"abc"}`

// decides checks the start of a decision, and then holds it against the same
// policy without a doubt, which only the language's evaluator judges.
func (f filed) decides(t *testing.T, want string) {
	t.Helper()
	judge := func(declared string) func(facts map[string]any) action.Decision {
		p, err := f.parse(declared)
		if err != nil {
			t.Fatal(err)
		}
		return func(facts map[string]any) action.Decision {
			given, _ := p.Given("a/b", facts, nil)
			return p.Decide(call(t, "a/b", shapeArgs), given)
		}
	}
	d, exactly, radius := judge(shapes)(object(t, shapeFacts)), judge(strings.ReplaceAll(shapes, "doubt:", "#")), "-"
	if d.Radius != nil {
		radius = fmt.Sprintf("%.2g", *d.Radius)
	}
	if got := fmt.Sprint(d.Category, " ", radius, ": ", d.Reason); got != want && !strings.HasPrefix(got, want+":") {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	if d.Witness != nil && exactly(object(t, string(d.Witness))).Verdict == action.Allow {
		t.Errorf("the witness %s passes", d.Witness)
	}
	for i := 0; d.Verdict == action.Allow && i < 16; i++ {
		facts, angle := object(t, shapeFacts), float64(i)
		maps.Copy(facts["r"].(map[string]any), object(t, fmt.Sprintf(`{"x":%.3f,"y":%.3f,"tier":%q}`,
			0.5+0.099*math.Cos(angle), 0.7+0.099*math.Sin(angle), []string{"low", "mid"}[i%2])))
		if exactly(facts).Verdict != action.Allow {
			t.Errorf("it is allowed, but fails at %v", facts["r"])
		}
	}
}

// complains checks the error, or else the warnings.
func (f filed) complains(t *testing.T, want string) {
	t.Helper()
	p, err := f.parse(shapes)
	got := fmt.Sprint(err)
	if err == nil {
		got = fmt.Sprint(p.Warnings())
	}
	if !strings.Contains(got, want) {
		t.Errorf("%.300v\n got %s\nwant %s", f.files, got, want)
	}
}

func TestRego(t *testing.T) {
	const allow, deny, denials = "allow data.p.allow", "deny data.p.deny", "allow 'count(data.p.deny) == 0'"
	for _, c := range [][3]string{
		// Defaults, bodies, else and not.
		{allow, `default allow := false ## allow if input.r.x <= 0.7`, "robust 0.2"},
		{allow, `allow if input.r.x <= 0.55`, "drift 0.05"},
		{allow, `allow if input.r.x <= 0.4`, "unsafe 0"},
		{allow, `allow if input.r.x <= data.cap[input.r.tier]`, "joint 0.08"},
		{allow, `allow if input.r.x <= data.gap[input.r.tier]`, "fault 0"},
		{allow, `allow if input.r.x <= 0.55 ## allow if input.r.y <= 0.79`, "robust 0.1"},
		{allow, `allow if input.r.x <= 0.52 ## allow if input.r.x > 0.52`, "robust -"},
		{allow, `allow if input.r.x < 0.52 ## allow if input.r.x > 0.52`, "drift 0.02"},
		{allow, `default allow := true ## allow := false if input.r.x > 0.7`, "robust 0.2"},
		{allow, `allow if not risky ## risky if { input.r.x > 0.55; input.r.y > 0.78 }`, "drift 0.094"},
		{allow, `allow if not input.r.x > 0.7`, "robust 0.2"},
		{allow, `import future.keywords.not ## allow if not input.r.x + 1 > 1.7`, "robust 0.2"},
		{allow, `allow if { ok := input.r.x < 0.55; ok == false } ## allow if input.r.x < 0.55`, "robust -"},
		{`allow 'data.p.d != "stop"'`, `d := "go" if { input.r.x < 0.52 } else := "slow" if { input.r.x < 0.7 } else := "stop"`, "robust 0.2"},
		{`allow 'data.p.d == "go"'`, `default d := "go" ## d := "stop" if { input.r.vip; input.r.x > 0.55 }`, "joint 0.05"},
		{"allow data.p.d.ok", `d := {"ok": input.r.x < 0.7, "score": input.r.x, "why": sprintf("%v", [input.r.x])}`, "robust 0.2"},

		// Two values at once are an error, and so is a built-in's.
		{allow, `allow := true ## allow := false if input.r.x > 0.55`, "drift 0.05"},
		{allow, `allow if v > 0 ## v := x if { some x in [1, 2]; input.r.x > 0.28 * x }`, "drift 0.06"},
		{allow, `allow if not big ## big if 1 / (input.r.x - 0.53125) == 7777`, "drift 0.031"},
		{deny, `deny if input.args.word * 2 > 1`, "unsafe 0"},
		{deny, `deny if { input.r.x > 0.55; input.args.word * 2 > 1 }`, "drift 0.05"},
		{deny, `deny if { input.r.x > 0.75; f(input.args.word) } ## f(w) if w * 2 > 1`, "robust 0.25"},
		{deny, `deny if input.args.N > 9`, `unsafe 0: the rule "#1" cannot be evaluated: the key "n" differs from "N" only in case`},
		{deny, `a := input.args ## deny if a.N > 9`, "unsafe 0"},

		// Two values that are equal are one.
		{allow, `allow if sum([a | true]) >= 0.45 ## a := input.r.x ## a := input.r.x + 0`, "drift 0.05"},
		{allow, `allow if sum([a | true]) >= 0.45 ## a := input.r.x + 0 if { some k in [1, 2]; k > 0 }`, "drift 0.05"},
		{allow, `allow if sum([f(input.r.n) | true]) >= 3 ## f(n) := n if n >= 2 ## f(n) := 2 if n <= 2`, "drift 0.1"},

		// OPA goes on to else where an output does not match what is asked for.
		{deny, `deny if d[2] ## d contains f(0) if input.r.x > 0.55 ## f(x) := 1 if { x < 1 } else := 2`, "drift 0"},
		{deny, `deny if { input.r.x > 0.55; f(input.r.x, [2, _]) } ## f(x) := [1, 0] if { x < 1 } else := [2, 0]`, "drift 0.05"},

		// Functions and arithmetic.
		{allow, `allow if input.r.x <= cap(input.r.tier) ## cap("low") := 0.9 ## cap(t) := 0.7 if t != "low"`, "robust 0.2"},
		{allow, `allow if fee(input.r.x) < 1.7 ## fee(x) := 2 * x if { x < 0.52 } else := 3 * x`, "drift 0.067"},
		{allow, `allow if fee(input.r.x) < 9 ## default fee(_) := 10 ## fee(x) := x if x < 0.55`, "drift 0.05"},
		{allow, `allow if small(input.r) ## small(r) if r.x + input.s.x < 1.45`, "robust 0.15"},
		{allow, `allow if not small(input.r.x) ## small(x) := x < 0.45`, "drift 0.05"},
		{allow, `allow if abs(input.r.x - input.r.y) <= 0.4`, "robust 0.14"},
		{allow, `allow if { max([input.r.x, input.r.y]) < 0.9; min({input.r.x, input.r.y}) > 0.35; sum([input.r.x, 1]) < 2 }`, "robust 0.15"},
		{allow, `allow if input.r.x * input.r.y < 0.36`, "drift 0.012"},
		{allow, `allow if round(input.r.x * 4) == 2`, "robust 0.12"},
		{allow, `allow if floor(input.r.x - 1) < -0.5`, "unsafe 0"}, // OPA has it 0
		{allow, `allow if ceil(input.r.x - 0.45) < 2`, "unproven 0.05"},
		{allow, `allow if input.r.n in {2, 3, 4}`, "robust 0.2"},
		{allow, `allow if { is_number(input.r.x); input.r.x != "text"; input.r.x != null }`, "robust -"},
		{allow, `allow if input.r.x <= input.args.word`, "unsafe 0"},
		{allow, `allow if input.args.n <= input.args.word`, "unsafe 0"},
		{allow, `allow if input.r.x <= {"low": 1, "mid": input.args.word}[input.r.tier]`, "fault 0"},
		{allow, `allow if { [a, {"b": b}] := [input.r.x, {"b": input.r.y}]; a < b }`, "robust 0.14"},
		{allow, `allow if object.get(input, ["r", "x"], 9) < object.get(input.args, "cap", 0.7)`, "robust 0.2"},

		// Loops, and sets of complaints.
		{allow, `allow if { some b in data.bands; b.from <= input.r.x; input.r.x < b.to }`, "robust 0.25"},
		{allow, `allow if every k in input.args.list { input.r.x * k < 1.1 }`, "drift 0.05"},
		{allow, `allow if every v in [input.r.x, input.r.y] { v < 0.9 }`, "robust 0.2"},
		{allow, `allow if count([v | some v in [input.r.x, input.r.y]; v > 0.59]) <= 1`, "drift 0.09"},
		{allow, `allow if sum([k | some k in input.args.list; input.r.x * k > 0.55]) < 3`, "drift 0.05"},
		{deny, `deny contains sprintf("x is %v", [input.r.x]) if input.r.x > 0.7 ## deny contains "y" if input.r.y > 0.85`, "robust 0.15"},
		{deny, `deny contains $"x is {input.r.x}" if input.r.x > 0.55`, "drift 0.05"},
		{denials, `deny contains concat(" ", ["x", sprintf("%v", [input.r.x])]) if input.r.x > data.cap[input.r.tier]`, "joint 0.08"},
		{allow, `allow if deny == set() ## deny contains "x" if input.r.x > 0.7`, "robust 0.2"},
		{allow, `allow if count(d) < 2 ## d contains "x" if input.r.x > 0.55 ## d contains "y" if input.r.y > 0.79`, "robust 0.1"},
		{allow, `allow if count(d) < 2 ## d contains "x" if input.r.x > 0.51 ## d contains "x" if input.r.y > 0.71`, "robust -"},
		{allow, `allow if count(d) == 2 ## d contains input.r.x ## d contains 0.5123`, "unproven 0"}, // they may be one member
		{allow, `allow if not "x" in d ## d contains "x" if input.r.x > 0.7 ## d contains "y" if input.r.y > 0.71`, "robust 0.2"},

		// The older syntax.
		{allow, `default allow = false ## allow { not deny["x"] } ## deny["x"] { input.r.x > 0.7 }`, "robust 0.2"},
		{"deny data.p.violation", `violation[{"msg": msg}] { b := data.bands[_]; input.r.x > b.to + 0.02; msg := sprintf("%v", [input.r.x]) }`, "drift 0.07"},

		// An input of one's own.
		{allow + `, input: '{"load": r.x * args.n, "high": r.y > 0.75}'`, `allow if input.load < 4.7 ## allow if not input.high`, "robust 0.1"},
		{allow + `, input: r`, `allow if input.x < data.cap[input.tier]`, "joint 0.08"},
		{allow + `, input: '{"x": string(r.x)}'`, `allow if input.x != ""`, "unproven 0"},
		{allow + `, input: '{"x": r.x * 1e308 * 3.3}'`, `allow := true`, "drift 0"},

		// Work is bounded.
		{allow, `allow if count(numbers.range(1, 1000000000)) > 0`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if { l := numbers.range(1, 999); l[_] + l[_] + l[_] < 0 }`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if to_number("1e99999999") + 1 > 0`, "unsafe 0"},
		{allow, `allow if to_number("0x1p-99999999") < 5`, `unsafe 0: the rule "#1" cannot be evaluated: a number is not written in decimal digits`},
		{allow, `allow if { every _ in numbers.range(1, 99) { to_number("1e-9999") * 2 < 1 } }`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if sprintf("` + strings.Repeat("%999999[1]d", 30) + `", [1])`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if not regex.match("a{1,999}b", sprintf("%999999d", [1]))`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if not glob.match("* * * *b*c", [], sprintf("%999sc", [""]))`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if not glob.match("* *[b]", [], sprintf("%9999sc", [""]))`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if glob.match("**/*/*/*/*/*/*.prod.*", ["/"], "/a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q.prod.yaml")`, "robust -"},
		{allow, `allow if units.parse(sprintf("%0200000d", [1]))`, "unsafe 0: the expressions need more than the limit of 20000000 steps"},
		{allow, `allow if time.clock([0, "Local"])`, `unsafe 0: the rule "#1" cannot be evaluated: p.rego:2:10: the zone Local depends on the machine; name one, such as Europe/Paris`},
	} {
		t.Run(c[1], func(t *testing.T) { withRego(c[0], c[1]).decides(t, c[2]) })
	}
}

func TestRegoMistakes(t *testing.T) {
	const allow = "allow data.p.allow"
	for _, c := range [][3]string{
		{allow, `allow if {`, "p.rego:2:"},
		{allow, `a { true } ## allow { 1 +* 2 }`, "p.rego:3:"},
		{allow, `allow if x > 1`, "p.rego:2:10: var x is unsafe"},
		{allow, `allow if ## input.r.n % 2 == 1`, "p.rego:3:1: % cannot be certified on a number that drifts"},
		{allow, `allow if f(input.r.x) ## f(x) if json.marshal(x) != ""`, "p.rego:3:9: json.marshal cannot be certified"},
		{allow, `allow if data.bands[input.r.n]`, "p.rego:2:10: a number that drifts cannot be a key"},
		{allow, `allow if m.a ## m[k] := true if { some k in ["a"]; input.r.x < 1 }`, "p.rego:2:10: data.p.m.a cannot be certified"},
		{allow, `allow if f with input as 1 ## f := true`, "p.rego:2:10: with cannot be certified"},
		{allow, `allow if time.now_ns() > 0`, "p.rego:2:10: time.now_ns is not available"},
		{allow, `allow if http.send({}).ok`, "http.send is not available"},
		{allow, `allow if rand.intn("a", 2) == 0`, "rand.intn is not available"},
		{allow, `allow if net.lookup_ip_addr("")`, "net.lookup_ip_addr is not available"},
		{allow, `allow if json.match_schema({}, {})`, "json.match_schema is not available"},
		{allow, `allow if not input.r.vpi`, `p.rego:2:10: input.r.vpi is never defined; did you mean "vip"?`},
		{allow, `allow if { r := input.r; not r.vpi }`, "is never defined"},
		{allow, `allow if not input.amount`, "input.amount is never defined"},
		{allow, `allow if not data.p.denny ## deny := true`, `data.p.denny is never defined`},
		{allow, `allow if not data.caps.low`, `data.caps.low is never defined; did you mean "cap"?`},
		{allow, `allow if input.r.tier != "hihg"`, `the label is never "hihg"`},
		{"deny data.p.denny", `deny := true`, `policy.yaml:27:94: data.p.denny is never defined; did you mean "deny"?`},
		{"allow data.p.deny", `deny contains "x" if true`, "the query gives a set"},
		{"deny data.p.d", `d := "deny"`, "the query gives a value of type string"},
		{"deny 'a; b'", `d := 1`, "the query must be one expression"},
		{"deny data.p.deny", `deny if input.r.x > data.gap[input.r.tier]`, `p.rego:2:21: data.gap has no "mid"`},
		{allow, `allow := true ## unused if http.send({}).ok`, "[]"},
	} {
		withRego(c[0], c[1]).complains(t, c[2])
	}
}

func TestArgumentsThatOtherLanguagesMisspell(t *testing.T) {
	for _, f := range []filed{
		withRego("deny data.p.deny", `deny if input.args.amuont > 1`),
		withTable("deny has(output.no)", first+"args.amuont | no; > 1 | true"),
	} {
		p, err := f.parse(shapes)
		if err != nil {
			t.Fatal(err)
		}
		got := p.Misfits([]string{"a"}, []tool.Name{"a/b"}, func(name tool.Name) expr.Signature {
			return upstream.Signature(name, []byte(`{"inputSchema": {"type": "object", "properties": {"amount": {"type": "number"}}}}`))
		})
		if len(got) != 1 || !strings.Contains(got[0], `policy.yaml:27:`) || !strings.Contains(got[0], `did you mean "amount"?`) {
			t.Errorf("%s: %q", f.rule, got)
		}
	}
}

func TestBoundsThatLapseWithoutAnArgument(t *testing.T) {
	const allow, deny, schema = "allow data.p.allow", "deny data.p.deny", `{"inputSchema": {"properties": {"amount": {}, "fee": {}}, "required": ["fee"]}}`
	for _, c := range []struct {
		filed
		warns bool
	}{
		{withRego(deny, `deny if input.args.amount > 1`), true},
		{withRego(deny, `deny if { a := input.args; 1 < a.amount }`), true},
		{withRego(allow, `allow if count(d) == 0 ## d contains "big" if input.args.amount > 1`), true},
		{withRego(allow, `allow if not big ## big if input.args.amount > 1`), true},
		{withRego(allow, `allow if input.args.amount <= 1`), false},
		{withRego(deny, `deny if not small ## small if input.args.amount <= 1`), false},
		{withRego(deny, `deny if input.args.fee > 1`), false},
		{withRego(deny, `deny if input.args.amount > 1 ## deny if not input.args.amount`), false},
		{withRego(deny, `deny if object.get(input.args, "amount", 0) > 1`), false},
		{withTable("deny has(output.no)", first+"args.amount | no; > 1 | true"), true},
		{withTable("allow output.ok", first+"args.amount | ok; > 1 | false;  | true"), true},
		{withTable("allow output.ok", first+"args.amount | ok; null | false; > 1 | false;  | true"), false},
		{withTable("allow output.ok", first+"args.amount | ok; <= 1 | true"), false},
	} {
		p, err := c.parse(shapes)
		if err != nil {
			t.Fatal(err)
		}
		got := p.Misfits([]string{"a"}, []tool.Name{"a/b"}, func(name tool.Name) expr.Signature { return upstream.Signature(name, []byte(schema)) })
		if strings.Contains(fmt.Sprint(got), "forbids nothing on a call without") != c.warns || !c.warns && got != nil {
			t.Errorf("%s: %q", c.files, got)
		}
	}
}

func TestCopiesOfAnArgumentInATableArePaidFor(t *testing.T) {
	p, err := withTable("allow has(output.v)", first+"r.tier | v;  | ["+strings.Repeat("args.l, ", 999)+"0]").parse(shapes)
	if err != nil {
		t.Fatal(err)
	}
	facts, _ := p.Given("a/b", object(t, shapeFacts), nil)
	if d := p.Decide(call(t, "a/b", `{"l":[`+strings.Repeat("null,", 6000)+`0]}`), facts); !strings.Contains(d.Reason, "steps") {
		t.Error(d.Reason)
	}
}

func TestFilesArePartOfThePolicy(t *testing.T) {
	const rule, module = "allow: {rego: p.rego, query: data.p.allow}", "package p\nallow if input.r.x < 1\n"
	load := func(files policy.Files) *policy.Policy {
		p, err := filed{rule, files}.parse(shapes)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	p := load(policy.Files{"p.rego": module})
	if load(p.Files()).Version() != p.Version() || load(policy.Files{"p.rego": "\ufeff" + strings.ReplaceAll(module, "\n", "\r\n")}).Version() != p.Version() {
		t.Error("the same files give another version")
	}
	if load(policy.Files{"p.rego": module + "allow := true"}).Version() == p.Version() {
		t.Error("an edit leaves the version as it was")
	}
	if got := p.Summary().Rules[0].Branches; got != 1 {
		t.Errorf("labels that are not read make %v branches", got)
	}
}
