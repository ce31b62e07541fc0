package strictjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"
)

var refused = map[string]string{
	``:                         "ends too early",
	`{"a":[1`:                  "ends too early",
	`{} {}`:                    "more text",
	"1\u00a0":                  "more text",
	`[1,]`:                     "at byte",
	`[1}`:                      "at byte",
	`{1:2}`:                    "at byte",
	`NaN`:                      "at byte",
	"\ufeff{}":                 "at byte",
	"\"\xff\"":                 "at byte",
	`"\ud800"`:                 "at byte",
	`{"a":1,"a":1}`:            "appears twice",
	`[{"b":{"a":1,"\u0061":2`:  "appears twice",
	`{"amount":1,"Amount":2}`:  "differ only in case",
	`{"Amount":1,"amount":2}`:  "differ only in case",
	`{"aMount":1,"Amount":2}`:  "differ only in case",
	`{"risk":1,"riſ\u212a":2}`: "differ only in case",
	`1e309`:                    "out of range",
	`0e401`:                    "out of range",
	`1e-401`:                   "out of range",
	`0e99999999999999999999`:   "out of range",
	strings.Repeat("9", 310):   "out of range",
}

func TestParseRefuses(t *testing.T) {
	for text, want := range refused {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
	if _, err := ParseObject([]byte(`[{}]`)); err == nil {
		t.Error("an array passed for an object")
	}
}

func TestParseKeepsValues(t *testing.T) {
	got, err := ParseObject([]byte(` {"n": [9007199254740993, 0.10, -0], "A": {"a": null}, "s": "\ud83d\ude00", "t": true}` + "\r\n"))
	want := map[string]any{
		"n": []any{json.Number("9007199254740993"), json.Number("0.10"), json.Number("-0")},
		"A": map[string]any{"a": nil}, "s": "😀", "t": true,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limit  int
		ofSize func(n int) string
	}{
		"arrays":  {MaxDepth, func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }},
		"objects": {MaxDepth, func(n int) string { return strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n) }},
		"values":  {MaxValues, func(n int) string { return "[" + strings.Repeat("null,", n-2) + "null]" }},
		"digits":  {MaxNumberLength, func(n int) string { return "0." + strings.Repeat("1", n-2) }},
	} {
		if _, err := Parse([]byte(c.ofSize(c.limit))); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if _, err := Parse([]byte(c.ofSize(c.limit + 1))); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s past the limit: got %v", name, err)
		}
	}
}

// encoding/json matches names as strings.EqualFold does, by SimpleFold. Other
// decoders compare them in upper or in lower case.
func TestFoldCoversEveryCaseMapping(t *testing.T) {
	for r := range rune(unicode.MaxRune + 1) {
		for _, twin := range [...]rune{unicode.SimpleFold(r), unicode.ToUpper(r), unicode.ToLower(r)} {
			if twin != r && Fold(string(r)) != Fold(string(twin)) {
				t.Errorf("%U and %U fold apart", r, twin)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range refused {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"RIſK": [1.50e2, "\n", {}], "b": null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		original := bytes.Clone(data)
		got, err := Parse(data)
		if !bytes.Equal(data, original) {
			t.Fatalf("the input became %q", data)
		}
		if err != nil {
			return
		}
		var want any
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		if err := dec.Decode(&want); err != nil || !json.Valid(data) || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, but encoding/json reads %v, %v", got, want, err)
		}
		if canonical := AppendCanonical(nil, got); !json.Valid(canonical) {
			t.Fatalf("the canonical form %s is not JSON", canonical)
		}
	})
}
