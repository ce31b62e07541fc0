package closure

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
)

// value is a piece of the document and its place. The functions that read one
// record what is wrong with it and carry on, so that all faults are reported.
type value struct {
	raw    []byte // nil if it is missing, which is its parent's fault
	parent *value
	name   string // in the parent object
	index  int    // or in the parent array
	faults *problems
}

func (v value) fault(format string, args ...any) {
	if v.raw != nil {
		v.faults.add(Problem{"code": "SCHEMA_VALIDATION_ERROR", "instance_path": v.pointer(), "message": fmt.Sprintf(format, args...)})
	}
}

func (v value) pointer() string {
	switch {
	case v.parent == nil:
		return ""
	case v.parent.name == "stability_contract" || v.parent.name == "stability_witness":
		return v.parent.pointer() // the format locates nothing inside these two
	case v.name != "":
		return v.parent.pointer() + "/" + v.name
	default:
		return v.parent.pointer() + "/" + strconv.Itoa(v.index)
	}
}

func (v value) startsWith(c byte) bool { return v.raw != nil && v.raw[0] == c }

// members is an object whose members are taken out as they are read.
type members struct {
	value
	left map[string][]byte
}

func object(v value) *members {
	o := &members{value: v}
	if !v.startsWith('{') {
		v.fault("must be an object")
		o.raw = nil
		return o
	}
	o.left = map[string][]byte{}
	var name []byte
	for part := range parts(v.raw) {
		if name == nil {
			name = part
		} else {
			o.left[unquote(name)], name = part, nil // the last of one name stands
		}
	}
	return o
}

func (o *members) has(name string) bool { return o.left[name] != nil }

func (o *members) take(name string) value {
	raw := o.left[name]
	if raw == nil {
		o.fault("lacks the member %q", name)
	}
	delete(o.left, name)
	return value{raw: raw, parent: &o.value, name: name, faults: o.faults}
}

// done refuses members that were not taken.
func (o *members) done() {
	if len(o.left) > 0 {
		o.fault("must not have the member %.80q", slices.Min(slices.Collect(maps.Keys(o.left))))
	}
}

// list reads an array of least to most items.
func list[T any](v value, least, most int, read func(value) T) []T {
	if !v.startsWith('[') {
		v.fault("must be an array")
		return nil
	}
	var items []T
	for raw := range parts(v.raw) {
		if v.faults.full() {
			return nil
		}
		items = append(items, read(value{raw: raw, parent: &v, index: len(items), faults: v.faults}))
	}
	if len(items) < least {
		v.fault("has too few items: the least is %d", least)
	} else if len(items) > most {
		v.fault("has too many items: the most is %d", most)
	}
	return items
}

// many is the most items of a list that has no bound.
const many = math.MaxInt

// set is [list] without repeats.
func set[T any](v value, least, most int, read func(value) T) []T {
	seen := map[string]bool{}
	return list(v, least, most, func(item value) T {
		key := identity(item.raw)
		if seen[key] {
			v.fault("must not repeat an item")
		}
		seen[key] = true
		return read(item)
	})
}

// identity is the same for two spellings of one value.
func identity(raw []byte) string {
	if raw[0] == '"' {
		return `"` + unquote(raw)
	}
	var parsed any
	if json.Unmarshal(raw, &parsed) != nil {
		return string(raw) // it holds a number too big for a double
	}
	return string(canonical(parsed))
}

func nullable[T any](v value, read func(value) T) *T {
	if v.startsWith('n') {
		return nil
	}
	return new(read(v))
}

func text(v value) string {
	if !v.startsWith('"') || len(v.raw) == len(`""`) {
		v.fault("must be a string that is not empty")
		return ""
	}
	return unquote(v.raw)
}

func oneOf[T ~string](v value, words ...T) T {
	if v.startsWith('"') {
		if i := slices.Index(words, T(unquote(v.raw))); i >= 0 {
			return words[i]
		}
	}
	v.fault("must be one of %s", slices.Clone(words)) // a clone keeps words off the heap
	return ""
}

// integer judges a number by the double nearest to it, so 1e2 is 100.
func integer(v value) int64 {
	const most = 1<<53 - 1
	f, err := strconv.ParseFloat(string(v.raw), 64)
	if err != nil || f < 0 || f > most || f != math.Trunc(f) {
		v.fault("must be a whole number from 0 to %d", int64(most))
		return 0
	}
	return int64(f)
}
