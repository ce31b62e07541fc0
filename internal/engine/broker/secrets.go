package broker

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
)

// minSecret is the shortest value that is hidden. Shorter ones, such as a port
// or "true", would match by chance.
const minSecret = 8

// secrets are the servers' credentials, longest first since one may contain another.
type secrets []secret

type secret struct {
	plain     []byte // its longest part that no encoder escapes, which is quick to look for
	spellings *regexp.Regexp
}

var neverEscaped = regexp.MustCompile(`[A-Za-z0-9]+|`)

func newSecrets(values []string) (s secrets) {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, value := range slices.SortedFunc(slices.Values(values), longestFirst) {
		if len(value) >= minSecret {
			plain := slices.MinFunc(neverEscaped.FindAllString(value, -1), longestFirst)
			s = append(s, secret{[]byte(plain), spellings(value)})
		}
	}
	return s
}

// spellings matches a text however a URL escapes it, or JSON, or JSON within JSON.
func spellings(text string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range text {
		if neverEscaped.FindString(string(r)) != "" {
			pattern.WriteRune(r)
			continue
		}
		var inJSON, inURL string
		for _, unit := range utf16.AppendRune(nil, r) {
			inJSON += fmt.Sprintf(`\\+u%04x`, unit)
		}
		for _, b := range []byte(string(r)) {
			inURL += fmt.Sprintf(`%%%02x`, b)
		}
		fmt.Fprintf(&pattern, `(?:(?i:%s|%s)|\\*%s`, inJSON, inURL, regexp.QuoteMeta(string(r)))
		if i := strings.IndexRune("\b\f\n\r\t", r); i >= 0 {
			fmt.Fprintf(&pattern, `|\\+%c`, "bfnrt"[i])
		}
		pattern.WriteByte(')')
	}
	return regexp.MustCompile(pattern.String())
}

// hide returns the answer without the secrets in it.
func (s secrets) hide(a action.Answer) action.Answer {
	had := a.Result != nil
	a.Result, a.Error, a.Problem = s.hideJSON(a.Result), s.hideJSON(a.Error), s.hideText(a.Problem)
	if had && a.Result == nil {
		const withheld = `{"content":[{"type":"text","text":"The outcome is %s. The result is withheld, as it holds one of the gateway's secrets."}],"isError":%t}`
		a.Result = fmt.Appendf(nil, withheld, a.Outcome, a.Outcome == action.Rejected)
	}
	return a
}

// hideFacts makes a fact that holds a secret unreadable: with the secret merely
// taken out, rules would judge a value that the server never gave.
func (s secrets) hideFacts(observed []fact.Observation) []fact.Observation {
	for i := range observed {
		o := &observed[i]
		if _, found := s.replace(o.Values); found {
			o.Values, o.Problem = nil, "a field holds one of the configuration's secrets"
		}
		o.Problem = s.hideText(o.Problem)
	}
	return observed
}

func (s secrets) hideText(text string) string {
	hidden, _ := s.replace([]byte(text))
	return string(hidden)
}

func (s secrets) hideJSON(value jsontext.Value) jsontext.Value {
	hidden, changed := s.replace(value)
	if changed && !jsontext.Value(hidden).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil // the secret was not inside a string
	}
	return hidden
}

func (s secrets) replace(data []byte) (hidden []byte, changed bool) {
	for _, secret := range s {
		if bytes.Contains(data, secret.plain) && secret.spellings.Match(data) {
			data, changed = secret.spellings.ReplaceAllLiteral(data, []byte("[secret]")), true
		}
	}
	return data, changed
}
