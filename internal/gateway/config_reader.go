package gateway

import (
	"errors"
	"regexp"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// configReader reads values with their variables expanded. It carries on past a
// mistake, so that one run names several.
type configReader struct {
	dry      bool     // pass over values that need the environment
	expanded []string // what the environment has supplied
	mistakes []error
	ownTools []ownTool // to be held against the servers, once they list theirs

	file    string // of secrets
	secrets map[string]string
	private []string // the values of those that were used
}

const maxConfigMistakes = 10

// errNeedsEnvironment is how a dry reader passes over a value.
var errNeedsEnvironment = errors.New("needs the environment")

// ok records err, and reports whether there was none.
func (r *configReader) ok(err error) bool {
	if err != nil && !errors.Is(err, errNeedsEnvironment) && len(r.mistakes) < maxConfigMistakes {
		r.mistakes = append(r.mistakes, err)
	}
	return err == nil
}

func (r *configReader) err() error { return errors.Join(r.mistakes...) }

// setting reads n, and leaves *into as it is where n is left out or wrong.
func setting[T any](r *configReader, into *T, n *yamlfile.Node, read func(*yamlfile.Node) (T, error)) {
	if n == nil {
		return
	}
	if n, err := r.expand(n); r.ok(err) {
		if value, err := read(n); r.ok(err) {
			*into = value
		}
	}
}

// settings reads a list, or one value that stands for a list of one.
func settings[T any](r *configReader, n *yamlfile.Node, read func(*yamlfile.Node) (T, error)) []T {
	if n == nil || n.Kind() == yamlfile.Null {
		return nil
	}
	items := n.OneOrMany()
	values := make([]T, len(items))
	for i, item := range items {
		setting(r, &values[i], item, read)
	}
	return values
}

// variableUse matches $${, ${NAME}, ${NAME:-default}, or else a stray ${.
var variableUse = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?\})?`)

// expand works on a parsed value, and once, so whatever a variable holds stays text.
func (r *configReader) expand(n *yamlfile.Node) (*yamlfile.Node, error) {
	text, _ := n.Text() // what is not text has no variables, and its reader will say what it is
	uses := variableUse.FindAllStringSubmatchIndex(text, -1)
	if uses == nil {
		return n, nil
	}
	var out strings.Builder
	copied := 0
	for _, use := range uses {
		start, end := use[0], use[1]
		out.WriteString(text[copied:start])
		copied = end
		switch text[start:end] {
		case "$${":
			out.WriteString("${")
			continue
		case "${":
			return nil, n.ErrorAt(start, "this ${ starts no variable; write ${NAME} or ${NAME:-default}, or $${ for the characters themselves")
		}
		if r.dry {
			return nil, errNeedsEnvironment
		}
		name := text[use[2]:use[3]]
		switch value, set := r.variable(name); {
		case value != "":
			r.expanded = append(r.expanded, value)
			out.WriteString(value)
		case use[4] >= 0:
			out.WriteString(text[use[4]:use[5]])
		case !set && r.file != "":
			return nil, n.ErrorAt(start, "the variable %s is neither in the environment nor in %s; set it, or write ${%[1]s:-default}", name, r.file)
		case !set:
			return nil, n.ErrorAt(start, "the environment variable %s is not set; set it, or write ${%[1]s:-default}", name)
		}
		if out.Len() > yamlfile.MaxSize {
			return nil, n.Errorf("with its variables, this value is past the limit of %d MiB; shorten it", yamlfile.MaxSize>>20)
		}
	}
	return n.WithText(out.String() + text[copied:]), nil
}
