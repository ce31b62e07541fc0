package expr

import "regexp"

// slips are habits from other languages and from word processors.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`[‘’‚“”„]`), `use straight quotes (" or ')`},
	{regexp.MustCompile(`(?i)(^|[\s()])(and|or|not)[\s(]`), "write && for and, || for or, and ! for not"},
	{regexp.MustCompile(`(^|[^=!<>])=([^=<>]|$)|===`), "write == to compare"},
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
