package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// slips are habits from other languages and from word processors.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`[‘’‚“”„]`), `use straight quotes (" or ')`},
	{regexp.MustCompile(`(?i)(^|[\s()])(and|or|not)[\s(]`), "write && for and, || for or, and ! for not"},
	{regexp.MustCompile(`(^|[^=!<>])=([^=<>]|$)|===`), "write == to compare"},
	{regexp.MustCompile(`[$€£]\d|\d[€%]\s*($|[)&|])|[<>=]\s*\d+,\d`), "write a number as plain digits, as in 5000 or 0.25"},
	{regexp.MustCompile(`["']`), `close the quote; YAML ends an unquoted value at " #", so a value with that goes in quotes as a whole`},
}

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)

// slipIn returns what to add to a syntax error, if its cause is a common one.
func slipIn(source string) string {
	code := quoted.ReplaceAllString(source, `""`)
	for _, s := range slips {
		if s.pattern.MatchString(code) {
			return "; " + s.advice
		}
	}
	return ""
}

// otherWords are what other languages call our constants and functions.
var otherWords = map[string]string{
	"None": "null", "nil": "null", "undefined": "null", "True": "true", "False": "false", "yes": "true", "no": "false",
	"len": "size", "length": "size", "includes": "contains", "toLowerCase": "lowerAscii", "toUpperCase": "upperAscii", "any": "exists",
}

// adviseOn says what to write in place of an unknown name, where the names in scope are roots.
func adviseOn(name string, roots []string) string {
	if word := cmp.Or(otherWords[name], yamlfile.Nearest(name, roots)); word != "" {
		return fmt.Sprintf("did you mean %q?", word)
	}
	meant := "args." + name + " for an argument"
	if slices.Contains(roots, "result") {
		meant += ", result." + name + " for a part of the result"
	}
	return fmt.Sprintf("write %s or '%s' for text, or %s", meant, name, yamlfile.Suggest(name, roots))
}
