package hook

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/place"
)

// maxChoices bounds the work on a pattern's braces. Past it, the pattern may lead anywhere.
const maxChoices = 1000

var (
	wildcard  = regexp.MustCompile(`[*?\[{(\\]`)
	innermost = regexp.MustCompile(`\{[^{}]*\}`)
	// wayOut finds what may make a pattern climb, or start anew at the root.
	wayOut = regexp.MustCompile(`^[/~]|\.\.|\\|[,(|][/~]|[.\]]\[|\]\.|[(|]\.[)|]|\.\(\.`)
)

// match lists the folder under which all that a glob matches lies.
func (r *reading) match(dir, pattern string) {
	at := wildcard.FindStringIndex(pattern)
	if at == nil {
		if pattern != "" {
			r.name(dir, pattern)
		}
		return
	}
	fixed := strings.LastIndexByte(pattern[:at[0]], '/') + 1
	if len(pattern) > place.MaxPath || leaves(pattern[fixed:], new(maxChoices)) {
		r.keep(filepath.VolumeName(dir) + slash)
	} else {
		r.name(dir, pattern[:fixed]+".")
	}
}

// leaves spells the braces out, since a way out may lie across their edges, as in ".{,}.".
func leaves(pattern string, choices *int) bool {
	at := innermost.FindStringIndex(pattern)
	if at == nil {
		return wayOut.MatchString(pattern)
	}
	for choice := range strings.SplitSeq(pattern[at[0]+1:at[1]-1], ",") {
		if *choices--; *choices < 0 || leaves(pattern[:at[0]]+choice+pattern[at[1]:], choices) {
			return true
		}
	}
	return false
}
