package strictjson

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/testenv"
)

func TestCanonical(t *testing.T) {
	for text, want := range map[string]string{
		`{"b": [true, null], "a": "\u0041\/\n"}`: `{"a":"A/\n","b":[true,null]}`,
		`[100, 100.0, 1e2, 0.001E+5]`:            `[1e2,1e2,1e2,1e2]`,
		`[0, -0, 0.0e7, -0.50]`:                  `[0,0,0,-5e-1]`,
		`[9007199254740993, "1"]`:                `[9007199254740993,"1"]`,
	} {
		v, err := Parse([]byte(text))
		if got := string(AppendCanonical(nil, v)); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

// documents draws from so few values that equal ones often meet, spelled apart.
func documents(depth int) *rapid.Generator[string] {
	number := rapid.StringMatching(`-?(0|1|10)(\.(0|1|10))?([eE][-+]?0?[01])?`)
	other := rapid.SampledFrom([]string{`null`, `true`, `"1"`, `"\u0031"`, `"1,1"`, `"null"`, `""`})
	if depth == 0 {
		return rapid.OneOf(number, other)
	}
	return rapid.OneOf(number, rapid.Custom(func(t *rapid.T) string {
		items := rapid.SliceOfN(documents(depth-1), 0, 2).Draw(t, "items")
		if rapid.Bool().Draw(t, "array") {
			return "[" + strings.Join(items, ", ") + "]"
		}
		for i, name := range rapid.Permutation([]string{`"a"`, `"b"`}).Draw(t, "names")[:len(items)] {
			items[i] = name + ":" + items[i]
		}
		return "{" + strings.Join(items, ",") + "}"
	}))
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		x, _ := new(big.Rat).SetString(string(a))
		y, _ := new(big.Rat).SetString(string(b))
		return ok && x.Cmp(y) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	}
	return a == b
}

func TestCanonicalFormsAreEqualJustWhenValuesAre(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(documents(2), 25, 25).Draw(t, "documents")
		parsed, err := Parse([]byte("[" + strings.Join(texts, ",") + "]"))
		if err != nil {
			t.Fatal(err)
		}
		values := parsed.([]any)
		for i, a := range values {
			for j, b := range values[:i] {
				if x, y := AppendCanonical(nil, a), AppendCanonical(nil, b); slices.Equal(x, y) != equal(a, b) {
					t.Fatalf("%s gives %s, and %s gives %s", texts[i], x, texts[j], y)
				}
			}
		}
	})
}
