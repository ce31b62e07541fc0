package upstream

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// shape is the property names that a schema declares, at every depth. It is
// read from the schema's text, so it holds even for one that does not compile.
type shape struct {
	properties map[string]*shape
	spellings  map[string]string // of the properties, by folded name
	inner      []*shape          // of an array's items, and of undeclared properties
	also       []*shape          // further schemas of the same value
}

func newShape(document any) *shape {
	r := shapeReader{document: document, byRef: map[string]*shape{}}
	return r.follow("#")
}

type shapeReader struct {
	document any
	byRef    map[string]*shape
}

// follow reads the schema that a reference within the document points to.
func (r shapeReader) follow(ref string) *shape {
	if r.byRef[ref] == nil {
		r.byRef[ref] = new(shape) // first, as it may refer to itself
		r.fill(r.byRef[ref], resolve(r.document, ref))
	}
	return r.byRef[ref]
}

func (r shapeReader) fill(s *shape, schema any) *shape {
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		named, _ := value.(map[string]any)
		switch keyword {
		case "properties":
			s.properties, s.spellings = map[string]*shape{}, map[string]string{}
			for name, property := range named {
				s.properties[name], s.spellings[strictjson.Fold(name)] = r.fill(new(shape), property), name
			}
		case "items", "prefixItems", "additionalItems", "additionalProperties":
			s.inner = r.appendEach(s.inner, value)
		case "patternProperties":
			for _, property := range named {
				s.inner = r.appendEach(s.inner, property)
			}
		case "allOf", "anyOf", "oneOf", "if", "then", "else":
			s.also = r.appendEach(s.also, value)
		case "$ref":
			if ref, ok := value.(string); ok {
				s.also = append(s.also, r.follow(ref))
			}
		}
	}
	return s
}

// appendEach appends the shape of one schema, or of each in a list.
func (r shapeReader) appendEach(shapes []*shape, value any) []*shape {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, schema := range list {
		shapes = append(shapes, r.fill(new(shape), schema))
	}
	return shapes
}

// resolve returns the value at a reference such as #/$defs/Payee, or nil.
func resolve(value any, ref string) any {
	ref, _ = url.PathUnescape(ref)
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	for _, step := range steps[1:] {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(list) {
			value = list[i]
		} else {
			value = object[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		}
	}
	return value
}

// gather adds s, and all that apply along with it, to a set of shapes.
func (s *shape) gather(shapes []*shape) []*shape {
	if s == nil || slices.Contains(shapes, s) {
		return shapes
	}
	shapes = append(shapes, s)
	for _, other := range s.also {
		shapes = other.gather(shapes)
	}
	return shapes
}

// checkSpelling refuses a key, anywhere in value, that none of its shapes
// declares but one of them declares in another case.
func checkSpelling(value any, shapes []*shape) error {
	if len(shapes) == 0 {
		return nil
	}
	var inner []*shape
	for _, s := range shapes {
		for _, each := range s.inner {
			inner = each.gather(inner)
		}
	}
	items, _ := value.([]any)
	for _, item := range items {
		if err := checkSpelling(item, inner); err != nil {
			return err
		}
	}
	members, _ := value.(map[string]any)
	for key, member := range members {
		var declared []*shape
		for _, s := range shapes {
			declared = s.properties[key].gather(declared)
		}
		if declared == nil {
			folded := strictjson.Fold(key)
			for _, s := range shapes {
				if right, ok := s.spellings[folded]; ok {
					return fmt.Errorf("the key %.80q differs only in case from the tool's %.80q", key, right)
				}
			}
			declared = inner
		}
		if err := checkSpelling(member, declared); err != nil {
			return err
		}
	}
	return nil
}
