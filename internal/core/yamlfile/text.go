package yamlfile

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeText returns a text file as UTF-8 with \n line ends and no byte order
// mark, whether it was saved as UTF-8 or UTF-16. It refuses to guess at any
// other encoding. The name is only for messages.
func DecodeText(name string, src []byte) (string, error) {
	text, whole := decodePrefix(src)
	text = lineEnds.Replace(strings.TrimLeft(text, "\ufeff"))
	if before, _, found := strings.Cut(text, "\x00"); found {
		text, whole = before, false
	}
	if !whole {
		return "", positionAfter(name, text).Errorf("this is not UTF-8 or UTF-16 text; save the file as UTF-8")
	}
	return text, nil
}

// decodePrefix decodes as much as is valid, and reports whether that is all.
func decodePrefix(src []byte) (text string, whole bool) {
	// Without a mark, UTF-16 shows in the zero byte of an ASCII first character.
	switch {
	case bytes.HasPrefix(src, []byte{0xff, 0xfe}), len(src) > 1 && src[0] != 0 && src[1] == 0:
		return decodeUTF16(src, binary.LittleEndian)
	case bytes.HasPrefix(src, []byte{0xfe, 0xff}), len(src) > 1 && src[0] == 0 && src[1] != 0:
		return decodeUTF16(src, binary.BigEndian)
	}
	for i := 0; i < len(src); {
		r, size := utf8.DecodeRune(src[i:])
		if r == utf8.RuneError && size == 1 {
			return string(src[:i]), false
		}
		i += size
	}
	return string(src), true
}

func decodeUTF16(src []byte, order binary.ByteOrder) (text string, whole bool) {
	var out strings.Builder
	for ; len(src) >= 2; src = src[2:] {
		r := rune(order.Uint16(src))
		if utf16.IsSurrogate(r) {
			if len(src) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(src[2:]))); r == utf8.RuneError {
				break
			}
			src = src[2:]
		}
		out.WriteRune(r)
	}
	return out.String(), len(src) == 0
}

// positionAfter returns the position of whatever follows before.
func positionAfter(name, before string) Position {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return Position{name, strings.Count(before, "\n") + 1, utf8.RuneCountInString(line) + 1}
}
