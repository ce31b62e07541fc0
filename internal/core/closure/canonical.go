package closure

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The library's own spelling is the canonical one, lone surrogates aside.
var canonicalForm = json.JoinOptions(
	json.Deterministic(true),
	json.WithMarshalers(json.MarshalToFunc(escapeSurrogates)),
	jsontext.AllowInvalidUTF8(true),
	jsontext.PreserveRawStrings(true),
)

func escapeSurrogates(enc *jsontext.Encoder, s string) error {
	if utf8.ValidString(s) {
		return errors.ErrUnsupported // leaves it to the library
	}
	text := []byte{'"'}
	for s != "" {
		r, size := firstChar(s)
		if s = s[size:]; utf16.IsSurrogate(r) {
			text = fmt.Appendf(text, `\u%04x`, r)
			continue
		}
		quoted, _ := jsontext.AppendQuote(nil, string(r)) // a rune is always valid
		text = append(text, quoted[1:len(quoted)-1]...)
	}
	return enc.WriteValue(append(text, '"'))
}

func canonical(v any) []byte {
	data, err := json.Marshal(v, canonicalForm)
	if err != nil {
		panic(err) // every type here has an encoding
	}
	return data
}

func digest(v any) string {
	hash := sha256.New()
	if err := json.MarshalWrite(hash, v, canonicalForm); err != nil {
		panic(err) // as above, and a hash takes every write
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
