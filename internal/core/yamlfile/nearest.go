package yamlfile

import (
	"fmt"
	"strings"
)

// Nearest returns the candidate that word is most likely a slip for, or "" if
// none is close. Of equally close ones it returns the first.
func Nearest(word string, candidates []string) string {
	if word == "" || len(word) > 1000 {
		return ""
	}
	typed := strings.ToLower(word)
	nearest, least := "", max(1, len([]rune(typed))/3)+1
	for _, candidate := range candidates {
		meant := strings.ToLower(candidate)
		edits := distance([]rune(typed), []rune(meant))
		// A word cut short or run on (arg, environment) counts as one slip.
		if min(len(typed), len(meant)) >= 3 && (strings.HasPrefix(typed, meant) || strings.HasPrefix(meant, typed)) {
			edits = min(edits, max(1, len([]rune(typed))/3))
		}
		if edits < least {
			nearest, least = candidate, edits
		}
	}
	return nearest
}

// Suggest returns the "what to do" of a message about an unknown word: the
// nearest candidate, or else the choices.
func Suggest(word string, candidates []string) string {
	const shown = 20
	switch nearest := Nearest(word, candidates); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(candidates) == 0:
		return "remove it"
	case len(candidates) > shown:
		return fmt.Sprintf("use one of %s and %d more", strings.Join(candidates[:shown], ", "), len(candidates)-shown)
	default:
		return "use one of " + strings.Join(candidates, ", ")
	}
}

// distance counts the letters added, dropped, changed or swapped with a
// neighbour that turn a into b.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range b {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
