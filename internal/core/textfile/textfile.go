// Package textfile reads text as editors and shells save it: UTF-8 or UTF-16,
// with or without a byte order mark.
package textfile

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// byteOrder is nil for UTF-8. Without a mark, UTF-16 shows in the zero byte of
// an ASCII first character.
func byteOrder(head []byte) binary.ByteOrder {
	switch {
	case len(head) < 2:
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
		return binary.LittleEndian
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// Encoding returns that of a text which starts with head, of which it needs two
// bytes. A byte order mark passes through it as U+FEFF.
func Encoding(head []byte) encoding.Encoding {
	switch byteOrder(head) {
	case binary.LittleEndian:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case binary.BigEndian:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// Decode returns as much of a file as is valid, and reports whether that is all.
func Decode(src []byte) (text string, whole bool) {
	if order := byteOrder(src); order != nil {
		return decodeUTF16(src, order)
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

// Plain is for a format written in ASCII, such as PEM, whose own parser finds
// what is wrong. It returns UTF-8 with no byte order mark, of which files that
// were joined may have several.
func Plain(src []byte) []byte {
	if text, whole := Decode(src); whole {
		src = []byte(text)
	}
	return bytes.ReplaceAll(src, []byte("\uFEFF"), nil)
}
