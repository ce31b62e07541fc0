package table

import (
	"cmp"
	"math/big"

	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/expr"
)

func (e *evaluation) among(n *node) (any, error) {
	item, err := e.value(n.args[0])
	if err != nil {
		return nil, err
	}
	ends, isSpan := n.args[1].value.([2]string)
	within := n.args[1]
	if isSpan {
		within = &node{op: list, args: within.args}
	}
	collection, err := e.value(within)
	if err != nil {
		return nil, err
	}
	holds, err := e.contains(collection, item)
	if items, _ := collection.([]any); isSpan {
		above, low := compare(ends[0], item, items[0])
		below, high := compare(ends[1], item, items[1])
		holds, err = above.And(below), cmp.Or(low, high)
	}
	if n.op == "not in" {
		holds = holds.Not()
	}
	return test(holds, err)
}

func (e *evaluation) contains(collection, item any) (some certify.Truth, err error) {
	items, ok := collection.([]any)
	if some = certify.Known(false); !ok {
		return some, mistyped("a list", collection)
	}
	switch item.(type) {
	case []any, map[string]any:
		return some, mistyped("one that a list can be searched for", item)
	}
	for i := 0; i < len(items) && err == nil; i++ {
		var same certify.Truth
		if same, err = compare("==", item, plain(items[i])); !e.pay(10) {
			err = expr.ErrWork
		}
		some = some.Or(same)
	}
	return some, err
}

func compare(op string, a, b any) (certify.Truth, error) {
	var less, more certify.Truth
	x, exactA := a.(*big.Rat)
	y, exactB := b.(*big.Rat)
	if exactA && exactB {
		less, more = certify.Known(x.Cmp(y) < 0), certify.Known(x.Cmp(y) > 0)
	} else {
		s, okA := term(a)
		t, okB := term(b)
		if !okA || !okB {
			return compareOthers(op, a, b)
		}
		less, more = certify.Less(s, t), certify.Less(t, s)
	}
	switch op {
	case "<":
		return less, nil
	case ">":
		return more, nil
	case "<=":
		return more.Not(), nil
	case ">=":
		return less.Not(), nil
	case "!=":
		return less.Or(more), nil
	}
	return less.Or(more).Not(), nil
}

func compareOthers(op string, a, b any) (certify.Truth, error) {
	_, driftsA := a.(certify.Truth)
	_, driftsB := b.(certify.Truth)
	same := false
	switch a.(type) {
	case nil, bool, string: // in the engine, no list or object equals another
		same = a == b
	}
	switch {
	case op != "==" && op != "!=":
		return certify.Known(false), mistyped("a number", a, b)
	case !driftsA && !driftsB:
		return certify.Known(same == (op == "==")), nil
	}
	equal := certify.Known(false)
	s, errA := asTest(a)
	if t, errB := asTest(b); errA == nil && errB == nil {
		equal = s.And(t).Or(s.Not().And(t.Not()))
	}
	if op == "!=" {
		equal = equal.Not()
	}
	return equal, nil
}
