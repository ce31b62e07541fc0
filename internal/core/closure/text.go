package closure

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The format's strings are JavaScript's: UTF-16 code units, in which a
// surrogate may stand alone. Here they are UTF-8, and a lone surrogate takes
// the three bytes that UTF-8 would give it if it could (WTF-8).

func appendChar(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(dst, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	}
	return utf8.AppendRune(dst, r)
}

func firstChar(s string) (r rune, size int) {
	if len(s) >= 3 && s[0] == 0xed && s[1]&0xe0 == 0xa0 && s[2]&0xc0 == 0x80 {
		return 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f), 3
	}
	return utf8.DecodeRuneInString(s)
}

// compareText orders strings by their UTF-16 code units.
func compareText[S ~string](a, b S) int {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	if i == len(a) || i == len(b) || a[i] < utf8.RuneSelf || b[i] < utf8.RuneSelf {
		return cmp.Compare(a[i:], b[i:])
	}
	for !utf8.RuneStart(a[i]) {
		i--
	}
	return slices.Compare(firstUnits(string(a[i:])), firstUnits(string(b[i:])))
}

// firstUnits returns enough code units to tell a pair from its first half.
func firstUnits(s string) []uint16 {
	var units []uint16
	for s != "" && len(units) < 2 {
		r, size := firstChar(s)
		if s = s[size:]; utf16.IsSurrogate(r) {
			units = append(units, uint16(r))
		} else {
			units = utf16.AppendRune(units, r)
		}
	}
	return units
}

// unquote reads a JSON string whose syntax has been checked.
func unquote(quoted []byte) string {
	rest := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(rest, '\\') < 0 && utf8.Valid(rest) {
		return string(rest)
	}
	text := make([]byte, 0, len(rest))
	for len(rest) > 0 {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == '\\':
			r, size = unescape(rest)
		case r == utf8.RuneError && size == 1:
			// A sequence that is cut short gives one U+FFFD, not one for each byte.
			for size < len(rest) && !utf8.FullRune(rest[:size+1]) {
				size++
			}
		}
		text, rest = appendChar(text, r), rest[size:]
	}
	return string(text)
}

func unescape(s []byte) (r rune, size int) {
	if s[1] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, s[1])]), 2
	}
	unit := func(hex []byte) rune {
		u, _ := strconv.ParseUint(string(hex), 16, 16)
		return rune(u)
	}
	r = unit(s[2:6])
	if bytes.HasPrefix(s[6:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, unit(s[8:12])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}
