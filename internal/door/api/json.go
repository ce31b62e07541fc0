package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// strictJSON reads only what every parser reads alike, and leaves raw values as
// they were spelt.
var strictJSON = huma.Format{Marshal: writeJSON, Unmarshal: readJSON}

// verbatim lets through what a server wrote, though our own JSON never would have it.
var verbatim = json.JoinOptions(
	json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func writeJSON(w io.Writer, v any) error {
	data, err := json.Marshal(v, verbatim)
	if err == nil {
		_, _ = w.Write(append(data, '\n')) // a client that has gone is no reason for huma to panic
	}
	return err
}

func readJSON(data []byte, v any) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if _, err := strictjson.ParseObject(data); err != nil {
		return err
	}
	err := json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	switch wrong, ok := errors.AsType[*json.SemanticError](err); {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown key %.80q; /v1/openapi.json has the keys of each route", wrong.JSONPointer.LastToken())
	case wrong.GoType == reflect.TypeFor[string]():
		return fmt.Errorf("the value at %.80q must be a string, in quotes", wrong.JSONPointer)
	default:
		return fmt.Errorf("the value at %.80q has the wrong type or form; /v1/openapi.json has the right one", wrong.JSONPointer)
	}
}

// recast gives a value of the core as the client's type that has the same JSON.
// It copies every field, so it is not for what an agent sees of an action.
func recast[T any](value any) (same T, err error) {
	data, err := json.Marshal(value, verbatim)
	if err == nil {
		err = json.Unmarshal(data, &same, verbatim)
	}
	return same, err
}
