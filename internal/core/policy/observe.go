package policy

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// Observe reads the facts in a call's result, which is a raw MCP CallToolResult,
// or nil if the server answered with an error.
func (p *Policy) Observe(c *Call, result jsontext.Value) (observations []fact.Observation) {
	readers := p.readers[c.Tool]
	if len(readers) == 0 {
		return nil
	}
	a, failure := parseAnswer(result)
	var scope expr.Scope
	scope.Result, scope.Text = sync.OnceValues(a.result), sync.OnceValues(a.text)
	if failure != nil {
		scope.Result = func() (any, error) { return nil, failure }
		scope.Text = scope.Result
	}
	for _, d := range readers {
		scope.Reset(c)
		if o, counts := d.observe(&scope, failure); counts {
			o.Tool = c.Tool
			observations = append(observations, o)
		}
	}
	return observations
}

// observe reads one fact. A problem makes the observation unreadable, and does
// not drop it: else an older and kinder answer would go on counting.
func (d *declaration) observe(s *expr.Scope, problem error) (o fact.Observation, counts bool) {
	o.Fact, o.Shape = d.name, d.shape
	key, _, keyErr := d.key.eval(s)
	switch o.Key = key; {
	case keyErr == nil:
	case !d.key.readsResult():
		return o, false // no call could need it
	case problem == nil:
		problem = fmt.Errorf("key: %w", keyErr)
		fallthrough
	default:
		o.Key = fact.UnknownKey
	}
	if d.when != nil {
		holds, err := d.when.Holds(s)
		if err == nil && !holds {
			return o, false
		}
		if err != nil && problem == nil {
			problem = fmt.Errorf("when: %w", err)
		}
	}
	if problem == nil {
		o.Values, problem = d.read(s)
	}
	if problem != nil {
		o.Values, o.Problem = nil, fmt.Sprintf("%.500s", problem)
	}
	return o, true
}

func (d *declaration) read(s *expr.Scope) (jsontext.Value, error) {
	r := make(record, len(d.fields))
	for i, f := range d.fields {
		var err error
		if r[i], err = f.check(f.read.Eval(s)); err != nil {
			return nil, err
		}
	}
	values, err := d.appendFields(nil, func(i int) expr.Value { return r[i].value })
	if s.Exhausted() {
		return nil, expr.ErrWork
	}
	return values, err
}

// answer is a CallToolResult that reports success.
type answer struct {
	structured any
	content    []any
}

func parseAnswer(raw jsontext.Value) (a answer, err error) {
	if raw == nil {
		return a, errors.New("the server answered with an error")
	}
	members, err := strictjson.ParseObject(raw)
	if err != nil {
		return a, err
	}
	for name, v := range members {
		if strictjson.Fold(name) == "iserror" && v != nil && v != false {
			return a, errors.New("the tool reported an error")
		}
	}
	a.structured = members["structuredContent"]
	if a.content, _ = members["content"].([]any); a.content == nil && a.structured == nil {
		return a, errors.New("the result has no content")
	}
	return a, nil
}

// text joins the blocks of text, a line apart.
func (a answer) text() (any, error) {
	var texts []string
	for _, item := range a.content {
		block, _ := item.(map[string]any)
		if text, ok := block["text"].(string); ok && block["type"] == "text" {
			texts = append(texts, text)
		}
	}
	if texts == nil {
		return nil, errors.New("the result has no text")
	}
	return strings.Join(texts, "\n"), nil
}

func (a answer) result() (any, error) {
	if a.structured != nil {
		return a.structured, nil
	}
	text, err := a.text()
	if err != nil {
		return nil, err
	}
	v, err := strictjson.Parse([]byte(text.(string)))
	if err != nil {
		return nil, fmt.Errorf("the result has no structured content, and in its text: %w", err)
	}
	return v, nil
}
