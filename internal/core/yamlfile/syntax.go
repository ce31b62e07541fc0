package yamlfile

import (
	"regexp"
	"sort"
	"strings"
)

const quoteIt = "put the whole value in 'single quotes'"

// A slip is a common mistake. It is known by the parser's complaint and by the
// line, in which the pattern's group marks the place.
type slip struct {
	complaint, line *regexp.Regexp
	message         string
}

func newSlip(complaint, line, message string) slip {
	return slip{regexp.MustCompile(complaint), regexp.MustCompile(line), message}
}

// valueStart matches up to where a value may begin.
const valueStart = `(?:^\s*|[:-]\s+|[\[{,]\s*)`

// slips are tried in order.
var slips = []slip{
	newSlip(`max depth`, `()`, "the file is nested deeper than the limit; flatten it"),
	newSlip(``, "^(```)", "this is a Markdown code fence; remove it and its closing line"),
	newSlip(`tab character|cannot start any token`, `^[ -]*(\t)`, "YAML does not allow a tab in indentation; use spaces"),
	newSlip(`unknown anchor`, valueStart+`(\*)`,
		"YAML takes an unquoted * as an alias, and no &anchor above has this name; if it is a glob, put it in quotes"),
	newSlip(`alphabetic or numeric`, valueStart+`(\*)`, `YAML takes an unquoted * as an alias; put the glob in quotes, as in "*"`),
	newSlip(`escape|hexdecimal`, `"[^"]*?(\\)`, `in double quotes a backslash starts an escape; write \\, or use 'single quotes'`),
	newSlip(`end of stream|document indicator`, valueStart+`(["'])`, "this quote is never closed; close it"),
	newSlip(``, valueStart+`(!)`, "YAML takes an unquoted ! as a tag; "+quoteIt),
	newSlip(``, valueStart+`([‘’‚“”„])`, `this is a curly quote, which YAML takes as part of the text; use straight quotes (" or ')`),
	newSlip(`mapping values|expected ','|expected key`, `\?.*?(:)(?:\s|$)`, `YAML takes the ": " of an unquoted a ? b : c as the end of a key; `+quoteIt),
	newSlip(`mapping values`, `:\s.*?(:)(?:\s|$)`, `YAML takes this ": " as the end of a second key; start a new line, or `+quoteIt),
	newSlip(`mapping values`, `^\s*(\S)`, "this key cannot follow the line above; line it up with its neighbours, and check that each has a colon and a space"),
	newSlip(`expected ','`, `[\[{,:][^"']*?(\$\{)`, `inside [ ] or { }, an unquoted ${ opens a map; write "${NAME}" in quotes`),
	newSlip(`expected ','`, `\{.*:\s+/[^\s,"'{]*(\{)`, `inside { }, an unquoted { opens a map; put the path in quotes, as in "/accounts/{account}"`),
	newSlip(`expected ','`, `[\[{][^"']*(\?)`, "inside [ ] or { }, a ? needs quotes; "+quoteIt),
	newSlip(`expected ','|node content`, `^\s*(\S)`, "a comma or a closing bracket is missing or out of place, here or just above; check each [ ] and { }"),
	newSlip(`expected key|'-' indicator`, `[:-]\s+(?:"[^"]*"|'[^']*'|\[.*?\]|\{.*?\})\s*([^\s#])`,
		"the value ends before this, at its closing quote or bracket; "+quoteIt+", doubling any ' inside"),
	newSlip(`expected key|'-' indicator|document start`, `^\s*(\S)`, "this line does not fit the ones above; line it up with its neighbours, and check for an open quote"),
	newSlip(`expected ':'`, `^\s*(\S)`, "this line has no key; write key: value, or indent it further to continue the line above"),
	newSlip(`cannot start any token|alphabetic or numeric|comment or line break|not allowed in this context`,
		`[:\[{,-]\s*([@%&>|`+"`"+`]|[-?](?:\s|$))`, "an unquoted value cannot start with this character; "+quoteIt),
}

var (
	complaintPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// Text copied from a web page has these, and the parser trips only later.
	falseSpace = regexp.MustCompile(`(?m)^[ -]*(?:[\w.-]+:)?([^\P{Zs} ])`)
)

// explain turns the parser's complaint into an error that a person can act on.
func (s *source) explain(err error) error {
	number := s.faultyLine(err)
	start := s.offset(number, 1)
	line, _, _ := strings.Cut(s.text[start:], "\n")
	if at := falseSpace.FindStringSubmatchIndex(s.text[:start+len(line)]); at != nil {
		return s.at(at[2]).Errorf("this looks like a space but is %U; retype it", []rune(s.text[at[2]:at[3]])[0])
	}
	complaint := complaintPrefix.ReplaceAllString(err.Error(), "")
	for _, slip := range slips {
		if !slip.complaint.MatchString(complaint) {
			continue
		}
		if at := slip.line.FindStringSubmatchIndex(line); at != nil {
			return s.at(start+at[2]).Errorf("%s", slip.message)
		}
	}
	return s.at(start).Errorf("this is not valid YAML (%s); check the line's quotes, brackets and indentation", complaint)
}

// faultyLine returns the line by whose end the parser makes that complaint.
// The line that it names itself is often only where the enclosing block began.
func (s *source) faultyLine(complaint error) int {
	failsBy := func(line int) bool {
		_, err := decode(strings.NewReader(s.text[:s.offset(line+1, 1)]))
		return err != nil && err.Error() == complaint.Error()
	}
	// Start from where the parser stopped reading, which is rarely far past it.
	text := strings.NewReader(s.text)
	_, _ = decode(trickle{text})
	line, step := s.at(max(0, len(s.text)-text.Len()-1)).Line, 1
	for ; step < line && failsBy(line-step); step *= 2 {
		line -= step
	}
	first := max(1, line-step+1)
	return first + sort.Search(line-first, func(i int) bool { return failsBy(first + i) })
}

// trickle hands over one byte at a time, so that none is read before it is needed.
type trickle struct{ *strings.Reader }

func (t trickle) Read(p []byte) (int, error) { return t.Reader.Read(p[:min(1, len(p))]) }
