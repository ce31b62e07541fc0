package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// question is one line of input.
type question struct {
	call  policy.Call
	facts map[string]any
	doubt map[string]policy.WhatIf
}

func parseQuestion(line []byte, now time.Time) (question, error) {
	members, err := parseLine(line)
	if err != nil {
		return question{}, err
	}
	return readQuestion(members, now)
}

func readQuestion(members map[string]any, now time.Time) (q question, err error) {
	o := object{members: members, err: &err}
	o.only(questionKeys...)
	q.call = policy.Call{Args: o.object("args").members, Mandate: parseMandate(o.object("mandate")), Now: now}
	q.facts, q.doubt = o.object("facts").members, parseDoubt(o.object("doubt"))
	name, named := get[string](o, "tool", "a string")
	moment, timed := get[string](o, "now", "a string")
	switch {
	case err != nil:
		return q, err
	case !named:
		return q, errors.New(`it names no tool; add one, as in "tool": "bank/pay"`)
	case timed:
		if q.call.Now, err = time.Parse(time.RFC3339Nano, strings.Replace(moment, " ", "T", 1)); err != nil {
			return q, fmt.Errorf("now is %.80q; write a time as in 2030-01-31T09:00:00Z", moment)
		}
	}
	q.call.Tool, err = tool.ParseName(name)
	return q, err
}

func parseMandate(o object) *mandate.Mandate {
	if o.members == nil {
		return nil
	}
	o.only("id", "name", "labels", "depth")
	id, _ := get[string](o, "id", "a string")
	m := &mandate.Mandate{ID: mandate.ID(id), Terms: mandate.Terms{Labels: map[string]string{}}}
	m.Name, _ = get[string](o, "name", "a string")
	m.Depth, _ = o.whole("depth")
	labels := o.object("labels")
	for _, key := range labels.keys() {
		m.Labels[key], _ = get[string](labels, key, "a string")
	}
	return m
}

func parseDoubt(o object) map[string]policy.WhatIf {
	if o.members == nil {
		return nil
	}
	whatIfs := make(map[string]policy.WhatIf, len(o.members))
	for _, name := range o.keys() {
		doubt := o.object(name)
		doubt.only("faults", "drift", "age")
		var w policy.WhatIf
		if faults, ok := doubt.whole("faults"); ok {
			w.Faults = &faults
		}
		if drift, ok := doubt.number("drift"); ok {
			w.Drift = &drift
		}
		if text, ok := get[string](doubt, "age", `a time in quotes, such as "90s"`); ok {
			age, err := yamlfile.ParseDuration(text)
			if w.Age = &age; err != nil {
				doubt.fail("%sage: %w", doubt.path, err)
			}
		}
		if w != (policy.WhatIf{}) {
			whatIfs[name] = w
		}
	}
	return whatIfs
}

// object reads a JSON object, and keeps the first mistake that it meets.
type object struct {
	members map[string]any
	path    string // with a final dot
	err     *error
}

func (o object) fail(format string, args ...any) {
	if *o.err == nil {
		*o.err = fmt.Errorf(format, args...)
	}
}

func (o object) keys() []string { return slices.Sorted(maps.Keys(o.members)) }

func (o object) only(known ...string) {
	var unknown []string
	for key := range o.members {
		if !slices.Contains(known, key) {
			unknown = append(unknown, key)
		}
	}
	if unknown != nil {
		key := slices.Min(unknown)
		o.fail("unknown key %.80q; %s", o.path+key, yamlfile.Suggest(key, known))
	}
}

// get returns a member, unless it is left out or null.
func get[T any](o object, key, what string) (T, bool) {
	v, ok := o.members[key].(T)
	if !ok && o.members[key] != nil {
		o.fail("%.80s must be %s", o.path+key, what)
	}
	return v, ok
}

func (o object) object(key string) object {
	members, _ := get[map[string]any](o, key, "an object")
	return object{members, o.path + key + ".", o.err}
}

func (o object) number(key string) (float64, bool) {
	text, ok := get[json.Number](o, key, "a number")
	f, _ := text.Float64() // strictjson has refused what is out of range
	return f, ok
}

func (o object) whole(key string) (int, bool) {
	f, ok := o.number(key)
	if f != math.Trunc(f) {
		o.fail("%.80s must be a whole number", o.path+key)
	}
	return int(max(min(f, math.MaxInt32), math.MinInt32)), ok
}
