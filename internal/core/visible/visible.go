// Package visible spells out the characters that could hide, forge or reorder
// what a person reads: controls, direction overrides, and those with no shape.
// Whatever an agent or a server wrote passes through it on its way to a person.
package visible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Hidden reports whether a character must be spelt out.
func Hidden(r rune) bool {
	if r <= unicode.MaxASCII {
		return r < ' ' || r == unicode.MaxASCII
	}
	return !unicode.IsGraphic(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Line escapes the hidden characters in the way that JSON does, line breaks among them.
func Line(text string) string { return escape(text, false) }

// Lines is [Line], but keeps the line feeds.
func Lines(text string) string { return escape(text, true) }

// Shorten cuts text to at most width characters, and shows that it did.
func Shorten(text string, width int) string {
	if head := fmt.Sprintf("%.*s", width-1, text); len(head) < len(text) {
		return head + "…"
	}
	return text
}

func escape(text string, keepLines bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text { // invalid bytes come out as U+FFFD
		if !Hidden(r) || keepLines && r == '\n' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
