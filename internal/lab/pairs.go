package lab

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// MaxCalibrated is the most records that a calibration reads. It holds them all.
const MaxCalibrated = 250_000

// reading is the fields of the fact that is calibrated.
type reading struct {
	values []any
	at     []float64 // a number's value, or a label's place
}

// sample is a record, kept.
type sample struct {
	call   policy.Call
	others map[string]any // the other facts, which are taken as they stand
	reading
	truth reading // if it came with one
	key   string  // its subject, in a series
}

// pair is what a gateway saw of a call's fact, and what was so.
type pair struct {
	*sample
	seen, truth reading
	fault       string // that was injected
}

// keep reads all records.
func (c *calibrator) keep(records Records, withTruth bool) (samples []*sample, err error) {
	var last policy.Facts
	read := func(r *Record, facts map[string]any) (reading, error) {
		given, err := c.policy.Regiven(last, &r.Call, facts)
		if last = given; err == nil {
			err = given.Invalid()
		}
		fields, _ := facts[c.fact.Name].(map[string]any)
		if err == nil && fields == nil {
			err = fmt.Errorf("the fact %s is missing", c.fact.Name)
		}
		if err != nil {
			return reading{}, err
		}
		return c.reading(fields), nil
	}
	err = records(func(r *Record) (err error) {
		if c.kept++; c.kept > MaxCalibrated {
			return fmt.Errorf("there are more than the limit of %d records; give a random sample, or a shorter series", MaxCalibrated)
		}
		s := &sample{call: r.Call}
		s.call.Args = maps.Clone(r.Call.Args)
		for name, v := range r.Facts {
			if fields, ok := v.(map[string]any); ok && name != c.fact.Name {
				if s.others == nil {
					s.others = map[string]any{}
				}
				s.others[name] = maps.Clone(fields)
			}
		}
		if len(r.Extra) > 0 {
			s.key = string(strictjson.AppendCanonical(nil, r.Extra[0]))
		}
		if s.reading, err = read(r, r.Facts); err == nil && withTruth {
			// What is not said to differ was seen rightly.
			fields, _ := r.Truth[c.fact.Name].(map[string]any)
			if len(fields) == 0 {
				return fmt.Errorf(`%s has no true values; give them in columns such as true.%s.%s or a key "true", remove that record, or use --series or --inject`, r.place(), c.fact.Name, c.fact.Fields[0].Name)
			}
			truth := c.facts(s, s.reading)
			maps.Copy(truth[c.fact.Name].(map[string]any), fields)
			s.truth, err = read(r, truth)
		}
		if err != nil {
			return fmt.Errorf("%s: %w; mend or remove that record", r.place(), err)
		}
		samples = append(samples, s)
		return nil
	})
	return samples, err
}

// reading takes fields that the policy has found valid.
func (c *calibrator) reading(fields map[string]any) reading {
	r := reading{make([]any, len(c.fact.Fields)), make([]float64, len(c.fact.Fields))}
	for i, f := range c.fact.Fields {
		r.values[i] = fields[f.Name]
		if isNumeric(&f) {
			r.at[i], _ = json.Number(fmt.Sprint(r.values[i])).Float64()
		} else if len(f.Labels) > 0 {
			text := string(strictjson.AppendCanonical(nil, r.values[i]))
			r.at[i] = float64(slices.IndexFunc(f.Labels, func(l any) bool { return l == r.values[i] || string(strictjson.AppendCanonical(nil, l)) == text }))
		}
	}
	return r
}

// facts returns a sample's facts, with a reading of the one that is calibrated.
func (c *calibrator) facts(s *sample, r reading) map[string]any {
	fields := make(map[string]any, len(r.values))
	for i, f := range c.fact.Fields {
		fields[f.Name] = r.values[i]
	}
	facts := map[string]any{c.fact.Name: fields}
	maps.Copy(facts, s.others)
	return facts
}

// moved returns how far a pair's number is off, in the units of its scale's 1.
func moved(f *policy.InputField, i int, p pair) float64 {
	by := math.Abs(p.truth.at[i] - p.seen.at[i])
	if f.Relative && by > 0 {
		by /= math.Abs(p.seen.at[i])
	}
	return by
}

// distance returns the least doubt that covers a pair, for a fact declared so.
// Where none does, the faults or the drift are past any limit.
func distance(fact *policy.Input, p pair) (faults int, drift float64) {
	for i := range fact.Fields {
		switch f := &fact.Fields[i]; {
		case len(f.Labels) > 0:
			faults += f.Distance(int(p.seen.at[i]), int(p.truth.at[i]))
		case f.Scale > 0 && fact.Fact.Box:
			drift = max(drift, moved(f, i, p)/f.Scale)
		case f.Scale > 0:
			drift = math.Hypot(drift, moved(f, i, p)/f.Scale)
		case p.seen.at[i] != p.truth.at[i] || !isNumeric(f) && !reflect.DeepEqual(p.seen.values[i], p.truth.values[i]):
			drift = math.Inf(1)
		}
	}
	return faults, drift * (1 - 1e-12) // so that 0.4 - 0.3 is within 0.1
}
