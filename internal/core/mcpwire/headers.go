package mcpwire

import (
	"encoding/base64"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The HTTP headers of MCP, spelt as net/http stores them.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
)

// Subject returns what a modern request must say in [HeaderName], or "".
func Subject(m Message) string {
	switch m.Method {
	case CallTool, GetPrompt:
		return GetText(m.Params, "name")
	case ReadResource:
		return GetText(m.Params, "uri")
	case GetTask, UpdateTask, CancelTask:
		return GetText(m.Params, "taskId")
	}
	return ""
}

const wrapStart, wrapEnd = "=?base64?", "?="

// EncodeHeader returns text as a header's value, wrapped in base64 unless it
// would arrive unchanged.
func EncodeHeader(text string) string {
	_, looksWrapped := unwrap(text)
	if looksWrapped || text != strings.TrimSpace(text) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return wrapStart + base64.StdEncoding.EncodeToString([]byte(text)) + wrapEnd
	}
	return text
}

// DecodeHeader undoes [EncodeHeader].
func DecodeHeader(value string) (text string, ok bool) {
	inner, wrapped := unwrap(value)
	if !wrapped {
		return value, true
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	return string(decoded), err == nil
}

func unwrap(value string) (string, bool) {
	value, started := strings.CutPrefix(value, wrapStart)
	value, ended := strings.CutSuffix(value, wrapEnd)
	return value, started && ended
}

// Mirror is an argument that a modern request repeats in an HTTP header.
type Mirror struct {
	Header string
	Path   []string
}

const maxMirrorDepth = 32

var headerToken = regexp.MustCompile("^[-0-9A-Za-z!#$%&'*+.^_`|~]+$")

// Mirrors returns the arguments that an input schema marks with x-mcp-header.
// It passes over a mark that is no header's name, or repeats one.
func Mirrors(schema jsontext.Value) []Mirror { return appendMirrors(nil, schema, nil) }

func appendMirrors(mirrors []Mirror, schema jsontext.Value, parent []string) []Mirror {
	for name, property := range Members(Get(schema, "properties")) {
		path := append(slices.Clip(parent), string(name))
		mark := GetText(property, "x-mcp-header")
		header := "Mcp-Param-" + mark
		taken := func(m Mirror) bool { return strings.EqualFold(m.Header, header) }
		if headerToken.MatchString(mark) && len(mirrors) < MaxKeys && !slices.ContainsFunc(mirrors, taken) {
			mirrors = append(mirrors, Mirror{header, path})
		}
		if len(path) < maxMirrorDepth {
			mirrors = appendMirrors(mirrors, property, path)
		}
	}
	return mirrors
}

// Text returns what the header must say for these arguments, before encoding.
// It reports false where the header must be left out.
func (m Mirror) Text(args jsontext.Value) (string, bool) {
	switch value := Get(args, m.Path...); value.Kind() {
	case '"':
		return Text(value)
	case 't', 'f':
		return string(value), true
	case '0':
		return safeInteger(string(value))
	}
	return "", false
}

// Agrees reports whether the values of the header are right for the arguments.
func (m Mirror) Agrees(values []string, args jsontext.Value) bool {
	want, wanted := m.Text(args)
	if len(values) == 0 {
		return want == "" // some clients and proxies drop an empty header
	}
	got, ok := DecodeHeader(values[0])
	if ok && Get(args, m.Path...).Kind() == '0' {
		got, ok = safeInteger(got)
	}
	return len(values) == 1 && ok && wanted && got == want
}

// safeInteger spells 42.0 as 42. MCP mirrors only integers that a double holds.
func safeInteger(number string) (string, bool) {
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) >= 1<<53 {
		return "", false
	}
	return strconv.FormatInt(int64(f), 10), true
}
