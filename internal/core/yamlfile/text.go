package yamlfile

import (
	"strings"
	"unicode/utf8"

	"github.com/proviso-gate/proviso/internal/core/textfile"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeText returns a text file as UTF-8 with \n line ends and no byte order
// mark, whether it was saved as UTF-8 or UTF-16. It refuses to guess at any
// other encoding. The name is only for messages.
func DecodeText(name string, src []byte) (string, error) {
	text, whole := textfile.Decode(src)
	text = lineEnds.Replace(strings.TrimLeft(text, "\ufeff"))
	if before, _, found := strings.Cut(text, "\x00"); found {
		text, whole = before, false
	}
	if !whole {
		return "", positionAfter(name, text).Errorf("this is not UTF-8 or UTF-16 text; save the file as UTF-8")
	}
	return text, nil
}

// positionAfter returns the position of whatever follows before.
func positionAfter(name, before string) Position {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return Position{name, strings.Count(before, "\n") + 1, utf8.RuneCountInString(line) + 1}
}
