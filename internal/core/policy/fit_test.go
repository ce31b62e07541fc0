package policy_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

var definitions = map[tool.Name]string{
	"fs/read": `{"inputSchema":{"type":"object","required":["path"],"properties":{"path":{"type":"string"},"head":{"type":"integer"}}},
		"outputSchema":{"type":"object","properties":{"content":{"type":"string"}}}}`,
	"fs/move":  `{"inputSchema":{"required":["source","target"],"properties":{"source":{"type":"string"},"target":{"type":"string"},"force":{"type":"boolean"}}}}`,
	"fs/roots": `{"inputSchema":{"type":"object","properties":{}}}`,
	"shop/order": `{"inputSchema":{"required":["items","mode","payee","price","tags","env"],"additionalProperties":false,"properties":{
		"items":{"type":"array","items":{"$ref":"#/$defs/item"}},"mode":{"enum":["fast","slow"]},"price":{"type":"string"},
		"tags":{"type":"array","items":{"type":"string"}},"env":{"type":"object","additionalProperties":{"type":"string"}},
		"gift":{"anyOf":[{"$ref":"#/$defs/item"},{"type":"null"}]},"either":{"type":["string","number"]},
		"payee":{"oneOf":[{"required":["kind","iban"],"properties":{"kind":{"const":"bank"},"iban":{"type":"string"}}},
			{"required":["kind","card"],"properties":{"kind":{"const":"card"},"card":{"type":"string"}}}]}},
		"$defs":{"item":{"type":"object","required":["count"],"properties":{"count":{"type":"integer"},"note":{"type":"string"},"part":{"$ref":"#/$defs/item"}}}}}}`,
	"shop/free":   `{"inputSchema":{"type":"object"}}`,
	"shop/broken": `{"inputSchema":{"type":"thing"}}`,
}

func misfits(t *testing.T, source string) string {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte(source), nil)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(p.Misfits([]string{"fs", "shop", "down"}, slices.Collect(maps.Keys(definitions)), func(name tool.Name) expr.Signature {
		if definitions[name] == "" {
			return upstream.Signature(name, nil)
		}
		return upstream.Signature(name, []byte(definitions[name]))
	}), "\n")
}

func ruleMisfits(t *testing.T, tools, rule string) string {
	t.Helper()
	verdict, test, _ := strings.Cut(rule, " ")
	return misfits(t, fmt.Sprintf("version: 1\ntables: {movers: [move], sizes: [1, 2]}\nrules:\n- tools: [%s]\n  %s: |\n    %s\n", tools, verdict, test))
}

func TestMisfits(t *testing.T) {
	for _, c := range [][3]string{
		{"fs/raed", "allow true", `p.yaml:4:11: the server fs has no tool "raed"; did you mean "read"?`},
		{"fs/mvoe*", "deny true", `no tool "mvoe*"; did you mean "move*"?`},
		{"fs/resources/raed", "allow true", `did you mean "resources/read"?`},
		{"fs/read", `allow args.pth == "a"`, `p.yaml:6:10: for fs/read, args has no "pth"; did you mean "path"?`},
		{"fs/*", `deny args.?froce.orValue(false)`, `for fs/move and 2 other tools, args has no "froce"; did you mean "force"?`},
		{`"*"`, `deny has(args.froce) && args.froce`, `did you mean "force"?`},
		{"fs/*", `deny "froce" in args`, `did you mean "force"?`},
		{"fs/*", `deny args["path"] == "a"`, `for fs/move and fs/roots, args has no "path"`},
		{"fs/read, fs/move", `allow args.path == "a"`, `for fs/move, args has no "path"; use one of force, source, target`},
		{"fs/*", `allow tool == "move" && args.path == "a"`, `for fs/move, args has no "path"`},
		{"fs/*", `deny tool == "mvoe"`, `: tool, the bare name, is never "mvoe"; did you mean "move"?`},
		{"fs/*", `deny tool in ["read", "fs/move"]`, `did you mean "move"?`},
		{"fs/resources/read", `allow args.url == "a"`, `did you mean "uri"?`},
		{"fs/move", `deny args.force`, `args.force is optional`},
		{"fs/move", `deny has(args.force) || args.force`, `args.force is optional`},
		{"fs/move", `deny !has(args.force) && args.force`, `args.force is optional`},
		{"fs/read", `deny has(args.head) ? false : args.head > 1`, `args.head is optional`},
		{"fs/read", `deny (has(args.head) || args.path == "") && args.head > 1`, `args.head is optional`},
		{"shop/order", `deny has(args.gift.note)`, `args.gift is optional`},
		{"shop/order", `deny args.items.exists(i, i.note == "")`, `args.items[].note is optional`},
		{"shop/order", `deny args.items.exists(i, i.?part.cuont.hasValue())`, `args.items[].part has no "cuont"; did you mean "count"?`},
		{"shop/order", `deny args.payee.ibna == ""`, `did you mean "iban"?`},
		{"shop/order", `deny args.price > 100`, `args.price is a string, and '>' needs a number here`},
		{"shop/order", `deny args.price == 100`, `args.price is a string, so it never equals a number`},
		{"shop/order", `deny args.price in tables.sizes`, `never equals a number`},
		{"shop/order", `deny args.price < now`, `needs a time`},
		{"shop/order", `deny args.items[0].count.startsWith("1")`, `args.items[].count is a number, and 'startsWith' needs a string`},
		{"shop/order", `deny args.mode in ["slow", "fats"]`, `args.mode is never "fats"; did you mean "fast"?`},
		{"shop/order", `deny "a" in args.price`, `use contains()`},
		{"shop/order", `deny 1 in args.tags`, `args.tags[] is a string, so it never equals a number`},
		{"shop/order", `deny args.price`, `a condition is true or false`},
		{"shop/order", `deny args.price.all(c, true)`, `only a list or a map`},
		{"shop/order", `deny args.price.cents > 1`, `args.price is a string, and it has no "cents"`},
		{"fs/move", `deny args.?force.orValue(false) == "true"`, `args.force is a bool, so it never equals a string`},
	} {
		if got := ruleMisfits(t, c[0], c[1]); !strings.Contains(got, c[2]) || strings.Contains(got, "\n") {
			t.Errorf("%s, %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestNoFalseMisfits(t *testing.T) {
	for tools, rules := range map[string][]string{
		"fs/*": {
			`allow args.path.startsWith("/a")`,
			`deny args.?path.orValue("").endsWith(".pem")`,
			`deny args[?"path"].hasValue() && args.path == ""`,
			`deny tool == "move" && args.source == ""`,
			`deny args.source == "" && tool in tables.movers`,
			`deny !tool.startsWith("mo") || args.source == ""`,
			`deny tool == "read" ? args.path == "" : tool != "roots" && args.source == ""`,
			`deny has(args.source) && args.target == ""`,
			`deny "force" in args && args.force`,
			`deny args.force && has(args.force)`,
			`deny !(!has(args.head) || args.head < 9)`,
			`deny has(args.head) == false || args.head < 9`,
			`deny has(args.head) ? args.head > 9 : false`,
			`deny args.?head.orValue("") == ""`,
			`deny args.?head.optMap(h, h > 1).orValue(false)`,
			`deny args.?head == optional.of(1)`,
			`deny args.exists(k, args[k] == "")`,
		},
		"fs/read, fs/move": {`allow args.path == "" || args.source == ""`},
		"shop/order": {
			`deny args.payee.kind == "bank" && args.payee.iban == ""`,
			`deny args.env.HOME == "" || "PATH" in args.env`,
			`deny has(args.gift) && args.gift != null && args.gift.count > 1`,
			`deny args.?gift.note.orValue("") == "a"`,
			`deny args.items.exists(i, has(i.part) && i.part.count > 1.5)`,
			`deny args.items.filter(i, has(i.note)).exists(i, i.note == "")`,
			`deny decimal(args.price) > 1 || size(args.tags) > 1 || "a" in args.tags || args.mode == "fast"`,
			`deny args.?either.orValue(0) > 1 || timestamp(args.price) < now`,
		},
		"shop/free, shop/broken":  {`deny args.anything > 1`},
		`"*"`:                     {`deny has(args.zzz)`, `deny tool == "elsewhere"`},
		`down/any, "*/delete_*"`:  {`deny args.anything`},
		"fs/**, fs/prompts/get":   {`allow true`},
		"down/resources/read":     {`allow args.uri == ""`},
		"fs/sampling/*, down/a_*": {`deny args.maxTokens > 1`},
	} {
		for _, rule := range rules {
			if got := ruleMisfits(t, tools, rule); got != "" {
				t.Errorf("%s, %s: %s", tools, rule, got)
			}
		}
	}
}

// Whatever compiles can be checked, and gives the same report each time.
func FuzzMisfits(f *testing.F) {
	for _, seed := range []string{`args.items.map(i, i.?part.count).exists(c, c.value() in [1])`, `{"a": args}[tool][?0].b`, `!has(args.gift) ? 1 in args : math.greatest(args.price, 1) > 1`,
		`[?args.?mode].sortBy(m, m)[0].inDir(args.tags[1])`, `url(args.env.a).getPort() == args.either.optFlatMap(e, e).or(args.?x)`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, test string) {
		source := fmt.Sprintf("version: 1\nrules: [{tools: '**', deny: %q}]", test)
		if _, err := policy.Parse("p.yaml", []byte(source), nil); err == nil {
			if first, second := misfits(t, source), misfits(t, source); first != second {
				t.Fatalf("first %s\nthen %s", first, second)
			}
		}
	})
}

func TestMisfitsOfFacts(t *testing.T) {
	got := misfits(t, `version: 1
facts:
  file:
    from: [fs/read, fs/stat]
    when: has(args.head)
    key: [args.pat, args.head]
    spent_by: [fs/mov]
    fetch: {tool: fs/read, args: '{"pth": key[0]}'}
    fields:
      size: {read: result.contents}
      kind: {read: result.content, type: string}
rules:
  - {tools: [fs/mov*], needs: {file: [args.suorce, 1]}, allow: file.size < 1}
`)
	if want := `p.yaml:4:21: the server fs has no tool "stat"; use one of move, read, roots
p.yaml:7:16: the server fs has no tool "mov"; did you mean "move"?
p.yaml:8:12: fs/read has no argument "pth"; did you mean "path"?
p.yaml:6:16: for fs/read, args has no "pat"; did you mean "path"?
p.yaml:10:27: for fs/read, result has no "contents"; did you mean "content"?
p.yaml:13:44: for fs/move, args has no "suorce"; did you mean "source"?`; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
