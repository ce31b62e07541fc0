package console

import (
	"strings"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// claims are those of an ID token that has been checked.
type claims map[string]any

// texts returns the strings of a claim that has one, or a list. Dots lead into
// objects, unless a claim has that very name.
func (c claims) texts(name string) (texts []string) {
	// At many providers, people can type in any address.
	if verified := c["email_verified"]; name == "email" && verified != true && verified != "true" {
		return nil
	}
	value, found := c[name]
	if !found {
		value = map[string]any(c)
		for step := range strings.SplitSeq(name, ".") {
			object, _ := value.(map[string]any)
			value = object[step]
		}
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		if text, _ := item.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// label returns what a claim calls the person.
func (c claims) label(name, otherwise string) string {
	if texts := c.texts(name); len(texts) == 1 {
		return texts[0]
	}
	return otherwise
}

// highest returns the greatest role among those of the groups, or none.
func highest(roles map[string]mandate.Role, groups []string) (best mandate.Role) {
	for _, group := range groups {
		if role := roles[group]; best == "" || role.Includes(best) {
			best = role
		}
	}
	return best
}
