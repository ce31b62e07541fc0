package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

// dump spells a tree on one line, with quotes around what is a String.
func dump(n *Node) string {
	var parts []string
	switch n.kind {
	case List:
		for _, item := range n.items {
			parts = append(parts, dump(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case Map:
		for _, entry := range n.entries {
			parts = append(parts, entry.Name+"="+dump(entry.Value))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case String:
		return fmt.Sprintf("%q", n.text)
	case Null:
		return "null"
	default:
		return n.text
	}
}

func parse(t *testing.T, src string) *Node {
	t.Helper()
	n, err := Parse("f.yaml", []byte(src))
	if err != nil {
		t.Fatalf("%q: %v", src, err)
	}
	return n
}

// wantError checks the "line:col" of an error, and part of its message.
func wantError(t *testing.T, err error, at, part string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:"+at) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v\nwant f.yaml:%s: … %s …", err, at, part)
	}
}

var valid = map[string]string{
	"b: 1\na: [x, 2.50]":                   `{b=1 a=["x" 2.50]}`,
	"a: [no, on, yes, true, '1', ~, null]": `{a=["no" "on" "yes" true "1" null null]}`,
	"a: [9007199254740993, 1e999, 007]":    `{a=[9007199254740993 1e999 007]}`,
	"a: [2024-01-02, 12:30, !!str 1]":      `{a=["2024-01-02" "12:30" "1"]}`,
	"1: x\ntrue: y":                        `{1="x" true="y"}`,
	"a: x\ty\nb: \"x\ty\"":                 `{a="x\ty" b="x\ty"}`,
	"a:\t{b:\t1,\n\tc: x\ty}\t# note":      `{a={b=1 c="x\ty"}}`,
	"a: 1\n\t\n\t# note\nb: 2":             `{a=1 b=2}`,
	"a: |\n  x\n  \t# y\n":                 `{a="x\n\t# y\n"}`,
	"a: x &&\n  !y":                        `{a="x && !y"}`,
	"a: '!x'\nb: '*'\nc: bank/*":           `{a="!x" b="*" c="bank/*"}`,
	"a: it’s “so”":                         `{a="it’s “so”"}`,
	"---\na: 1\n...\n":                     `{a=1}`,
	"a: 1\n---\n# nothing more\n":          `{a=1}`,
	"a: &x [1]\nb: *x":                     `{a=[1] b=[1]}`,
	"'<<': 1":                              `{<<=1}`,

	"a: &x {p: 1, q: 1}\nb: {q: 2, <<: *x, r: 2}":          `{a={p=1 q=1} b={q=2 p=1 r=2}}`,
	"a: &x {p: 1}\nb:\n  !!merge <<: *x\n  p: 2":           `{a={p=1} b={p=2}}`,
	"- &x {p: 1}\n- &y {p: 2, q: 2}\n- <<: [*x, *y]":       `[{p=1} {p=2 q=2} {p=1 q=2}]`,
	"- &x {p: 1}\n- &y {<<: *x, q: 2}\n- {<<: *y, r: end}": `[{p=1} {p=1 q=2} {p=1 q=2 r="end"}]`,
}

func inUTF16(s string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

// asSaved returns the ways in which editors store the same text.
func asSaved(src string) []string {
	crlf := strings.ReplaceAll(src, "\n", "\r\n")
	return []string{
		src, crlf, "\ufeff" + src, strings.ReplaceAll(src, "\n", "\r"),
		inUTF16("\ufeff"+crlf, false), inUTF16("\ufeff"+src, true), inUTF16(src, false), inUTF16(src, true),
	}
}

func TestParse(t *testing.T) {
	for src, want := range valid {
		for _, saved := range asSaved(src) {
			if got := dump(parse(t, saved)); got != want {
				t.Errorf("%q: got %s, want %s", saved, got, want)
			}
		}
	}
}

const rules = "rules:\n  - name: a\n    tools: [x]\n"

var mistakes = []struct{ src, at, part string }{
	{"", "1:1", "empty"},
	{"# a note\n", "1:1", "empty"},
	{"a: 1\nb: 2\n'a': 3", "3:1", "already on line 1"},
	{"a: {b: 1, b: 2}", "1:11", "already on line 1"},
	{"a: 1\n---\nb: 2", "2:1", "second document"},
	{"a:\n\tb: 1", "2:1", "tab in indentation"},
	{rules + "  \tallow: true\n", "4:3", "tab in indentation"},
	{"a:\n  b: 1\n\tc: 2\n", "3:1", "tab in indentation"},
	{"a:\n\u00a0\u00a0b: 1", "2:1", "U+00A0"},
	{"a:\u00a01\nb: 2", "1:3", "U+00A0"},
	{"```yaml\na: 1\n```", "1:1", "code fence"},
	{"a: x\u200b", "1:5", "U+200B"},
	{"# off\u2028allow: true", "1:6", "U+2028"},
	{"a: \x1b[0m", "1:4", "U+001B"},
	{"tools: *", "1:8", "put the glob in quotes"},
	{"z: 1\ntools: [a/b, */search]", "2:14", "put the glob in quotes"},
	{rules + "    needs:\n      - *_read\n", "5:9", "if it is a glob"},
	{"a: &x [*x]", "1:8", "inside the value that it names"},
	{"a: {<<: 1}", "1:9", "merges maps"},
	{rules + "    allow: !args.force\n    other: 1\n", "4:12", "!args.force as a tag"},
	{rules + "    allow: ! args.force\n", "4:12", "as a tag"},
	{rules + "    allow: &x # note\n      ! args.force\n", "4:12", "as a tag"},
	{rules + "    allow: !has(args.x) || y\n", "4:12", "as a tag"},
	{rules + "    allow: !a && b\n", "4:12", "as a tag"},
	{rules + "    allow: !(a > 1)\n", "4:12", "as a tag"},
	{rules + "    allow: !!a\n", "4:12", "as a tag"},
	{"é: {ü: ! x}", "1:8", "as a tag"},
	{"!args.force", "1:1", "as a tag"},
	{rules + "    allow: a ? b : c\n    other: 1\n", "4:18", "a ? b : c"},
	{rules + "    allow: a\n      ? b : c\n", "5:11", "a ? b : c"},
	{"a: {allow: x ? y : z}", "1:18", "a ? b : c"},
	{"a: {allow: args.?x}", "1:17", "needs quotes"},
	{"a: note: this", "1:8", "second key"},
	{rules + "    allow: \"a\" == tool\n", "4:16", "the value ends before this"},
	{rules + "    allow: [1, 2].exists(x, x > 1)\n", "4:18", "the value ends before this"},
	{"a: “x”", "1:4", "curly quote"},
	{"a: [‘x’]", "1:5", "curly quote"},
	{"a: “x: y”", "1:4", "curly quote"},
	{"a: 1\nb: \"x\nc: 2\nd: 3\n", "2:4", "never closed"},
	{`cwd: "C:\Users\me"`, "1:9", "backslash"},
	{"a: [${HOME}]", "1:5", `"${NAME}" in quotes`},
	{"a: {b: Bearer ${T}}", "1:15", `"${NAME}" in quotes`},
	{"args:\n  - -y\n  - @scope/server\n", "3:5", "cannot start with"},
	{"args: [-y, @scope/server]", "1:12", "cannot start with"},
	{"a: {{x}}", "1:5", "a key must be text"},
	{"a: 1\nb: [x, y\nc: 2\n", "2:1", "closing bracket"},
	{"{\n \"a\": 1,\n \"b\": 2\n \"c\": 3\n}", "3:2", "a comma"},
	{rules + "    deny: x\n   allow: true\n    more: 1\n", "5:4", "line it up"},
	{"a: 1\n  b: 2\n", "2:3", "line it up"},
	{"a: 1\nb\nc: 2\n", "2:1", "no key"},
}

func TestMistakes(t *testing.T) {
	for _, m := range mistakes {
		for _, saved := range asSaved(m.src)[:6] {
			_, err := Parse("f.yaml", []byte(saved))
			wantError(t, err, m.at+": ", m.part)
		}
	}
}

func TestUnknownEncodings(t *testing.T) {
	for src, at := range map[string]string{
		"a: 1\nb: caf\xe9":                         "2:7",
		"a: \x00":                                  "1:4",
		"\xff\xfe\x00\x00a\x00\x00\x00":            "1:1", // UTF-32
		inUTF16("\ufeffa: b", false) + "c":         "1:5",
		inUTF16("\ufeffa: b", false) + "\x00\xd8":  "1:5",
		inUTF16("a: b", true) + "\xd8\x00\x00\x41": "1:5",
	} {
		_, err := DecodeText("f.yaml", []byte(src))
		wantError(t, err, at, "save the file as UTF-8")
	}
	if got, err := DecodeText("f", []byte(inUTF16("\ufeff😀\r\n", false))); got != "😀\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// laughs returns a file whose aliases repeat seed ten to the power of levels.
func laughs(seed string, levels int) string {
	src := "- &a0 " + seed + "\n"
	for i := range levels {
		src += fmt.Sprintf("- &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return src
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "x" + strings.Repeat("]", depth) }
	parse(t, nested(MaxDepth))
	parse(t, laughs("x", 4))
	for part, sources := range map[string][]string{
		"nested deeper": {nested(MaxDepth + 1), nested(20_000), "- &a " + nested(MaxDepth-1) + "\n- [*a]"},
		"aliases":       {laughs("x", 30), laughs("'"+strings.Repeat("x", 1<<16)+"'", 3)},
		"larger than":   {"a: " + strings.Repeat("x", MaxSize)},
	} {
		for _, src := range sources {
			_, err := Parse("f.yaml", []byte(src))
			wantError(t, err, "", part)
		}
	}
}

func TestErrorAt(t *testing.T) {
	// In each value the error is at the @.
	for src, at := range map[string]string{
		"é: ü + @":                        "1:8",
		"a: x &&\n    y @":                "2:7",
		"a: &name x @":                    "1:12",
		"a: 'it''s @'":                    "1:11",
		`a: "\"\t\u00e9\x20\\ @"`:         "1:22",
		"a: \"x \\\n   y\n\n  @\"":        "4:3",
		"a: | # note\n  x\n\n    y @\n":   "4:7",
		"a: >-\n  x &&\n  y\n  || @ == 1": "4:6",
		"a: |\n  @":                       "2:3",
		"a:\n  \"@\"":                     "2:4",
	} {
		for _, saved := range asSaved(src)[:6] {
			value := parse(t, saved).entries[0].Value
			wantError(t, value.ErrorAt(strings.Index(value.text, "@"), "here"), at+": ", "here")
		}
	}
	// A parser that runs out of text points past the last character.
	value := parse(t, "a: |\n  x &&\nb: 1").entries[0].Value
	wantError(t, value.ErrorAt(len(value.text), "here"), "2:7: ", "here")
}

func FuzzParse(f *testing.F) {
	for src := range valid {
		f.Add([]byte(src))
	}
	for _, m := range mistakes {
		f.Add([]byte(m.src))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		root, err := Parse("f.yaml", src)
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Position.Line < 1 || e.Position.Column < 1 {
				t.Fatalf("no position in %v", err)
			}
			return
		}
		text, _ := DecodeText("f.yaml", src)
		if got, want := dump(parse(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))), dump(root); got != want {
			t.Fatalf("with CRLF it reads %s, not %s", got, want)
		}
		for _, entry := range root.entries {
			_, _ = entry.Value.Float()
			_, _ = entry.Value.Duration()
			_ = entry.Value.ErrorAt(len(entry.Value.text)/2, "")
		}
	})
}
