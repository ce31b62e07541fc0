package model

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/model/matrix"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Version is that of the file format.
const Version = 1

// The limits of one model.
const (
	MaxBytes   = 4 << 20
	MaxFields  = 256
	MaxInputs  = 4096
	MaxLayers  = 16
	MaxUnits   = 512 // in one layer
	MaxWeights = 1 << 20
)

// File is a model as it is stored.
type File struct {
	Version  int              `json:"version"`
	Fields   []Field          `json:"fields"`
	Doubt    map[string]Doubt `json:"doubt,omitempty"`
	Fidelity *Fidelity        `json:"fidelity,omitzero"`
	Layers   []Layer          `json:"layers"`
}

// Layer is one layer of a [File].
type Layer struct {
	Activation Activation  `json:"activation,omitzero"`
	Bias       []float32   `json:"bias"`
	Weights    [][]float32 `json:"weights"` // a row for each unit
}

// Doubt is that of one fact, when a model's fidelity was measured.
type Doubt struct {
	Faults int     `json:"faults"`
	Drift  float64 `json:"drift"`
}

// Fidelity is how the gate did on records that were held out of training.
type Fidelity struct {
	// Against is "rule", where the good records are the rule's robust ones, or "labels".
	Against     string  `json:"against"`
	Records     int     `json:"records"`
	Good        int     `json:"good"`
	Allowed     int     `json:"allowed"`
	FalseAllows int     `json:"false_allows"`
	UpperBound  float64 `json:"upper_bound"`  // on their share of the allowed, at 95%
	GoodAllowed float64 `json:"good_allowed"` // a share
}

// Marshal returns the file's text, with a line for each field and each unit.
func (f *File) Marshal() ([]byte, error) {
	text, err := json.Marshal(f, json.Deterministic(true))
	// No string can hold these: its quotes are escaped.
	for _, start := range []string{`{"name":`, `"doubt":{`, `"fidelity":{`, `"layers":[`} {
		text = bytes.ReplaceAll(text, []byte(start), []byte("\n"+start))
	}
	at := max(0, bytes.LastIndex(text, []byte(`"layers":[`)))
	return slices.Concat(text[:at], bytes.ReplaceAll(text[at:], []byte("],"), []byte("],\n")), []byte("\n")), err
}

// Parse reads a model file.
func Parse(data []byte) (*Model, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	top, err := strictjson.ParseObject(data)
	if err != nil {
		return nil, err
	}
	if fmt.Sprint(top["version"]) != fmt.Sprint(Version) {
		return nil, fmt.Errorf(`this release reads models of version %d; the file must have "version": %[1]d`, Version)
	}
	if hasNull(top) { // which would be read as 0
		return nil, errors.New("it holds a null, which is how some programs write NaN; give a number, or leave the key out")
	}
	var f File
	if err := json.Unmarshal(data, &f, json.RejectUnknownMembers(true)); err != nil {
		return nil, explain(err)
	}
	return f.Load()
}

func hasNull(v any) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, hasNull)
	case map[string]any:
		for _, member := range v {
			if hasNull(member) {
				return true
			}
		}
	}
	return v == nil
}

var keys = []string{"version", "fields", "doubt", "fidelity", "layers", "name", "values", "offset", "scale", "range", "activation", "bias", "weights"}

func explain(err error) error {
	mistake, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown key %.80q; %s", mistake.JSONPointer, yamlfile.Suggest(mistake.JSONPointer.LastToken(), keys))
	case mistake.JSONKind == jsontext.KindNumber && mistake.Err != nil:
		return fmt.Errorf("%.80s cannot be %.40s, which does not fit a %s", mistake.JSONPointer, mistake.JSONValue, mistake.GoType)
	}
	return fmt.Errorf("%.80s has the wrong type; docs/reference/learned.md gives the format", mistake.JSONPointer)
}

// Load checks the file, and computes the model's bounds.
func (f *File) Load() (*Model, error) {
	m := &Model{Fields: slices.Clone(f.Fields), Doubt: f.Doubt, Fidelity: f.Fidelity}
	if len(f.Fields) == 0 || len(f.Fields) > MaxFields || len(f.Layers) == 0 || len(f.Layers) > MaxLayers {
		return nil, fmt.Errorf("a model needs from 1 to the limit of %d fields, and from 1 to the limit of %d layers", MaxFields, MaxLayers)
	}
	width := 0
	for i := range m.Fields {
		if err := m.Fields[i].check(m.Fields[:i]); err != nil {
			return nil, fmt.Errorf("the field %.80q %w", m.Fields[i].Name, err)
		}
		if m.Fields[i].Range != nil {
			m.ranged = append(m.ranged, i)
		}
		if width += m.Fields[i].Width(); width > MaxInputs {
			return nil, fmt.Errorf("the fields take more than the limit of %d inputs", MaxInputs)
		}
	}
	for i, stored := range f.Layers {
		l, err := stored.load(width, MaxWeights-m.Cost())
		if err != nil {
			return nil, fmt.Errorf("layer %d %w", i+1, err)
		}
		m.layers, width = append(m.layers, l), len(stored.Weights)
	}
	if width != 1 || f.Layers[len(f.Layers)-1].Activation != Linear {
		return nil, errors.New("the last layer must have one unit and no activation, and its score is positive to allow; of two classes' rows, give the difference")
	}
	if m.measure(); !(m.maxInput >= 1e3) {
		return nil, errors.New("the weights are so large that a sum might overflow; scale them down")
	}
	return m, nil
}

func (f *Field) check(earlier []Field) error {
	switch {
	case slices.ContainsFunc(earlier, func(other Field) bool { return other.Name == f.Name }):
		return errors.New("appears twice; remove one")
	case f.Values == nil && !(1e-100 <= f.Scale && f.Scale <= 1e100 && math.Abs(f.Offset) <= 1e100):
		return errors.New(`needs "values" if it is a label, or else a "scale" from 1e-100 to 1e100 (1 leaves it as it is) and an offset within 1e100`)
	case f.Values != nil && (len(f.Values) == 0 || f.Scale != 0 || f.Offset != 0):
		return errors.New("is a label, so it needs at least one value, and has no offset or scale")
	case f.Range != nil && (f.Values != nil || len(f.Range) != 2 || !(f.Range[0] <= f.Range[1])):
		return errors.New("can have a range only if it is a number: the least and the greatest value, as in [0, 1]")
	}
	f.Values, f.Range = slices.Clone(f.Values), slices.Clone(f.Range)
	seen := map[any]bool{}
	for i, v := range f.Values {
		if n, ok := v.(float64); ok && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
			v = int64(n)
		}
		switch v.(type) {
		case string, bool, int64:
		default:
			return errors.New("may have only words, whole numbers, true and false as values")
		}
		if seen[v] {
			return fmt.Errorf("has the value %.80s twice; remove one", fmt.Sprint(v))
		}
		f.Values[i], seen[v] = v, true
	}
	return nil
}

func (l Layer) load(inputs, room int) (layer, error) {
	units := len(l.Weights)
	switch {
	case units == 0 || units > MaxUnits:
		return layer{}, fmt.Errorf("needs from 1 to the limit of %d rows of weights, one for each unit", MaxUnits)
	case units*inputs > room:
		return layer{}, fmt.Errorf("takes the model past the limit of %d weights", MaxWeights)
	case len(l.Bias) != units:
		return layer{}, fmt.Errorf("has %d rows of weights and a bias of %d numbers; give one of each for each unit", units, len(l.Bias))
	case l.Activation != Linear && l.Activation != ReLU && l.Activation != MaxMin:
		return layer{}, fmt.Errorf("has the unknown activation %.80q; give relu or maxmin, or leave it out", l.Activation)
	case l.Activation == MaxMin && units%2 != 0:
		return layer{}, errors.New("has an odd number of units, and maxmin takes them in pairs")
	}
	weights, bias := matrix.New(inputs, units), matrix.New(1, units)
	copy(bias.Row(0), l.Bias)
	for j, row := range l.Weights {
		if len(row) != inputs {
			return layer{}, fmt.Errorf("has %d inputs, but row %d of its weights has %d numbers; give one for each input", inputs, j+1, len(row))
		}
		if !(norm(row)+norm(l.Bias[j:j+1]) < math.Inf(1)) {
			return layer{}, errors.New("has a weight that is not finite")
		}
		for i, w := range row {
			weights.Row(i)[j] = w
		}
	}
	return layer{weights: weights, bias: bias, activation: l.Activation}, nil
}
