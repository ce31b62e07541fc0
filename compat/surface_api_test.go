package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	door "github.com/proviso-gate/proviso/internal/door/api"
)

func apiSurface(t *testing.T) []string {
	answer := httptest.NewRecorder()
	door.NewHandler(door.Config{}).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, door.LocalURL+"/v1/openapi.json", nil))
	return listAPI(answer.Body.String())
}

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any
	Format               string
	Enum                 []any
	Default              any
	Items                *schema
	AdditionalProperties json.RawMessage
	Properties           map[string]schema
	Required             []string
	ReadOnly             bool

	Minimum, Maximum, MinLength, MaxLength, MinItems, MaxItems, Pattern any
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema schema }
}

type document struct {
	Components struct{ Schemas map[string]schema }
	Paths      map[string]map[string]struct {
		OperationID string
		Security    []map[string][]string
		Parameters  []struct {
			Name, In string
			Required bool
			Schema   schema
		}
		RequestBody body
		Responses   map[string]body
	}

	lines []string
	seen  map[string]bool
}

// The ways in which a value travels. What is a promise in one is a demand in the other.
const (
	sent     = true
	received = false
)

func listAPI(text string) []string {
	d := document{seen: map[string]bool{}}
	check(json.Unmarshal([]byte(text), &d))
	for pattern, methods := range d.Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + pattern
			d.add(route, route+" is named "+op.OperationID)
			for _, way := range op.Security {
				for scheme, roles := range way {
					d.add(strings.TrimSpace(fmt.Sprintf("%s is open to %s %s", route, scheme, strings.Join(roles, " "))))
				}
			}
			for _, p := range op.Parameters {
				d.input(route, p.In+" "+p.Name, p.Required)
				d.value(route+" "+p.In+" "+p.Name, p.Schema, sent)
			}
			for media, content := range op.RequestBody.Content {
				d.input(route, "a body", op.RequestBody.Required)
				d.value(route+" takes "+media, content.Schema, sent)
			}
			for status, response := range op.Responses {
				d.add(route + " answers " + status)
				for media, content := range response.Content {
					d.value(route+" answers "+status+" "+media, content.Schema, received)
				}
			}
		}
	}
	return d.lines
}

func (d *document) add(lines ...string) { d.lines = append(d.lines, lines...) }

func (d *document) input(subject, name string, required bool) {
	if required {
		d.add(subject + requires + name)
	} else {
		d.add(subject + " does without " + name)
	}
}

func (d *document) value(subject string, s schema, way bool) {
	if s.Ref != "" {
		name := path.Base(s.Ref)
		d.add(subject + " is " + name)
		if visit := fmt.Sprint(name, way); !d.seen[visit] {
			d.seen[visit] = true
			d.value(name, d.Components.Schemas[name], way)
		}
		return
	}
	if s.Type == nil {
		s.Type = "anything"
	}
	d.add(strings.TrimSpace(fmt.Sprintf("%s is %v %s", subject, s.Type, s.Format)))
	for _, word := range s.Enum {
		d.add(fmt.Sprintf("%s may be %v", subject, word))
	}
	if s.Default != nil {
		d.add(fmt.Sprintf("%s is by default %v", subject, s.Default))
	}
	if way == sent {
		d.demands(subject+" as sent", s)
	}
	if s.Items != nil {
		d.value(subject+"[]", *s.Items, way)
	}
	if members := new(schema); json.Unmarshal(s.AdditionalProperties, members) == nil {
		d.value(subject+".*", *members, way)
	}
	for name, property := range s.Properties {
		switch required := slices.Contains(s.Required, name); {
		case way == sent && property.ReadOnly:
			continue
		case way == sent:
			d.input(subject+" as sent", name, required)
		case required:
			d.add(subject + " always has " + name)
		}
		d.value(subject+"."+name, property, way)
	}
}

func (d *document) demands(subject string, s schema) {
	if d.add(subject); s.Enum != nil {
		d.add(subject + requires + "one of its words")
	}
	for name, limit := range map[string]any{
		"minimum": s.Minimum, "maximum": s.Maximum, "minLength": s.MinLength, "maxLength": s.MaxLength,
		"minItems": s.MinItems, "maxItems": s.MaxItems, "pattern": s.Pattern,
	} {
		if limit != nil {
			d.add(fmt.Sprintf("%s%s%s %v", subject, requires, name, limit))
		}
	}
}

func TestBreaksOfTheAPIAreNoticed(t *testing.T) {
	const source = `{"paths": {"/m": {"post": {"operationId": "grant", "security": [{"operator": ["reviewer"]}],
		"parameters": [{"name": "wait", "in": "query", "schema": {"type": "integer", "maximum": 300}}],
		"requestBody": {"content": {"json": {"schema": {"$ref": "#/Terms"}}}},
		"responses": {"200": {"content": {"json": {"schema": {"$ref": "#/Mandate"}}}}}}}},
		"components": {"schemas": {
			"Terms": {"required": ["name"], "properties": {"name": {"type": "string"}, "tools": {"items": {"type": "string"}}}},
			"Mandate": {"required": ["status"], "properties": {"status": {"enum": ["active", "revoked"]}}}}}}`
	tryChanges(t, source, listAPI,
		change{`"tools":`, `"labels": {}, "tools":`, ""},
		change{`["name"]`, `[]`, ""},
		change{`["status"], "properties": {`, `["status", "id"], "properties": {"id": {}, `, ""},
		change{`"revoked"`, `"revoked", "frozen"`, ""},
		change{`"/m"`, `"/n"`, "gone: POST /m"},
		change{`"reviewer"`, `"admin"`, "gone: POST /m is open to operator reviewer"},
		change{`"wait"`, `"hold"`, "gone: POST /m query wait is integer"},
		change{`"parameters": [`, `"parameters": [{"name": "key", "in": "header", "required": true}, `, "newly asked: POST /m requires header key"},
		change{`300`, `30`, "newly asked: POST /m query wait as sent requires maximum 30"},
		change{`"requestBody": {`, `"requestBody": {"required": true, `, "newly asked: POST /m requires a body"},
		change{`["name"], "properties": {`, `["name", "owner"], "properties": {"owner": {}, `, "newly asked: Terms as sent requires owner"},
		change{`["name"]`, `["name", "tools"]`, "gone: Terms as sent does without tools"},
		change{`"name": {"type"`, `"name": {"enum": ["a"], "type"`, "newly asked: Terms.name as sent requires one of its words"},
		change{`"items": {"type": "string"}`, `"items": {"type": "number"}`, "gone: Terms.tools[] is string"},
		change{`["status"]`, `[]`, "gone: Mandate always has status"},
		change{`, "revoked"`, ``, "gone: Mandate.status may be revoked"},
	)
}
