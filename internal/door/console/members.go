package console

import (
	"bytes"
	"encoding/json"
	"html/template"
	"strings"
)

// member is one name and value of a JSON object, for people.
type member struct {
	Name  string
	Value template.HTML
	Bytes int // of the name and the value, as it was spelt
	Lines int
}

// members lists an object in its own order. A string is shown as what it means,
// since "\u0065vil" should not pass for something else, and in quotes, since "40"
// is not 40. Anything else is shown as it was spelt.
func members(object json.RawMessage) (all []member) {
	in := json.NewDecoder(bytes.NewReader(object))
	if start, err := in.Token(); err != nil || start != json.Delim('{') {
		return nil
	}
	for in.More() {
		var value json.RawMessage
		var text string
		name, err := in.Token()
		if err != nil || in.Decode(&value) != nil {
			return nil
		}
		m := member{Name: name.(string)}
		switch {
		case value[0] == '"' && json.Unmarshal(value, &text) == nil && strings.Contains(text, "\n"):
			m.Value = `<pre>` + linesHTML(text) + `</pre>`
		case value[0] == '"':
			m.Value = `<q>` + textHTML(text) + `</q>`
		case len(value) > 60 && (value[0] == '{' || value[0] == '['):
			m.Value = jsonHTML(value)
		default:
			m.Value = jsonLineHTML(value)
		}
		m.Bytes, m.Lines = len(m.Name)+len(value), 1+strings.Count(string(m.Value), "\n")
		all = append(all, m)
	}
	return all
}

// Long reports whether it could push its neighbours off a phone's screen.
func (m member) Long() bool { return m.Bytes > 300 || m.Lines > 8 }

// arguments are a call's, for its reviewer. An agent chooses their order and size,
// so the long ones come last, where they cannot bury an amount. Nothing is cut.
type arguments struct {
	Members []member
	Long    bool // there is more than a glance takes in
}

func argumentsOf(object json.RawMessage) arguments {
	var short, long []member
	size, lines := 0, 0
	for _, m := range members(object) {
		if size, lines = size+m.Bytes, lines+m.Lines; m.Long() {
			long = append(long, m)
		} else {
			short = append(short, m)
		}
	}
	return arguments{append(short, long...), long != nil || lines > 12 || size > 600}
}
