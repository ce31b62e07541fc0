package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// learned is the condition that a model's score is positive.
type learned struct {
	path   string
	model  *model.Model
	inputs []input // one for each of the model's fields
}

// input is how one of a model's fields is read.
type input struct {
	field  model.Field
	read   *expr.Expr
	values []expr.Value // of a label, in the model's order
	places []int        // among those, of each value that a fact's label has
}

// model reads {model: FILE}.
func (p *parser) model(r *rule, n *yamlfile.Node) (condition, error) {
	fields, err := n.Fields("model")
	if err != nil {
		return nil, err
	}
	if r.verdict != action.Allow {
		return nil, n.Errorf("a model says what to allow, so it cannot stand under %s; write allow", r.verdict)
	}
	if p.training { // the file may be the one that is about to be written
		return new(learned), nil
	}
	path, text, err := p.read(fields.Get("model"))
	if err != nil {
		return nil, err
	}
	if p.models[path] == nil {
		if p.models[path], err = model.Parse([]byte(text)); err != nil {
			return nil, n.Errorf("the model cannot be used: %w", yamlfile.JSONError(path, text, err))
		}
	}
	l, err := p.bind(r, p.models[path])
	if err != nil {
		return nil, n.Errorf("the model %s does not fit this rule: %w", path, err)
	}
	l.path = path
	for _, need := range r.needs {
		var now model.Doubt
		if d := need.fact.doubt; d != nil {
			now = model.Doubt{Faults: d.Faults, Drift: d.Drift}
		}
		if then, ok := l.model.Doubt[need.name]; ok && then != now {
			p.warn(n.Errorf("the fidelity of %s was measured under another doubt about %s (faults: %d, drift: %v); the policy's doubt is what is certified, so train it again to learn its fidelity",
				path, need.name, then.Faults, then.Drift))
		}
	}
	return l, nil
}

// ofCall matches what a model may read of a call. None of it is in doubt.
var ofCall = regexp.MustCompile(`^(tool|server|(args|mandate)(\.[A-Za-z_]\w*)+)$`)

// bind finds each of a model's fields among what a rule can read.
func (p *parser) bind(r *rule, m *model.Model) (*learned, error) {
	declared := r.fields()
	l := &learned{model: m}
	for _, f := range m.Fields {
		in := input{field: f, values: each(f.Values, labelOf)}
		var err error
		if own := declared[f.Name]; own != nil {
			err = in.match(own)
		} else if !ofCall.MatchString(f.Name) {
			err = fmt.Errorf("it reads %.80q, which is no argument and no field of a fact that the rule needs; %s",
				f.Name, yamlfile.Suggest(f.Name, append(slices.Sorted(maps.Keys(declared)), "args.NAME")))
		}
		if err != nil {
			return nil, err
		}
		if in.read, err = p.ruleEnv(r).Compile(f.Name); err != nil {
			return nil, fmt.Errorf("it reads %.80q: %w", f.Name, err)
		}
		l.inputs = append(l.inputs, in)
	}
	return l, nil
}

// fields returns those of the facts that the rule needs, by names such as risk.score.
func (r *rule) fields() map[string]*field {
	fields := map[string]*field{}
	for _, n := range r.needs {
		for _, f := range n.fact.fields {
			fields[n.name+"."+f.Name] = f
		}
	}
	return fields
}

func labelOf(v any) expr.Value {
	if whole, ok := v.(int64); ok {
		return expr.ParseNumber(fmt.Sprint(whole))
	}
	return expr.FromJSON(v)
}

// match checks that the model and the policy mean the same by a field.
func (in *input) match(f *field) error {
	switch isLabel := len(in.values) > 0; {
	case isLabel && f.Values == nil:
		return fmt.Errorf("it takes %s for a label, and the policy declares a %s; train it again", in.field.Name, f.kind)
	case !isLabel && !f.numeric():
		return fmt.Errorf("it takes %s for a number, and the policy declares a %s; train it again", in.field.Name, f.kind)
	}
	in.places = each(f.Values, in.place)
	if slices.Contains(in.places, -1) || len(in.values) != len(f.Values) {
		show := func(values []expr.Value) string {
			return strings.Join(each(values, func(v expr.Value) string { text, _ := expr.Marshal(v); return string(text) }), ", ")
		}
		return fmt.Errorf("it knows %s as one of %.300s, and the policy declares %.300s; train it again", in.field.Name, show(in.values), show(f.Values))
	}
	return nil
}

func (in *input) place(v expr.Value) int {
	return slices.IndexFunc(in.values, func(value expr.Value) bool { return expr.Equal(value, v) })
}

// encode returns a value as the model's records hold it.
func (in *input) encode(v expr.Value) (float64, error) {
	if err := expr.Err(v); err != nil {
		return 0, err
	}
	if len(in.values) > 0 {
		if i := in.place(v); i >= 0 {
			return float64(i), nil
		}
		return 0, fmt.Errorf("the model does not know %.80q as a value of %s", expr.Show(v), in.field.Name)
	}
	n, ok := expr.Number(v)
	if !ok {
		return 0, fmt.Errorf("the model needs %s to be a number", in.field.Name)
	}
	x, _ := n.Float()
	if !in.field.Knows(x) {
		return 0, fmt.Errorf("%s is %.80s, and the model knows it only from %.6g to %.6g", in.field.Name, expr.Show(v), in.field.Range[0], in.field.Range[1])
	}
	return x, nil
}

func (l *learned) String() string { return "the model " + l.path }

func (l *learned) Reads(name string) bool {
	return slices.ContainsFunc(l.inputs, func(in input) bool { return in.read.Reads(name) })
}

// multiplicationsPerStep makes a step of a model take about as long as one of CEL.
const multiplicationsPerStep = 512

func pay(s *expr.Scope, multiplications int) bool {
	return s.Pay(1 + multiplications/multiplicationsPerStep)
}

func (l *learned) Holds(s *expr.Scope) (_ bool, err error) {
	t := s.Owner.(*trial)
	if t.writtenOnly {
		return false, nil
	}
	record := make([]float64, len(l.inputs))
	for i := range l.inputs {
		if record[i], err = l.inputs[i].encode(l.inputs[i].read.Eval(s)); err != nil {
			return false, err
		}
	}
	if !pay(s, l.model.Cost()) {
		return false, expr.ErrWork
	}
	var score [1]float32
	l.model.Score(score[:], record)
	if t.askedModel = true; math.IsNaN(float64(score[0])) {
		return false, errors.New("a number is too large for the model")
	}
	return score[0] > 0, nil
}

func (r *rule) learned() bool {
	_, isModel := r.test.(*learned)
	_, isSmoothed := r.test.(*smoothed)
	return isModel || isSmoothed
}
