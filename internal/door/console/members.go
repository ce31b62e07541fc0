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
		all = append(all, m)
	}
	return all
}
