package policy

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// record is the checked fields of one fact, in their declared order.
type record []cell

type cell struct {
	value  expr.Value
	label  int            // its place among a label's values
	number certify.Number // a number's value
}

// record checks an object of fields that strictjson has parsed.
func (d *declaration) record(v any) (record, error) {
	members, ok := v.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("it must be an object of fields")
	}
	if unknown := d.unknownField(members); unknown != nil {
		return nil, unknown
	}
	r := make(record, len(d.fields))
	for i, f := range d.fields {
		member, ok := members[f.Name]
		if !ok {
			return nil, fmt.Errorf("the field %s is missing", f.Name)
		}
		value := expr.FromJSON(member)
		if text, ok := member.(json.Number); ok && f.numeric() {
			value = f.fromNumber(string(text))
		}
		var err error
		if r[i], err = f.check(value); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (d *declaration) unknownField(members map[string]any) error {
	var unknown []string
	for name := range members {
		if !slices.ContainsFunc(d.fields, func(f *field) bool { return f.Name == name }) {
			unknown = append(unknown, name)
		}
	}
	if unknown == nil {
		return nil
	}
	first := slices.Min(unknown)
	return fmt.Errorf("it has no field %.80q; %s", first, yamlfile.Suggest(first, each(d.fields, func(f *field) string { return f.Name })))
}

// fromNumber reads a JSON number as the numeric field's type. A decimal keeps
// every digit, even where the text is how a double prints.
func (f *field) fromNumber(text string) expr.Value {
	if f.kind == "decimal" {
		return expr.Decimal(expr.FromJSON(text))
	}
	return kinds[f.kind].convert(expr.ParseNumber(text))
}

// check gives a value the field's type, or says why it cannot have it.
func (f *field) check(v expr.Value) (c cell, err error) {
	switch {
	case expr.Err(v) != nil:
	case f.Values != nil:
		if c.label, err = f.label(v); err != nil {
			return cell{}, err
		}
		v = f.Values[c.label]
	case f.numeric():
		v = kinds[f.kind].convert(v)
	default:
		v = expr.As(f.Type, v)
	}
	if err := expr.Err(v); err != nil {
		return cell{}, fmt.Errorf("%s: %w", f.Name, err)
	}
	if f.min != nil {
		below, _ := expr.Compare(v, f.min)
		if above, _ := expr.Compare(v, f.max); below < 0 || above > 0 {
			return cell{}, fmt.Errorf("%s is %.80s, outside its range of %s to %s", f.Name, expr.Show(v), expr.Show(f.min), expr.Show(f.max))
		}
	}
	c.value = v
	c.number, _ = expr.Number(v)
	return c, nil
}

// label returns the place of a value among the label's.
func (f *field) label(v expr.Value) (int, error) {
	if i := slices.IndexFunc(f.Values, func(value expr.Value) bool { return expr.Equal(value, v) }); i >= 0 {
		return i, nil
	}
	text, choices := expr.Show(v), each(f.Values, expr.Show)
	if slices.Contains(choices, text) {
		return 0, fmt.Errorf("%s cannot be %.80s of this type; write it as it is declared, with or without quotes", f.Name, text)
	}
	return 0, fmt.Errorf("%s cannot be %.80q; %s", f.Name, text, yamlfile.Suggest(text, choices))
}

// appendFields appends an object of the fields in their declared order.
func (d *declaration) appendFields(dst []byte, value func(i int) expr.Value) (jsontext.Value, error) {
	dst = append(dst, '{')
	for i, f := range d.fields {
		text, err := expr.Marshal(value(i))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(fmt.Appendf(dst, "%q:", f.Name), text...)
	}
	return append(dst, '}'), nil
}
