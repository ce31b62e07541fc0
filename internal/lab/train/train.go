// Package train fits a model for the Lipschitz gate, to a rule or to labelled records.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/binomial"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/lab"
)

// How long a run is. Each step learns from one batch.
const (
	DefaultSteps = 6000
	MaxSteps     = 100_000
)

// Options says how to train. The zero value imitates the rule.
type Options struct {
	// Labelled says that each record's first extra value is its label. Bad turns
	// those that are true, yes or 1 into the bad ones.
	Labelled, Bad bool
	Fields        []string // none means those that the rule reads, or with labels all its facts'
	FalseAllows   float64  // the share of bad examples that may be among those which score above zero
	HoldOut       float64  // the share of the records that only measure the model; 0 means a quarter
	Seed          uint64
	Steps         int // 0 means DefaultSteps
	Progress      func(stage string, done, total int)
}

type trainer struct {
	Options
	lesson  *policy.Lesson
	random  *rand.Rand
	stopped func() error

	columns  []*column
	drifting int // how many of them, at the start
	fields   []model.Field
}

func (t *trainer) report(stage string, done, total int) error {
	if t.Progress != nil {
		t.Progress(stage, done, total)
	}
	return t.stopped()
}

// Train fits a model to part of the records, and measures its gate on the rest.
func Train(ctx context.Context, lesson *policy.Lesson, source lab.Records, o Options) (*model.File, error) {
	if !o.Labelled && !lesson.Teaches() {
		return nil, errors.New("only a written allow rule can label records; name one, or a column of labels with --good or --bad")
	}
	o.Steps, o.HoldOut = cmp.Or(o.Steps, DefaultSteps), cmp.Or(o.HoldOut, 0.25)
	t := &trainer{Options: o, lesson: lesson, random: rand.New(rand.NewPCG(o.Seed, 0)), stopped: ctx.Err}
	records, err := t.read(source)
	if err != nil {
		return nil, err
	}
	t.random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	held := min(max(1, int(o.HoldOut*float64(len(records)))), len(records)-minRecords/2)
	f, err := t.fit(records[held:])
	if err != nil {
		return nil, err
	}
	return f, t.measure(f, records[:held])
}

func (t *trainer) fit(records []*record) (f *model.File, err error) {
	if err := t.choose(records); err != nil {
		return nil, err
	}
	e := new(examples)
	for _, r := range records {
		r.point = make([]float64, len(t.columns))
		for i, c := range t.columns {
			if r.point[i], err = c.get(r); err != nil {
				return nil, err
			}
		}
		e.add(r.point, r.good)
	}
	t.standardize(records)
	inputs := 0
	for i := range t.fields {
		inputs += t.fields[i].Width()
	}
	if inputs > model.MaxInputs {
		return nil, fmt.Errorf("the fields take %d inputs, past the limit of %d; choose fewer with --fields", inputs, model.MaxInputs)
	}
	fit := t.generalize
	if !t.Labelled {
		if e, err = t.ask(records); err != nil {
			return nil, err
		}
		fit = t.imitate
	}
	if !slices.Contains(e.good, !e.good[0]) {
		return nil, fmt.Errorf("every example is %s, so there is nothing to learn; give records of both kinds", map[bool]string{true: "good", false: "bad"}[e.good[0]])
	}
	f = &model.File{Version: model.Version, Fields: t.fields}
	if f.Layers, err = fit(newNetwork(t.random, inputs, t.drifting), e); err != nil {
		return nil, err
	}
	return f, calibrate(f, e, t.FalseAllows)
}

// measure decides on the records by the model, as a gateway would, and notes in
// the file how that went.
func (t *trainer) measure(f *model.File, records []*record) error {
	m, err := f.Load()
	if err != nil {
		return err
	}
	learned, err := t.lesson.With(m)
	if err != nil {
		return err
	}
	fidelity := &model.Fidelity{Against: "labels", Records: len(records)}
	for i, r := range records {
		good := r.good
		if !t.Labelled {
			good, fidelity.Against = r.allowedBy(t.lesson.Policy), "rule"
		}
		if good {
			fidelity.Good++
		}
		if r.allowedBy(learned) {
			if fidelity.Allowed++; !good {
				fidelity.FalseAllows++
			}
		}
		if err := t.report("measuring", i+1, len(records)); err != nil {
			return err
		}
	}
	fidelity.UpperBound = binomial.Upper(fidelity.FalseAllows, fidelity.Allowed, 0.05)
	fidelity.GoodAllowed = float64(fidelity.Allowed-fidelity.FalseAllows) / float64(max(1, fidelity.Good))
	f.Fidelity, f.Doubt = fidelity, map[string]model.Doubt{}
	for _, in := range t.lesson.Inputs(records[0].call.Tool) {
		if doubt := t.doubt(in, records[0]); !slices.ContainsFunc(records, func(r *record) bool { return t.doubt(in, r) != doubt }) {
			f.Doubt[in.Name] = doubt
		}
	}
	return nil
}

func (r *record) allowedBy(p *policy.Policy) bool {
	facts, err := p.Given(r.call.Tool, r.facts, r.doubt)
	return err == nil && p.Decide(&r.call, facts).Verdict == action.Allow
}

// doubt returns that about a fact of a record, which may have a what-if.
func (t *trainer) doubt(in policy.Input, r *record) model.Doubt {
	d := model.Doubt{Faults: in.Fact.Faults, Drift: in.Fact.Drift}
	for _, name := range []string{in.Fact.Name, in.Name} {
		if w := r.doubt[name]; w.Faults != nil {
			d.Faults = *w.Faults
		}
		if w := r.doubt[name]; w.Drift != nil {
			d.Drift = *w.Drift
		}
	}
	return d
}
