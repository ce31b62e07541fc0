package tool

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Glob is a set of tools, such as bank/pay, bank/get_*, */search or *.
//
// A * stands for any run of characters in a server's or a tool's name. MCP
// requests other than tool calls (docs/resources/read) match only a glob that
// names their family (docs/resources/*) or uses ** (docs/**).
//
// The zero Glob matches nothing.
type Glob struct{ text, server, bare string }

// mistyped finds other languages' wildcards, control characters, and the stray
// spaces of "a/b c/d" or "a/ b". Such a glob would quietly match nothing.
var mistyped = regexp.MustCompile(`[?\[\]{},\p{Cc}]|\pZ.*/|/\pZ|\pZ$`)

// ParseGlob checks and returns the glob that s spells.
func ParseGlob(s string) (Glob, error) {
	if len(s) > MaxLength {
		return Glob{}, fmt.Errorf("a tool glob may have at most %d bytes", MaxLength)
	}
	if s == "*" || s == "**" {
		return Glob{s, "*", s}, nil
	}
	if !utf8.ValidString(s) || mistyped.MatchString(s) {
		return Glob{}, fmt.Errorf("%q is not a tool glob: * is the only wildcard, and each glob is listed on its own", s)
	}
	server, bare, _ := strings.Cut(s, "/")
	if server == "" || bare == "" {
		return Glob{}, fmt.Errorf("%q is not a tool glob: write server/name, server/* or *", s)
	}
	return Glob{s, server, bare}, nil
}

func (g Glob) String() string { return g.text }

// MarshalText returns the glob as it was written.
func (g Glob) MarshalText() ([]byte, error) { return []byte(g.text), nil }

// UnmarshalText is [ParseGlob].
func (g *Glob) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGlob(string(text))
	return err
}

// Exact returns the one tool that a glob without wildcards names.
func (g Glob) Exact() (Name, bool) {
	return Name(g.text), g.text != "" && !strings.Contains(g.text, "*")
}

// MatchServer reports whether the glob can match a tool of that server.
func (g Glob) MatchServer(server string) bool { return g.text != "" && match(g.server, server) }

// Match reports whether the tool is in the set.
func (g Glob) Match(n Name) bool { return g.MatchServer(n.Server()) && g.matchBare(n.Bare()) }

func (g Glob) matchBare(bare string) bool {
	if isMethod(bare) && !strings.Contains(g.bare, "**") {
		family, _, _ := strings.Cut(bare, "/")
		if !strings.HasPrefix(g.bare, family+"/") {
			return false
		}
	}
	return match(g.bare, bare)
}

// Overlaps reports whether some tool may match both globs.
func (g Glob) Overlaps(other Glob) bool {
	if t, exact := g.Exact(); exact {
		return other.Match(t)
	}
	if t, exact := other.Exact(); exact {
		return g.Match(t)
	}
	return meet(g.server, other.server) && meet(g.bare, other.bare)
}

// meet compares only the ends of two patterns, as a * can take up whatever lies between.
func meet(a, b string) bool {
	if !strings.Contains(a+b, "*") {
		return a == b
	}
	x, y := strings.Split(a, "*"), strings.Split(b, "*")
	endX, endY := x[len(x)-1], y[len(y)-1]
	return (strings.HasPrefix(x[0], y[0]) || strings.HasPrefix(y[0], x[0])) &&
		(strings.HasSuffix(endX, endY) || strings.HasSuffix(endY, endX))
}

// Contains reports whether g is certain to match every tool that inner does.
func (g Glob) Contains(inner Glob) bool {
	// Matching inner's text lets only a * of g take up a * of inner.
	if !g.MatchServer(inner.server) || !match(g.bare, inner.bare) {
		return false
	}
	return !slices.ContainsFunc(methods, func(m string) bool { return inner.matchBare(m) && !g.matchBare(m) })
}

// Globs is the union of several globs.
type Globs []Glob

// ParseGlobs parses each of texts.
func ParseGlobs(texts ...string) (Globs, error) {
	globs := make(Globs, len(texts))
	for i, text := range texts {
		if err := globs[i].UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
	}
	return globs, nil
}

// Match reports whether any glob matches the tool.
func (gs Globs) Match(n Name) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool { return g.Match(n) })
}

// Contains reports whether one of the globs contains inner.
func (gs Globs) Contains(inner Glob) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool { return g.Contains(inner) })
}

func (gs Globs) String() string {
	texts := make([]string, len(gs))
	for i, g := range gs {
		texts[i] = g.text
	}
	return strings.Join(texts, ", ")
}

// match takes each literal piece at its first occurrence, which never needs
// to be undone when * is the only wildcard.
func match(pattern, s string) bool {
	piece, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return s == piece
	}
	s, ok := strings.CutPrefix(s, piece)
	for ok {
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(s, piece)
		}
		_, s, ok = strings.Cut(s, piece)
	}
	return false
}
