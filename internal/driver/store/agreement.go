package store

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// agreement checks the tables beside the ledger against its entries. Commits
// read mandates from a table, so a cut that is undone there must show.
type agreement struct {
	*session
	erasedActions map[action.ID]bool
	erasedBefore  time.Time
}

// check takes a row that has passed its audit.
func (a *agreement) check(row ledger.Row) error {
	e, err := ledger.Decode(row.Entry)
	problem := ""
	switch {
	case err != nil:
		return err
	case len(row.Payloads) < len(e.Digests) && !a.erased(e):
		problem = "has lost a payload, and no entry records its erasure"
	case e.Kind == ledger.Cut:
		var cut *int64
		if a.row(`SELECT cut FROM mandates WHERE id = $1`, args{string(e.Mandate)}, &cut); cut == nil || *cut != e.Index {
			problem = fmt.Sprintf("revokes %s, but the state no longer has that cut: revoke it again", e.Mandate)
		}
	case e.Kind == ledger.Grant && !a.granted(e):
		problem = fmt.Sprintf("grants %s on other terms than the state has: revoke it", e.Mandate)
	}
	if problem == "" {
		return nil
	}
	return &ledger.FlawError{Index: e.Index, Problem: fmt.Sprintf("entry %d %s", e.Index, problem)}
}

func (a *agreement) granted(e ledger.Entry) bool {
	var encoded []byte
	var stored mandate.Mandate
	if !a.row(`SELECT mandate FROM mandates WHERE id = $1`, args{string(e.Mandate)}, &encoded) || json.Unmarshal(encoded, &stored) != nil {
		return false
	}
	got, _ := json.Marshal(&stored.Terms, json.Deterministic(true))
	want, err := json.Marshal(e.Terms, json.Deterministic(true))
	return err == nil && bytes.Equal(got, want)
}

func (a *agreement) erased(e ledger.Entry) bool {
	covered := func() bool { return e.Action != "" && (a.erasedActions[e.Action] || e.Time.Before(a.erasedBefore)) }
	if covered() {
		return true
	}
	// Erasures follow what they erase, so the audit has yet to reach these.
	var encoded []byte
	a.erasedActions = map[action.ID]bool{}
	a.each(`SELECT entry FROM ledger WHERE entry LIKE '%"kind":"erasure"%'`, nil, []any{&encoded}, func() {
		if erasure, err := ledger.Decode(encoded); err == nil && erasure.Kind == ledger.Erasure {
			if a.erasedActions[erasure.Action] = true; erasure.Due.After(a.erasedBefore) {
				a.erasedBefore = erasure.Due
			}
		}
	})
	return covered()
}
