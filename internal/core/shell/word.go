package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// word is an argument. One that is not known may become any number of others.
type word struct {
	text  string
	known bool
}

var (
	descriptor = regexp.MustCompile(`^(\d|-)$`)
	delimiter  = regexp.MustCompile(`^(\w+|'\w+'|"\w+")$`)
	// expanded matches, in a word whose quoted characters have been masked, a glob,
	// a tilde, braces, and what zsh makes of a leading = and of a $ before a sign.
	expanded = regexp.MustCompile(`[*?]|\[.*\]|(^|[=:])~|\{.*(,|\.\.).*\}|^=.|\$.`)
)

// words lists each that is not known as such.
func (r *reader) words(all ...*syntax.Word) []word {
	words := make([]word, len(all))
	for i, w := range all {
		if words[i] = r.word(w); !words[i].known {
			r.add(Unknown, words[i].text)
		}
	}
	return words
}

func (r *reader) word(w *syntax.Word) word {
	s := spelling{known: true}
	r.spell(&s, w.Parts, false)
	return word{s.text.String(), s.known && !expanded.MatchString(s.bare.String())}
}

type spelling struct {
	text  strings.Builder
	bare  strings.Builder // with a _ for what is quoted
	known bool
}

func (s *spelling) quoted(text string) {
	s.text.WriteString(text)
	s.bare.WriteByte('_')
}

func (r *reader) spell(s *spelling, parts []syntax.WordPart, inQuotes bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			s.literal(part.Value, inQuotes)
		case *syntax.SglQuoted:
			s.quoted(part.Value)
			s.known = s.known && !part.Dollar
		case *syntax.DblQuoted:
			r.spell(s, part.Parts, true)
			s.known = s.known && !part.Dollar && !zshExpands(r.text(part))
		default:
			s.quoted(r.text(part))
			s.known = false
		}
	}
}

func (s *spelling) literal(text string, inQuotes bool) {
	for i := 0; i < len(text); i++ {
		escapes := text[i] == '\\' && i+1 < len(text) && (!inQuotes || strings.IndexByte("$`\"\\", text[i+1]) >= 0)
		if escapes {
			i++
		}
		if escapes || inQuotes {
			s.quoted(text[i : i+1])
		} else {
			s.text.WriteByte(text[i])
			s.bare.WriteByte(text[i])
			s.known = s.known && text[i] != '\\' // at the very end, shells differ on it
		}
	}
}

// zshExpands finds the forms that are plain text to bash. Hosts use zsh where it is the user's shell.
func zshExpands(text string) bool {
	return slices.ContainsFunc([]string{"$=", "$~", "$^", "$+"}, func(form string) bool { return strings.Contains(text, form) })
}

// expands reports whether a here-document is more than text.
func expands(body *syntax.Word) bool {
	return slices.ContainsFunc(body.Parts, func(part syntax.WordPart) bool {
		text, is := part.(*syntax.Lit)
		return !is || zshExpands(text.Value)
	})
}

func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.text
	}
	return all
}
