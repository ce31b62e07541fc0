// Package strictjson reads JSON that a decision will rest on.
//
// It accepts only text that every parser reads the same way. Otherwise the
// policy could judge one value while the server acts on another.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of one document.
const (
	MaxDepth        = 128
	MaxValues       = 2_000_000
	MaxNumberLength = 400 // in characters; also the largest exponent
)

// Parse returns the one value in data as nil, bool, string, [json.Number],
// []any or map[string]any. Numbers keep their text.
//
// It refuses invalid UTF-8, lone surrogates, names in one object that are equal
// or differ only in case, numbers beyond a double's range, and anything past
// the limits.
func Parse(data []byte) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer func() {
		dec.Reset(&bytes.Buffer{}) // let go of data
		decoders.Put(dec)
	}()
	dec.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)) // object checks them, with case

	p := parser{dec: dec}
	v, err := p.value(0)
	if err != nil {
		return nil, explain(err)
	}
	if rest := bytes.Trim(data[dec.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return nil, errors.New("invalid JSON: there is more text after the value")
	}
	return v, nil
}

// ParseObject is [Parse] for a document that must be an object.
func ParseObject(data []byte) (map[string]any, error) {
	v, err := Parse(data)
	if err != nil {
		return nil, err
	}
	object, ok := v.(map[string]any)
	if !ok {
		return nil, errors.New("expected a JSON object")
	}
	return object, nil
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

type parser struct {
	dec    *jsontext.Decoder
	values int
}

func (p *parser) value(depth int) (any, error) {
	if p.values++; p.values > MaxValues {
		return nil, fmt.Errorf("the JSON has more than the limit of %d values", MaxValues)
	}
	token, err := p.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String())
	}
	if depth == MaxDepth {
		return nil, fmt.Errorf("the JSON is nested deeper than the limit of %d levels", MaxDepth)
	}
	if token.Kind() == '[' {
		return p.array(depth + 1)
	}
	return p.object(depth + 1)
}

func (p *parser) array(depth int) (any, error) {
	items := []any{}
	for p.dec.PeekKind() != ']' {
		item, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.dec.ReadToken()
	return items, err
}

func (p *parser) object(depth int) (any, error) {
	members := map[string]any{}
	var spellings map[string]string // by folded name, for names that folding changes
	for p.dec.PeekKind() != '}' {
		token, err := p.dec.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if _, seen := members[name]; seen {
			return nil, fmt.Errorf("the JSON key %.80q appears twice", name)
		}
		folded := Fold(name)
		other, clash := spellings[folded]
		if _, seen := members[folded]; seen {
			other, clash = folded, true
		}
		if clash {
			return nil, fmt.Errorf("the JSON keys %.80q and %.80q differ only in case", other, name)
		}
		if folded != name {
			if spellings == nil {
				spellings = map[string]string{}
			}
			spellings[folded] = name
		}
		if members[name], err = p.value(depth); err != nil {
			return nil, err
		}
	}
	_, err := p.dec.ReadToken()
	return members, err
}

// Fold maps names that a case-insensitive parser confuses to one spelling.
// That takes in more than ASCII: Go's own decoder reads "ſ" as "s".
func Fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

func number(text string) (any, error) {
	if len(text) > MaxNumberLength {
		return nil, fmt.Errorf("a JSON number is longer than the limit of %d characters", MaxNumberLength)
	}
	e := strings.IndexAny(text, "eE")
	if e < 0 && len(text) < 300 {
		return json.Number(text), nil
	}
	_, err := strconv.ParseFloat(text, 64)
	exponent := 0
	if err == nil && e >= 0 {
		exponent, err = strconv.Atoi(text[e+1:])
	}
	if err != nil || exponent > MaxNumberLength || exponent < -MaxNumberLength {
		return nil, fmt.Errorf("the JSON number %.40s is out of range", text)
	}
	return json.Number(text), nil
}

func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("invalid JSON: the text ends too early")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return err
}
