package store

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Continue commits a further round of an attempt, in which its server is given
// the input that it asked for. It is the same action, so nothing is decided,
// approved or charged again. But it is an intent, and none follows a cut.
//
// It returns a permit for the same arguments, or the code that bars it.
func (s *Store) Continue(first *Permit, input jsontext.Value) (next *Permit, code action.Code, err error) {
	sealed := seal(ledger.Input, input)
	err = s.write(func(t *tx) error {
		r, err := t.load(first.Action)
		if err = cmp.Or(err, t.mayStart()); err != nil {
			return err
		}
		e := ledger.Entry{Kind: ledger.Intent, Mandate: r.mandate, Action: r.id, Tool: r.tool, Intent: first.Intent}
		if code = t.barred(t.chain(r.mandate), r.tool); code == "" && (first.Claims != nil || r.is(lost)) && !r.state.InDoubt() {
			code = action.OutcomeUncertain // a look-up or a person has had the last word
		}
		if code != "" {
			e.Kind, e.Code, e.Verdict = ledger.Refusal, code, new(action.Deny)
			t.append(e)
			return nil
		}
		e.Process = t.process
		claims := t.intentClaims(r, &e, first.Claims != nil)
		t.append(e, sealed)
		next = &Permit{Action: r.id, Intent: first.Intent, Key: first.Key, Meta: first.Meta, Claims: claims, args: first.args, issued: t.began}
		return nil
	})
	if err != nil {
		return nil, action.StateUnavailable, err
	}
	return next, code, nil
}
