package yamlfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Kind is what a value looks like as written. Quoted text is always a String,
// and so are yes, no, on and off.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

var kinds = [...]string{Null: "empty", Bool: "true or false", Number: "a number", String: "text", List: "a list", Map: "a map"}

func (k Kind) String() string { return kinds[k] }

// Node is a value and the place where it was written.
type Node struct {
	src          *source
	line, column int
	name         string // what messages call it, usually its key
	kind         Kind
	style        yaml.Style
	text         string
	items        []*Node
	entries      []Entry
}

// Entry is one key of a map, and its value.
type Entry struct {
	Name       string // the key's text
	Key, Value *Node
}

// Kind serves a caller that accepts several.
func (n *Node) Kind() Kind { return n.kind }

// Position returns where the value starts. For an alias, that is its anchor.
func (n *Node) Position() Position { return Position{n.src.name, n.line, n.column} }

// Errorf returns an error at the start of the value.
func (n *Node) Errorf(format string, args ...any) error { return n.Position().Errorf(format, args...) }

// ErrorAt returns an error at a byte offset into the value's [Node.Text],
// however the file quotes, indents or folds that text.
func (n *Node) ErrorAt(offset int, format string, args ...any) error {
	return n.src.locate(n, offset).Errorf(format, args...)
}

// mustBe is the error for a value of the wrong type.
func (n *Node) mustBe(what, advice string) error {
	switch n.kind {
	case Null, List, Map:
		return n.Errorf("%s must be %s, but it is %s; %s", n.name, what, n.kind, advice)
	default:
		return n.Errorf("%s must be %s, not %.80q; %s", n.name, what, n.text, advice)
	}
}

// List returns the items of a list. An empty value has none.
func (n *Node) List() ([]*Node, error) {
	if n.kind != List && n.kind != Null {
		return nil, n.mustBe("a list", `write [a, b], or start each item's line with "- "`)
	}
	return n.items, nil
}

// OneOrMany returns the items of a list, or else the value itself.
func (n *Node) OneOrMany() []*Node {
	if n.kind == List {
		return n.items
	}
	return []*Node{n}
}

// Strings returns the text of each of [Node.OneOrMany].
func (n *Node) Strings() (texts []string, err error) {
	items := n.OneOrMany()
	texts = make([]string, len(items))
	for i, item := range items {
		if texts[i], err = item.Text(); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// Entries returns a map's entries in the file's order. An empty value has none.
func (n *Node) Entries() ([]Entry, error) {
	if n.kind != Map && n.kind != Null {
		return nil, n.mustBe("a map", "write key: value, with a space after the colon")
	}
	return n.entries, nil
}

// Fields is a map whose keys are all known.
type Fields struct{ node *Node }

// Fields checks that a map has none but the given keys.
func (n *Node) Fields(keys ...string) (Fields, error) {
	if n.kind != Map && n.kind != Null && !strings.Contains(n.text, ":") {
		if slices.Contains(keys, n.name) {
			return Fields{}, n.mustBe("a map", "if it belongs to the one above it, indent it further")
		}
		return Fields{}, n.mustBe("a map", "write {KEY: VALUE}, and for KEY "+Suggest("", keys))
	}
	entries, err := n.Entries()
	if err != nil {
		return Fields{}, err
	}
	for _, entry := range entries {
		if slices.Contains(keys, entry.Name) {
			continue
		}
		if key, _, ok := strings.Cut(entry.Name, ":"); ok && slices.Contains(keys, key) {
			return Fields{}, entry.Key.Errorf("unknown key %.80q; put a space after the colon", entry.Name)
		}
		var otherwise string
		if n.style&yaml.FlowStyle == 0 && len(keys) > 0 && Nearest(entry.Name, keys) == "" {
			otherwise = ", or check its indentation"
		}
		return Fields{}, entry.Key.Errorf("unknown key %.80q; %w%s", entry.Name, &ChoiceError{entry.Name, keys}, otherwise)
	}
	return Fields{n}, nil
}

// Get returns the value of a key, or nil if it is left out.
func (f Fields) Get(key string) *Node {
	for _, entry := range f.node.entries {
		if entry.Name == key {
			return entry.Value
		}
	}
	return nil
}

// Need returns the value of a key that may not be left out.
func (f Fields) Need(key string) (*Node, error) {
	if value := f.Get(key); value != nil {
		return value, nil
	}
	return nil, f.node.Errorf("%s has no %q; add it", f.node.name, key)
}

// Position is a place in a file. Lines and columns count from 1, and columns
// count characters.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Errorf returns an [*Error] at the position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Errorf(format, args...)}
}

// Error is a mistake at a place in a file.
type Error struct {
	Position Position
	Err      error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Position, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// ChoiceError is the cause of an [Error] at an unknown key or word.
type ChoiceError struct {
	Given   string
	Choices []string // all that could stand there
}

func (e *ChoiceError) Error() string { return Suggest(e.Given, e.Choices) }
