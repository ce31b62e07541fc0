package clientfile

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/proviso-gate/proviso/internal/core/textfile"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Text is a file's text, and what it takes to save it again as it was saved.
type Text struct {
	Body     string // with its own line ends, and no byte order mark
	mark     string
	encoding encoding.Encoding
}

// Decode reads UTF-8 or UTF-16. The name is only for messages.
func Decode(name string, raw []byte) (Text, error) {
	if _, err := yamlfile.DecodeText(name, raw); err != nil {
		return Text{}, err
	}
	t := Text{encoding: textfile.Encoding(raw)}
	text, err := t.encoding.NewDecoder().String(string(raw))
	if err != nil {
		return Text{}, fmt.Errorf("%s: %w; save the file as UTF-8", name, err)
	}
	t.Body = strings.TrimLeft(text, "\ufeff")
	t.mark = text[:len(text)-len(t.Body)]
	return t, nil
}

// Bytes returns the file.
func (t Text) Bytes() []byte {
	raw, _ := t.encoding.NewEncoder().Bytes([]byte(t.mark + t.Body)) // all text has a spelling in these
	return raw
}

// WithLineEnds gives an addition the line ends of the text that it goes into.
func WithLineEnds(addition, text string) string {
	addition = strings.ReplaceAll(addition, "\r\n", "\n")
	if strings.Contains(text, "\r\n") {
		return strings.ReplaceAll(addition, "\n", "\r\n")
	}
	return addition
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

// indentAt returns the blanks that begin the line of an offset.
func indentAt(text string, at int) string {
	line := text[lineStart(text, at):at]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
