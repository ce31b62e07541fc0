// Package yamlfile reads the YAML files that people write for Proviso.
//
// [Parse] gives a tree of [Node] values that know where they were written. A
// scalar keeps its text, and the caller says what type it wants, so no number
// is rounded and no word turns into a boolean unasked. Every error is an
// [*Error], which reads "file:line:col: cause; what to do".
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	// Not goccy/go-yaml, which drops a tab inside a plain value and refuses
	// one inside quotes.
	"go.yaml.in/yaml/v3"
)

// The limits of one file. Depth and values count what aliases expand to.
const (
	MaxSize   = 4 << 20 // bytes
	MaxDepth  = 64
	MaxValues = 1_000_000
	maxText   = 8 * MaxSize // bytes in all scalars
)

// Parse reads the one document in src, resolving aliases and merge keys. The
// name is only for messages.
func Parse(name string, src []byte) (*Node, error) {
	s, err := newSource(name, src)
	if err != nil {
		return nil, err
	}
	documents, err := decode(strings.NewReader(s.text))
	switch {
	case err != nil:
		return nil, s.explain(err)
	case len(documents) == 0:
		return nil, s.at(0).Errorf("%w; write its settings as key: value lines", ErrEmpty)
	case len(documents) > 1:
		return nil, Position{name, documents[1].Line, 1}.Errorf("a second document starts here; remove the --- line and join the two")
	}
	b := builder{src: s, open: map[*yaml.Node]bool{}}
	root, err := b.node(documents[0].Content[0], "the file", 0)
	if err != nil {
		return nil, err
	}
	return root, nil
}

// decode returns up to two documents, passing over those that hold nothing,
// as after a --- at the end of a file.
func decode(text io.Reader) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for dec := yaml.NewDecoder(text); len(documents) < 2; {
		doc := new(yaml.Node)
		if err := dec.Decode(doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := doc.Content[0]; root.Kind != yaml.ScalarNode || root.Tag != "!!null" || root.Value != "" {
			documents = append(documents, doc)
		}
	}
	return documents, nil
}

// ErrEmpty is the cause of an [Error] at a file that has nothing but comments.
var ErrEmpty = errors.New("the file is empty")

// builder copies the parser's graph into a tree, within the limits.
type builder struct {
	src          *source
	open         map[*yaml.Node]bool // the aliases being expanded
	values, text int
}

func (b *builder) node(y *yaml.Node, name string, depth int) (*Node, error) {
	n := &Node{src: b.src, line: y.Line, column: y.Column, name: name, style: y.Style}
	b.values++
	b.text += len(y.Value)
	switch {
	case depth > MaxDepth:
		return nil, n.Errorf("the file is nested deeper than the limit of %d levels; flatten it", MaxDepth)
	case b.values > MaxValues || b.text > maxText:
		return nil, n.Errorf("with its aliases written out, the file is past the limit of %d values or %d MiB; repeat less",
			MaxValues, maxText>>20)
	case b.open[y]:
		return nil, n.Errorf("the alias *%s is inside the value that it names; remove it", y.Value)
	}
	if len(b.open) == 0 { // else it was checked at its anchor
		if err := checkTag(n); err != nil {
			return nil, err
		}
	}
	switch y.Kind {
	case yaml.AliasNode:
		b.open[y] = true
		defer delete(b.open, y)
		return b.node(y.Alias, name, depth)
	case yaml.SequenceNode:
		return n, b.list(n, y, depth+1)
	case yaml.MappingNode:
		return n, b.mapping(n, y, depth+1)
	default:
		return n, scalar(n, y)
	}
}

// checkTag refuses all tags but two that YAML tools write, because the rest are
// CEL negations. It looks in the text, as the parser drops a lone ! unreported.
func checkTag(n *Node) error {
	tag, _ := n.src.properties(n.src.offset(n.line, n.column))
	if tag == "" || tag == "!!str" || tag == "!!merge" {
		return nil
	}
	return n.Errorf("YAML takes the unquoted %.40s as a tag; %s", tag, quoteIt)
}

func (b *builder) list(n *Node, y *yaml.Node, depth int) (err error) {
	n.kind, n.items = List, make([]*Node, len(y.Content))
	name := fmt.Sprintf("an item of %.80s", strings.TrimPrefix(n.name, "an item of "))
	for i, item := range y.Content {
		if n.items[i], err = b.node(item, name, depth); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) mapping(n *Node, y *yaml.Node, depth int) error {
	n.kind = Map
	written := map[string]*Node{}
	var merge *Node
	var mergeAt int
	for pair := range slices.Chunk(y.Content, 2) {
		key, err := b.node(pair[0], "a key", depth)
		if err != nil {
			return err
		}
		if key.kind == List || key.kind == Map {
			return key.Errorf("a key must be text, not %s; if this is one value, %s", key.kind, quoteIt)
		}
		if first := written[key.text]; first != nil {
			return key.Errorf("the key %.80q is already on line %d; keep one of the two", key.text, first.line)
		}
		written[key.text] = key
		value, err := b.node(pair[1], key.text, depth)
		if err != nil {
			return err
		}
		if pair[0].Tag == "!!merge" {
			merge, mergeAt = value, len(n.entries)
		} else {
			n.entries = append(n.entries, Entry{key.text, key, value})
		}
	}
	if merge == nil {
		return nil
	}
	inherited, err := inherit(merge, written)
	n.entries = slices.Insert(n.entries, mergeAt, inherited...)
	return err
}

// inherit returns the entries that a << key brings in. A key that the map
// itself has wins, and then the first of the merged maps to have it.
func inherit(merge *Node, taken map[string]*Node) ([]Entry, error) {
	var entries []Entry
	for _, from := range merge.OneOrMany() {
		if from.kind != Map {
			return nil, from.Errorf("<< merges maps, and this is %s; write <<: *name, where &name marks a map", from.kind)
		}
		for _, entry := range from.entries {
			if taken[entry.Name] == nil {
				taken[entry.Name] = entry.Key
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

var (
	curlyQuote = regexp.MustCompile(`^[‘’‚“”„]`)
	oddSpace   = regexp.MustCompile(`^[\p{Zs}\p{Cf}]|[\p{Zs}\x{200B}\x{FEFF}]$`)
)

func scalar(n *Node, y *yaml.Node) error {
	n.text, n.kind = y.Value, String
	if y.Style != 0 { // quoted, a block, or !!str
		return nil
	}
	if quote := curlyQuote.FindString(n.text); quote != "" {
		return n.Errorf(`%s is a curly quote, which YAML takes as part of the text; use straight quotes (" or ')`, quote)
	}
	if at := oddSpace.FindStringIndex(n.text); at != nil {
		return n.ErrorAt(at[0], "there is an invisible character here (%U); retype it as a plain space, or remove it",
			[]rune(n.text[at[0]:])[0])
	}
	switch {
	case y.Tag == "!!null":
		n.kind = Null
	case y.Tag == "!!bool":
		n.kind = Bool
	case y.Tag == "!!int" || y.Tag == "!!float" || decimal.MatchString(n.text):
		n.kind = Number
	}
	return nil
}
