package yamlfile

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// source is a file's text, and maps between it and the parser's positions.
type source struct {
	name, text string
	lines      []int   // for each line, the index in chars of its start
	chars      []int32 // for each character and the end, its offset in text
}

// YAML allows a tab before a comment or on a blank line; the parser does not.
var idleTabs = regexp.MustCompile(`(?m)^\t[ \t]*(#|$)`)

func newSource(name string, src []byte) (*source, error) {
	if len(src) > MaxSize {
		return nil, Position{name, 1, 1}.Errorf("the file is larger than the limit of %d MiB; check that it is the right file", MaxSize>>20)
	}
	text, err := DecodeText(name, src)
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "\t") {
		text = idleTabs.ReplaceAllString(text, "$1")
	}
	s := &source{name: name, text: text, lines: []int{0}, chars: make([]int32, 0, len(text)+1)}
	for i, r := range text {
		if hidden(r) {
			return nil, s.at(i).Errorf(`there is an invisible character here (%U); remove it, or write "\u%04X" in double quotes`, r, r)
		}
		s.chars = append(s.chars, int32(i))
		if r == '\n' {
			s.lines = append(s.lines, len(s.chars))
		}
	}
	s.chars = append(s.chars, int32(len(text)))
	return s, nil
}

// hidden takes in U+0085, U+2028 and U+2029, which end a line for the parser
// but not in an editor, where a live rule would look like part of a comment.
func hidden(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || strings.ContainsRune("\u2028\u2029\ufeff\ufffe\uffff", r)
}

func (s *source) at(offset int) Position { return positionAfter(s.name, s.text[:offset]) }

// offset is the inverse of at. Past the end of the text, it returns the end.
func (s *source) offset(line, column int) int {
	if line > len(s.lines) {
		return len(s.text)
	}
	return int(s.chars[min(s.lines[line-1]+column-1, len(s.chars)-1)])
}

var (
	anchorThenTag = regexp.MustCompile(`^(?:&[\w-]+(?:\s+(?:#.*)?)*)?(?:(!\S*)\s*(?:&[\w-]+\s*)?)?`)
	blockHeader   = regexp.MustCompile(`^.*\n?`)
	escape        = regexp.MustCompile(`^\\(?s:x..|u....|U........|.)`)
)

// properties reads the anchor and tag that may stand before a value, and
// returns the tag and the offset of the value itself.
func (s *source) properties(offset int) (tag string, start int) {
	rest := s.text[offset:]
	if !strings.HasPrefix(rest, "&") && !strings.HasPrefix(rest, "!") {
		return "", offset
	}
	match := anchorThenTag.FindStringSubmatch(rest)
	return match[1], offset + len(match[0])
}

// locate finds a byte of a scalar's text in the file. Folding and indentation
// only change white space, so it counts the other characters in both.
func (s *source) locate(n *Node, offset int) Position {
	offset = min(max(offset, 0), len(n.text))
	ahead := 0
	for _, r := range n.text[:offset] {
		if !blank(r) {
			ahead++
		}
	}
	atEnd := strings.TrimFunc(n.text[offset:], blank) == ""

	_, i := s.properties(s.offset(n.line, n.column))
	switch {
	case n.style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		i += len(blockHeader.FindString(s.text[i:]))
	case n.style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		i++
	}
	for i < len(s.text) && (ahead > 0 || !atEnd) {
		r, size := nextChar(s.text[i:], n.style)
		if !blank(r) {
			if ahead == 0 {
				break
			}
			ahead--
		}
		i += size
	}
	return s.at(min(i, len(s.text)))
}

func blank(r rune) bool { return r == ' ' || r == '\t' || r == '\n' }

// nextChar returns the first character that text spells in a scalar of that
// style, as far as telling a blank from the rest, and the bytes that it takes.
func nextChar(text string, style yaml.Style) (r rune, size int) {
	if style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(text, "''") {
		return '\'', 2
	}
	if style&yaml.DoubleQuotedStyle != 0 {
		if spelled := escape.FindString(text); spelled != "" {
			r, _, _, err := strconv.UnquoteChar(spelled, '"')
			if err != nil { // an escape that Go lacks, such as one of a line break
				r = rune(spelled[1])
			}
			return r, len(spelled)
		}
	}
	return utf8.DecodeRuneInString(text)
}
