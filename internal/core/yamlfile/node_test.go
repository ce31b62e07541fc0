package yamlfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// testReader checks what an accessor makes of values. A wanted text that starts
// with "error: " is part of a message.
func testReader[T any](t *testing.T, read func(*Node) (T, error), cases map[string]string) {
	t.Helper()
	for src, want := range cases {
		got, err := read(parse(t, "key: "+src).entries[0].Value)
		if part, fails := strings.CutPrefix(want, "error: "); fails {
			wantError(t, err, "1:", part)
		} else if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", src, got, err, want)
		}
	}
}

func TestText(t *testing.T) {
	testReader(t, (*Node).Text, map[string]string{
		"1.10": "1.10", "True": "True", "no": "no", "007": "007", "''": "", "'null'": "null",
		"": "error: key must be text, but it is empty", "null": "error: in quotes", "[a]": "error: it is a list",
	})
	testReader(t, (*Node).Strings, map[string]string{
		"a": "[a]", "[a, 1]": "[a 1]", "[]": "[]",
		"": "error: it is empty", "[a, {b: c}]": "error: an item of key must be text",
	})
	testReader(t, func(n *Node) (string, error) { return n.OneOf("all", "any") }, map[string]string{
		"any": "any", "Any": `error: did you mean "any"?`, "either": "error: use one of all, any",
	})
}

func TestBool(t *testing.T) {
	testReader(t, (*Node).Bool, map[string]string{
		"true": "true", "FALSE": "false", "yes": "error: true or false", "1": "error: true or false", "": "error: empty",
	})
}

func TestNumbers(t *testing.T) {
	testReader(t, (*Node).Number, map[string]string{
		"9007199254740993": "9007199254740993", "0.10": "0.10", "+5": "5", "-.5": "-0.5", "5.": "5.0", "1E-3": "1E-3",
		".nan": "error: finite", ".inf": "error: finite", "-Infinity": "error: finite", "NaN": "error: finite",
		"1_000": "error: plain digits", "0x10": "error: plain digits", "0,5": "error: plain digits", "10%": "error: plain digits",
		"010": "error: octal", "1e999": "error: out of range", "1e-999999999": "error: out of range",
		"0." + strings.Repeat("1", maxDigits): "error: out of range",
	})
	testReader(t, (*Node).Float, map[string]string{"0.10": "0.1", "3": "3", ".inf": "error: finite"})
	testReader(t, (*Node).Int, map[string]string{
		"3": "3", "-1": "-1", "'1'": "1", "1.5": "error: whole", "010": "error: octal", "99999999999999999999": "error: whole",
	})
}

func TestDuration(t *testing.T) {
	testReader(t, (*Node).Duration, map[string]string{
		"45s": "45s", "5m": "5m0s", "250ms": "250ms", "7d": "168h0m0s", "1.5d": "36h0m0s", "1d2h30m": "26h30m0s", "0": "0s", "0s": "0s",
		"45": "error: a unit", "-5s": "error: a unit", "5 min": "error: a unit", "1M": "error: a unit", "": "error: empty", "d": "error: a unit",
		"36501d": "error: 100 years", "36500d1s": "error: 100 years", "99999999999999999999h": "error: 100 years",
	})
}

func TestCollections(t *testing.T) {
	testReader(t, (*Node).List, map[string]string{"": "[]", "a": "error: must be a list", "{a: b}": "error: it is a map"})
	testReader(t, (*Node).Entries, map[string]string{"": "[]", "a:b": "error: a space after the colon"})
}

func TestFields(t *testing.T) {
	keys := []string{"hold", "expires"}
	for src, part := range map[string]string{
		"hold: 1\nexpirse: 2":    `2:1: unknown key "expirse"; did you mean "expires"?`,
		"hold: 1\ncolour: 2":     `2:1: unknown key "colour"; use one of hold, expires, or check its indentation`,
		"{hold: 1,\nexpires:2h}": `2:1: unknown key "expires:2h"; put a space after the colon`,
		"<<:\n  colour: 2":       `2:3: unknown key "colour"`,
	} {
		_, err := parse(t, src).Fields(keys...)
		wantError(t, err, "2:", part)
	}

	_, err := parse(t, "first:\nhold: 1s").entries[1].Value.Fields(keys...)
	wantError(t, err, "2:7", "indent it further")

	fields, err := parse(t, "review:\n  hold: 1s").entries[0].Value.Fields(keys...)
	if err != nil {
		t.Fatal(err)
	}
	if hold, err := fields.Need("hold"); err != nil || hold.Position() != (Position{"f.yaml", 2, 9}) || fields.Get("expires") != nil {
		t.Errorf("got %v, %v", hold, err)
	}
	_, err = fields.Need("expires")
	wantError(t, err, "2:3", `review has no "expires"`)
}

func TestNearest(t *testing.T) {
	keys := []string{"args", "env", "url", "command", "max_age", "allow"}
	for word, want := range map[string]string{
		"comand": "command", "alolw": "allow", "URL": "url", "maxAge": "max_age", "arg": "args", "environment": "env", "uri": "url",
		"": "", "x": "", "colour": "", "deny": "",
	} {
		if got := Nearest(word, keys); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
	if got := Suggest("zebra", slices.Repeat(keys, 5)); !strings.HasSuffix(got, "and 10 more") {
		t.Errorf("got %s", got)
	}
}
