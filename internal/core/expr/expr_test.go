package expr_test

import (
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

var env = expr.NewEnv(map[string]expr.Value{"t": expr.FromJSON(map[string]any{"a": []any{"x"}}), "t.a": expr.Int(1)})

// eval returns an expression's value as JSON, or "error: " and why.
func eval(t *testing.T, source, args string) string {
	t.Helper()
	x, err := env.Compile(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	members, err := strictjson.ParseObject([]byte(args))
	if err != nil {
		t.Fatal(err)
	}
	var scope expr.Scope
	scope.Reset(&expr.Call{Tool: "docs/resources/read", Args: members, Now: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC),
		Mandate: &mandate.Mandate{ID: "m1", Depth: 2, Terms: mandate.Terms{Name: "bot", Labels: map[string]string{"env": "prod"}}}})
	text, err := expr.Marshal(x.Eval(&scope))
	if err != nil {
		return "error: " + err.Error()
	}
	return string(text)
}

func check(t *testing.T, args string, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		if got := eval(t, source, args); got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s is %.200s, want %s", source, got, want)
		}
	}
}

func TestNumbers(t *testing.T) {
	check(t, `{"odd":9007199254740993,"huge":18446744073709551617,"over":5000.0000000000000001,"print":0.10000000000000001,
		"tiny":1e-400,"round":5e3,"price":"19.99","nan":"NaN","list":[1,2.5]}`, map[string]string{
		"1 + 0.5 * 3 - 1u":         "1.5",
		"7 / 2":                    "3.5",
		"[5, 6, 7, 8][6 / 2]":      "8",
		"-7 % args.round":          "-7",
		"0.1 + 0.2":                "0.30000000000000004",
		"true ? 1 : 0.5":           "1",
		"size('abc') == 3.0":       "true",
		"9223372036854775807 + 1":  "9223372036854775808",
		"-(-9223372036854775808)":  "9223372036854775808",
		"3037000500 * 3037000500":  "9223372037000250000",
		"9007199254740992 + 1":     "9007199254740993",
		"args.odd + 0.0":           "9007199254740993",
		"args.huge - 1":            "18446744073709551616",
		"args.round == 5000":       "true",
		"args.over <= 5000":        "false",
		"args.over > 5000.0":       "true",
		"args.print == 0.1":        "true",
		"args.tiny > 0":            "true",
		"args.list == [1.0, 2.5]":  "true",
		"math.abs(-args.over)":     "5000.0000000000000001",
		"math.least(args.list)":    "1",
		"math.greatest(1, 2.5, 2)": "2.5",

		"args.odd > 9007199254740992.0":                   "true",
		"args.odd == 9007199254740992.0":                  "false",
		"args.odd != 9007199254740992.0":                  "true",
		"args.odd in [9007199254740992.0]":                "false",
		"[args.odd] == [9007199254740992.0]":              "false",
		"{'a': args.odd} == {'a': 9007199254740992.0}":    "false",
		"sets.contains([9007199254740992.0], [args.odd])": "false",
		"sets.intersects(args.list, [decimal('2.50')])":   "true",
		"sets.equivalent(args.list, [2.5, 1.0, 1])":       "true",

		"decimal(0.1) + 0.2 == 0.3":   "true",
		"decimal(args.price) * 3":     "59.97",
		"decimal(1) / 3 * 3":          "1",
		"int(decimal(args.price))":    "19",
		"string(decimal(args.price))": `"19.99"`,
		"double(decimal('0.1'))":      "0.1",

		"1 / 0":                                  "error: division by zero",
		"1.0 / 0.0 > 1":                          "error: division by zero",
		"decimal(1) / 0":                         "error: division by zero",
		"1 % 0":                                  "error: division by zero",
		"1.5 % 1":                                "error: % needs two whole numbers",
		"1e308 * 10 > 1":                         "error: a number is infinite",
		"double(args.nan) != 1":                  "error: a number is infinite",
		"math.sqrt(-1) != 1":                     "error: a number is infinite",
		"args.price < 20":                        "error: cannot compare a string and 20",
		"args.price + 1":                         "error",
		"1 + args.price":                         "error: cannot add 1 and a string",
		"decimal(args.nan)":                      "error: \"NaN\" is not a decimal",
		"decimal(args.price + '/2')":             "error",
		"decimal('0x' + string(size(args.nan)))": "error",
	})
}

func TestAKeyInAnotherCaseIsAnError(t *testing.T) {
	const differs = "error: the key"
	check(t, `{"Force":true,"opts":{"ſudo":true},"items":[{"Force":true}]}`, map[string]string{
		"args.Force":                                   "true",
		"has(args.other)":                              "false",
		"args.?other.orValue(1)":                       "1",
		"args.force":                                   differs,
		"has(args.force)":                              differs,
		"args.?force.orValue(false)":                   differs,
		"args[?'force'].hasValue()":                    differs,
		"args['for' + 'ce']":                           differs,
		"'force' in args":                              differs,
		"has(args.opts.sudo)":                          differs,
		"args.?opts.?sudo.orValue(false)":              differs,
		"args.opts == {'sudo': true}":                  differs,
		"{'sudo': true} != args.opts":                  differs,
		"has(args.items[0].force)":                     differs,
		"args.items.exists(i, has(i.force))":           differs,
		"(args.items + [{}]).exists(i, has(i.force))":  differs,
		"args.items.map(i, i).all(i, !has(i.force))":   differs,
		"args.items.reverse().all(i, !has(i.force))":   differs,
		"[args.items].flatten().all(i, !has(i.force))": differs,
		"args.items.slice(0, 1).all(i, !has(i.force))": differs,
		"has(args.items.first().value().force)":        differs,
	})
}

func TestNamesAndLibraries(t *testing.T) {
	check(t, `{"path":"/a/b.txt","tags":["b","a"],"b":1,"a":2,"none":null}`, map[string]string{
		"[server, tool]": `["docs","resources/read"]`,
		"mandate":        `{"depth":2,"id":"m1","labels":{"env":"prod"},"name":"bot"}`,
		"mandate.labels.env == 'prod' && mandate.depth < 3": "true",
		"now - duration('1h')":                              `"2026-01-02T02:00:00Z"`,
		"now > timestamp('2026-01-01T00:00:00Z')":           "true",
		"tables.t.a + tables['t'].a":                        `["x","x"]`,
		"args.path.matches('^/a/.*txt$')":                   "true",
		"args.path.matches(args.tags[0])":                   "true",
		"args.path.split('/')[2].upperAscii()":              `"B.TXT"`,
		"args.path.substring(1, 2) < 'b'":                   "true",
		"args.tags.sort().join('-')":                        `"a-b"`,
		"args.tags.exists_one(t, t == 'a')":                 "true",
		"args.tags.filter(t, t != 'a')":                     `["b"]`,
		"args.map(k, k)":                                    `["a","b","none","path","tags"]`,
		"args.?a.optMap(v, v + 0.5).orValue(0)":             "2.5",
		"'%s:%d'.format([args.path, args.b])":               `"/a/b.txt:1"`,
		"args.none == null && type(args.b) == int":          "true",
		"args.absent > 1 || true":                           "true",
		"size(args.b)":                                      "error",
	})
}

func TestWorkThatGrowsFasterThanTheInputIsCutShort(t *testing.T) {
	const limit = "error: the expressions need more than the limit"
	check(t, `{"list":[`+strings.Repeat("1,", 20_000)+`1],"text":"`+strings.Repeat("a", 1<<20)+`"}`, map[string]string{
		"args.list.all(a, a == 1)":                        "true",
		"size(args.list.map(a, a + 1))":                   "20001",
		"args.text.matches('^a+$')":                       "true",
		"args.list.all(a, args.list.all(b, true))":        limit,
		"args.list.exists(a, 2 in args.list)":             limit,
		"args.list.exists(a, args.text.contains('b'))":    limit,
		"args.list.all(a, size(args.text) > 0)":           limit,
		"args.list.distinct()":                            limit,
		"args.text.replace('a', args.text)":               limit,
		"args.text.indexOf(args.text.substring(9) + 'b')": limit,
	})
}
