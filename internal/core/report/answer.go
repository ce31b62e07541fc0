package report

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// The limits of an answer.
const (
	MaxAnswer   = 1 << 20 // bytes
	maxText     = 500     // bytes in an ID or a note
	maxPosition = 1<<53 - 1
)

// Question is what a source is asked in each scan.
type Question struct {
	Version  int          `json:"version"`
	Incident string       `json:"incident"`
	Scan     string       `json:"scan"`
	Mandate  mandate.ID   `json:"mandate"`
	Mandates []mandate.ID `json:"mandates"` // it and its descendants
	Known    []string     `json:"known"`    // what the source listed before, and must answer for again
}

// Answer is what a source holds that stems from those mandates.
type Answer struct {
	Complete *bool    `json:"complete"`
	Items    []Listed `json:"items"`
	// A source with a barrier gives the position below which nothing new can
	// appear, and how far it has read.
	Barrier *int64 `json:"barrier"`
	Through *int64 `json:"through"`

	raw []byte
}

// Listed is one thing that a source holds.
type Listed struct {
	ID    string `json:"id"`
	State string `json:"state"`
	Note  string `json:"note,omitzero"`
}

const (
	stateActive   = "active"
	stateFinished = "finished"
	stateGone     = "gone"
	stateUnknown  = "unknown"
)

var states = []string{stateActive, "cancelled", stateFinished, stateGone, stateUnknown}

func (l Listed) open() bool { return l.State == stateActive || l.State == stateUnknown }

const wholeNumber = "a whole number from 0 to 2^53-1, written without a point, an exponent or quotes"

// shapes is what each key of an answer takes.
var shapes = map[string]string{
	"complete": "true or false", "items": "a list", "id": "a string", "state": "a string", "note": "a string",
	"barrier": wholeNumber, "through": wholeNumber,
}

func (a Answer) whole() bool { return a.Complete != nil && *a.Complete }

// ParseAnswer reads a source's answer. Its errors quote none of the answer,
// which may be an error page with a secret in it.
func ParseAnswer(raw []byte, from Source) (Answer, error) {
	a := Answer{raw: raw}
	err := json.Unmarshal(bytes.TrimPrefix(raw, []byte("\uFEFF")), &a, json.RejectUnknownMembers(true))
	wrong, misshapen := errors.AsType[*json.SemanticError](err)
	switch barrier := from.Contract.Type == closure.MonotonicBarrier; {
	case len(bytes.TrimSpace(raw)) == 0:
		return Answer{}, errors.New(`its answer is empty; with nothing to list, it is {"complete": true, "items": []}`)
	case misshapen && !errors.Is(err, json.ErrUnknownName) && shapes[wrong.JSONPointer.LastToken()] != "":
		key := wrong.JSONPointer.LastToken()
		return Answer{}, fmt.Errorf("%q in its answer must be %s", key, shapes[key])
	case misshapen:
		return Answer{}, errors.New("its answer has an unknown key or a value of the wrong type; the keys are complete, items (each with id, state, note), barrier and through")
	case err != nil:
		return Answer{}, errors.New("its answer is not one whole JSON object in UTF-8")
	case a.Complete == nil || a.Items == nil:
		return Answer{}, errors.New(`its answer needs both "complete" and "items"`)
	case barrier && (!position(a.Barrier) || !position(a.Through)):
		return Answer{}, errors.New(`it is declared with a barrier, so its answer needs "barrier" and "through", as whole numbers from 0 to 2^53-1`)
	}
	seen := map[string]bool{}
	for i, item := range a.Items {
		switch {
		case item.ID == "" || len(item.ID) > maxText || len(item.Note) > maxText:
			return Answer{}, fmt.Errorf("item %d of its answer needs an id, and at most %d bytes in that and in its note", i+1, maxText)
		case !slices.Contains(states, item.State):
			return Answer{}, fmt.Errorf("item %d of its answer needs one of these states: %s", i+1, strings.Join(states, ", "))
		case seen[item.ID]:
			return Answer{}, fmt.Errorf("item %d of its answer has the id of an earlier one", i+1)
		}
		seen[item.ID] = true
	}
	return a, nil
}

func position(n *int64) bool { return n != nil && *n >= 0 && *n <= maxPosition }
