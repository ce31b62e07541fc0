package clientfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonFormat is JSON with comments and trailing commas.
type jsonFormat struct{}

// maxBrackets bounds the parser's recursion, which has no limit of its own.
const maxBrackets = 500_000

var (
	jsonPlace  = regexp.MustCompile(`line \d+, column \d+`)
	restOfLine = regexp.MustCompile(`^[ \t]*(//[^\r\n]*)?\r?\n`)
)

func parseJSON(text string) (hujson.Value, error) {
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return hujson.Value{}, fmt.Errorf("it has more than the limit of %d lists and objects", maxBrackets)
	}
	root, err := hujson.Parse([]byte(text + "\n")) // which ends a last comment
	if err != nil {
		// The rest of the message may quote a secret.
		return root, fmt.Errorf("%s: this is not JSON (look for a missing comma, quote or bracket, or a single \\ in a path)", jsonPlace.FindString(err.Error()))
	}
	return root, nil
}

func (jsonFormat) decode(text string) (root map[string]any, err error) {
	value, err := parseJSON(cmp.Or(strings.TrimSpace(text), "{}"))
	if err != nil {
		_, err = parseJSON(text) // for the right line
		return nil, err
	}
	value.Standardize()
	// As the clients read it: of a repeated key, the last counts.
	decoder := json.NewDecoder(bytes.NewReader(value.Pack()))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	return root, nil
}

func nameOf(m hujson.ObjectMember) string {
	literal, _ := m.Name.Value.(hujson.Literal)
	return literal.String()
}

// objectAt returns the last object on the way along keys, and the keys that are left.
func objectAt(text string, keys []string) (at hujson.Value, members []hujson.ObjectMember, missing []string, err error) {
	for at, err = parseJSON(text); err == nil; keys = keys[1:] {
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			return at, nil, nil, errors.New("its servers are not in an object")
		}
		seen, next := map[string]bool{}, -1
		for i, m := range object.Members {
			name := nameOf(m)
			if len(keys) == 0 || name == keys[0] {
				if seen[name] {
					return at, nil, nil, fmt.Errorf("line %d: %.80q is there twice, and the client reads only the last", strings.Count(text[:m.Name.StartOffset], "\n")+1, name)
				}
				seen[name], next = true, i
			}
		}
		if len(keys) == 0 || next < 0 {
			return at, object.Members, keys, nil
		}
		at = object.Members[next].Value
	}
	return at, nil, nil, err
}

func (jsonFormat) names(text string, keys []string) (names []string, err error) {
	_, members, _, err := objectAt(text, keys)
	for _, m := range members {
		names = append(names, nameOf(m))
	}
	return names, err
}

// layout returns the indent of an object's members, and one step of it.
func layout(text string, object hujson.Value, members []hujson.ObjectMember) (indent, step string) {
	outer := indentAt(text, object.StartOffset)
	if len(members) > 0 {
		step, _ = strings.CutPrefix(indentAt(text, members[0].Name.StartOffset), outer)
	}
	step = cmp.Or(step, "  ")
	return outer + step, step
}

func (jsonFormat) spell(text string, keys []string, name string, value any) (string, error) {
	object, members, _, err := objectAt(text, keys)
	if err != nil {
		return "", err
	}
	indent, step := layout(text, object, members)
	source, err := spellJSON(value, indent, step)
	return quoteJSON(name) + ": " + WithLineEnds(source, text), err
}

func spellJSON(value any, indent, step string) (string, error) {
	var source bytes.Buffer
	encoder := json.NewEncoder(&source)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, step)
	err := encoder.Encode(value)
	return strings.TrimSpace(source.String()), err
}

func quoteJSON(text string) string { return string(hujson.String(text)) }

// add puts the entry first, where no other line needs a comma.
func (jsonFormat) add(text string, keys []string, source string) (string, error) {
	object, members, missing, err := objectAt(text, keys)
	if err != nil {
		return "", err
	}
	for _, key := range slices.Backward(missing) {
		source = quoteJSON(key) + ": {" + source + "}"
	}
	if len(members) > 0 {
		source += ","
	}
	at := object.StartOffset + 1
	if end := restOfLine.FindString(text[at:]); end != "" {
		indent, _ := layout(text, object, members)
		at, source = at+len(end), indent+source+WithLineEnds("\n", text)
	}
	return text[:at] + source + text[at:], nil
}

func (jsonFormat) cut(text string, keys []string, name string) (rest, source string, err error) {
	object, members, missing, err := objectAt(text, keys)
	i := slices.IndexFunc(members, func(m hujson.ObjectMember) bool { return nameOf(m) == name })
	if err != nil || len(missing) > 0 || i < 0 {
		return "", "", cmp.Or(err, errors.New("no such entry"))
	}
	commaAfter := func(m hujson.ObjectMember) int { return m.Value.EndOffset + len(m.Value.AfterExtra) }
	start, end := members[i].Name.StartOffset, members[i].Value.EndOffset
	before, after := text[:start], text[end:]
	if comma := commaAfter(members[i]); comma < object.EndOffset && text[comma] == ',' {
		after = text[end:comma] + text[comma+1:]
	} else if i > 0 { // the one before becomes the last, and strict JSON allows it no comma
		comma = commaAfter(members[i-1])
		before = text[:comma] + text[comma+1:start]
	}
	// A line that is left blank goes too.
	if tail := restOfLine.FindString(after); tail != "" && strings.TrimSpace(tail) == "" && strings.HasSuffix(strings.TrimRight(before, " \t"), "\n") {
		before, after = strings.TrimRight(before, " \t"), after[len(tail):]
	}
	return before + after, text[start:end], nil
}
