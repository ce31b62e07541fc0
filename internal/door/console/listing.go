package console

import (
	"strings"
	"unicode/utf8"
)

// The most bytes that a page shows of a payload, and of a file or a diff.
const (
	maxPayload = 16 << 10
	maxListing = 128 << 10
)

// excerpt is the start of a text that may be long.
type excerpt struct {
	Text string
	Left int // bytes that are not shown
}

func excerptOf(text string, most int) excerpt {
	end := min(len(text), most)
	for end > 0 && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return excerpt{text[:end], len(text) - end}
}

// listing is a file or a diff, line by line.
type listing struct {
	Lines []listedLine
	Left  int
}

type listedLine struct {
	Number      int
	Class, Text string
}

func listingOf(text string) listing {
	e := excerptOf(strings.TrimPrefix(text, "\uFEFF"), maxListing)
	l := listing{Left: e.Left}
	for line := range strings.Lines(e.Text) {
		l.Lines = append(l.Lines, listedLine{Number: len(l.Lines) + 1, Text: strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")})
	}
	return l
}

// diffListing takes the unified format, with a line that starts with "diff" before each file.
func diffListing(diff string) listing {
	l := listingOf(diff)
	var lines []listedLine
	for i := 0; i < len(l.Lines); i++ {
		line := l.Lines[i]
		// Only by its place can a file's header be told from a line that was added as "++ b".
		if strings.HasPrefix(line.Text, "diff ") && i+2 < len(l.Lines) {
			i += 2
			_, name, named := strings.Cut(l.Lines[i].Text, "/")
			if line.Class, line.Text = "file", name; !named {
				continue
			}
		} else if line.Text != "" {
			line.Class = map[byte]string{'+': "good", '-': "bad", '@': "muted"}[line.Text[0]]
		}
		lines = append(lines, line)
	}
	return listing{lines, l.Left}
}
