package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// OutsideOutcome is an asker's word on what became of an [OutsideCall].
type OutsideOutcome struct {
	store.Asker
	Action  action.ID
	Ref     string // in place of Action
	Outcome action.Outcome
	Result  jsontext.Value // a string is the tool's text, and any other value its structured result
	// Supplies is set if the asker may supply facts, which only then are read from Result.
	Supplies bool
}

// Report settles an action that was allowed, in any process, and returns its ID.
func (b *Broker) Report(ctx context.Context, o OutsideOutcome) (action.ID, error) {
	if err := o.check(); err != nil {
		return "", fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	a, args, err := b.config.Store.Owed(ctx, o.Asker, o.Action, o.Ref)
	if err != nil {
		return "", err
	}
	answer := action.Answer{Outcome: o.Outcome, Result: o.asResult()}
	var observed []fact.Observation
	if values, erased := strictjson.ParseObject(args); erased == nil && o.Supplies && o.Outcome != action.NotSent {
		chain, err := b.config.Store.Chain(ctx, a.Mandate)
		if err != nil {
			return "", err
		}
		call := policy.Call{Tool: a.Tool, Args: values, Mandate: &chain[0].Mandate, Now: b.config.Now().UTC()}
		observed = b.secrets.hideFacts(b.Policy().ObserveSupplied(&call, answer.Result))
	}
	if err := b.config.Store.ReportOutcome(o.Asker, a.ID, b.secrets.hide(answer), observed); err != nil {
		return "", err
	}
	b.config.After(Settle)
	return a.ID, nil
}

func (o OutsideOutcome) check() error {
	switch {
	case (o.Action == "") == (o.Ref == ""):
		return errors.New("name the action by one of its ID and your own reference")
	case !slices.Contains([]action.Outcome{action.Applied, action.Rejected, action.NotSent, action.Uncertain}, o.Outcome):
		return fmt.Errorf("%.50q is not an outcome: give applied, rejected, not_sent or uncertain", o.Outcome)
	case len(o.Result) > 0 && !o.Result.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return errors.New("the result is not valid JSON")
	}
	return nil
}

// asResult gives the result the shape that MCP has, which is what facts read.
func (o OutsideOutcome) asResult() jsontext.Value {
	switch failed := o.Outcome != action.Applied; {
	case len(o.Result) == 0 || o.Result.Kind() == 'n':
		return nil
	case o.Result.Kind() == '"':
		return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":%t}`, []byte(o.Result), failed)
	default:
		return fmt.Appendf(nil, `{"content":[],"structuredContent":%s,"isError":%t}`, []byte(o.Result), failed)
	}
}
