package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// JSON returns the value as JSON, with its keys in order and its numbers exact.
func (n *Node) JSON() (jsontext.Value, error) { return n.appendJSON(nil) }

func (n *Node) appendJSON(dst []byte) (_ []byte, err error) {
	separate := func(i int) []byte {
		if i > 0 {
			return append(dst, ',')
		}
		return dst
	}
	switch n.kind {
	case Map:
		entries, _ := n.Entries()
		dst = append(dst, '{')
		for i := 0; err == nil && i < len(entries); i++ {
			if dst, err = jsontext.AppendQuote(separate(i), entries[i].Name); err == nil {
				dst, err = entries[i].Value.appendJSON(append(dst, ':'))
			}
		}
		return append(dst, '}'), err
	case List:
		dst = append(dst, '[')
		for i := 0; err == nil && i < len(n.items); i++ {
			dst, err = n.items[i].appendJSON(separate(i))
		}
		return append(dst, ']'), err
	case Number:
		number, err := n.Number()
		return append(dst, number...), err
	case Bool:
		truth, err := n.Bool()
		return strconv.AppendBool(dst, truth), err
	case String:
		return jsontext.AppendQuote(dst, n.text)
	default:
		return append(dst, "null"...), nil
	}
}

// JSONError names the JSON file in which a parser found a mistake, and if the
// mistake is in the syntax, its line and column.
func JSONError(name, text string, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal([]byte(text), new(jsontext.Value), jsontext.AllowDuplicateNames(true)))
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	at := positionAfter(name, text[:min(int(syntax.ByteOffset), len(text))])
	if errors.Is(syntax, io.ErrUnexpectedEOF) {
		return at.Errorf("invalid JSON: the text ends too early")
	}
	return at.Errorf("invalid JSON: %w", syntax.Err)
}
