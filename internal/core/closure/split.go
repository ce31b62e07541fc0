package closure

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// checkSyntax vouches for the whole document, so that the rest of this file
// can cut it into values without checking.
func checkSyntax(data []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := dec.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && strings.Contains(syntax.Err.Error(), "max depth") {
		return pastLimit("the JSON is nested deeper than %d levels; check that it is a bundle", MaxDepth)
	}
	if err != nil {
		return ErrMalformed
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return ErrMalformed
	}
	return nil
}

// parts yields the items of an array, or an object's names and values by turns.
func parts(container []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := skipSpace(container[1:]); rest[0] != ']' && rest[0] != '}'; {
			end := valueEnd(rest)
			if !yield(rest[:end]) {
				return
			}
			rest = skipSpace(rest[end:])
		}
	}
}

// skipSpace takes separators for space too.
func skipSpace(data []byte) []byte { return bytes.TrimLeft(data, " \t\r\n,:") }

// valueEnd returns the length of the first value in the inside of a container.
func valueEnd(data []byte) int {
	if first := data[0]; first != '"' && first != '[' && first != '{' {
		return bytes.IndexAny(data, " \t\r\n,]}")
	}
	for i, depth := 0, 0; ; i++ {
		switch data[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '"':
			for i++; data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		}
		if depth == 0 {
			return i + 1
		}
	}
}
