package mcpwire

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions here walk JSON that has already been validated. That is what
// lets them skip a long string at the speed of a byte search, and allocate
// nothing. On other input their results mean nothing, but they do not panic.

// Members yields the names and values of an object, as slices of it. It yields
// nothing for any other value.
func Members(object jsontext.Value) iter.Seq2[[]byte, jsontext.Value] {
	return func(yield func([]byte, jsontext.Value) bool) {
		for m, rest, ok := firstMember(object); ok && yield(m.name, m.value); {
			m, rest, ok = nextMember(rest)
		}
	}
}

// Elements yields the values of an array, and nothing for any other value.
func Elements(array jsontext.Value) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		for rest, ok := cutByte(array, '['); ok; rest, ok = cutByte(rest, ',') {
			var value []byte
			if value, rest = cutValue(rest); len(value) == 0 || !yield(value) {
				return
			}
		}
	}
}

// Get returns the value at a path of names, or nil. Of two equal names it
// takes the later, as the parsers of JavaScript, Python and Go do.
func Get(value jsontext.Value, path ...string) jsontext.Value {
	for _, step := range path {
		var found jsontext.Value
		for name, member := range Members(value) {
			if string(name) == step {
				found = member
			}
		}
		value = found
	}
	return value
}

// With returns a copy of an object in which name has that value. A nil object
// counts as empty. With a nil value it returns the object itself.
func With(object jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	if value == nil {
		return object
	}
	out := append(make([]byte, 0, len(object)+len(name)+len(value)+len(`{"":,}`)), '{')
	placed := false
	place := func() {
		if !placed {
			out = append(append(appendQuoted(separate(out), name), ':'), value...)
		}
		placed = true
	}
	for m, rest, ok := firstMember(object); ok; m, rest, ok = nextMember(rest) {
		if string(m.name) == name {
			place()
		} else {
			out = append(separate(out), m.text...)
		}
	}
	place()
	return append(out, '}')
}

// Without returns a copy of an object that lacks the names which drop picks,
// or nil if none is left.
func Without(object jsontext.Value, drop func(name []byte) bool) jsontext.Value {
	var out []byte
	for m, rest, ok := firstMember(object); ok; m, rest, ok = nextMember(rest) {
		switch {
		case drop(m.name):
		case out == nil:
			out = append(append(out, '{'), m.text...)
		default:
			out = append(append(out, ','), m.text...)
		}
	}
	if out == nil {
		return nil
	}
	return append(out, '}')
}

// Text returns the string that a value spells. It reports false for any other
// value, and for a string that is not valid Unicode.
func Text(value jsontext.Value) (string, bool) {
	var short [64]byte
	text, err := jsontext.AppendUnquote(short[:0], value)
	if err != nil {
		return "", false
	}
	return string(text), true
}

// IsTrue reports whether the value is true.
func IsTrue(value jsontext.Value) bool { return string(value) == "true" }

// Quote returns text as a JSON string.
func Quote(text string) jsontext.Value { return appendQuoted(make([]byte, 0, len(text)+2), text) }

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it has replaced what was not UTF-8
	return dst
}

// separate readies an unfinished object for one more member.
func separate(object []byte) []byte {
	if len(object) > 1 {
		return append(object, ',')
	}
	return object
}

type member struct {
	name  []byte // without quotes and escapes
	value []byte
	text  []byte // name, colon and value, as written
}

func firstMember(object []byte) (member, []byte, bool) { return memberAfter(object, '{') }
func nextMember(rest []byte) (member, []byte, bool)    { return memberAfter(rest, ',') }

func memberAfter(b []byte, opener byte) (m member, rest []byte, ok bool) {
	if b, ok = cutByte(b, opener); !ok {
		return member{}, nil, false
	}
	quoted, rest := cutValue(b)
	if rest, ok = cutByte(rest, ':'); !ok || len(quoted) < 2 || quoted[0] != '"' {
		return member{}, nil, false
	}
	if m.name = quoted[1 : len(quoted)-1]; bytes.IndexByte(m.name, '\\') >= 0 {
		m.name, _ = jsontext.AppendUnquote(nil, quoted) // a lone surrogate has become U+FFFD
	}
	m.value, rest = cutValue(rest)
	m.text = b[:len(b)-len(rest)]
	return m, rest, len(m.value) > 0
}

// cutByte removes c, and the whitespace around it, from the start of b.
func cutByte(b []byte, c byte) ([]byte, bool) {
	if b = skipSpace(b); len(b) == 0 || b[0] != c {
		return nil, false
	}
	return skipSpace(b[1:]), true
}

func skipSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\n' || b[0] == '\r' || b[0] == '\t') {
		b = b[1:]
	}
	return b
}

// cutValue splits b after the value that it starts with.
func cutValue(b []byte) (value, rest []byte) {
	depth := 0
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			i = closingQuote(b, i)
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return b[:i:i], b[i:]
			}
		case ',', ':', ' ', '\n', '\r', '\t':
			if depth == 0 {
				return b[:i:i], b[i:]
			}
		}
	}
	return slices.Clip(b), nil
}

// closingQuote returns the index of the quote that ends the string at b[i].
func closingQuote(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return len(b)
		}
		i += 1 + n
		backslashes := 0
		for b[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}
