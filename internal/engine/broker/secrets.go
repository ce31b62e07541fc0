package broker

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// minSecret is the shortest value that is hidden. Shorter ones, such as a port
// or "true", would match by chance.
const minSecret = 8

// secrets are the servers' credentials, as written and as JSON would escape them.
type secrets [][]byte

func newSecrets(values []string) (s secrets) {
	for _, value := range values {
		if len(value) >= minSecret {
			quoted, _ := jsontext.AppendQuote(nil, value)
			s = append(s, []byte(value), quoted[1:len(quoted)-1])
		}
	}
	// Longest first, since one may contain another.
	slices.SortFunc(s, func(a, b []byte) int { return cmp.Or(len(b)-len(a), bytes.Compare(a, b)) })
	return slices.CompactFunc(s, bytes.Equal)
}

// hide returns the answer as it may be stored. The agent gets the original.
func (s secrets) hide(a action.Answer) action.Answer {
	a.Result, a.Error, a.Problem = s.hideJSON(a.Result), s.hideJSON(a.Error), s.hideText(a.Problem)
	return a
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
		if bytes.Contains(data, secret) {
			data, changed = bytes.ReplaceAll(data, secret, []byte("[secret]")), true
		}
	}
	return data, changed
}
