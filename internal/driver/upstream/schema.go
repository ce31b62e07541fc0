package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Check refuses arguments, as strictjson returns them, that the tool's input
// schema does not allow, or that hold a key which differs only in case from a
// declared one. A server that ignores case would act on such a key, while a
// rule would find the argument absent. For an HTTP operation it also refuses
// arguments that have no safe place in the request.
func (t *Tool) Check(args map[string]any) error {
	s := t.schema()
	if err := checkSpelling(args, s.shape.gather(nil)); err != nil {
		return err
	}
	if t.IsOperation() {
		if _, err := t.operation.locate(args); err != nil {
			return err
		}
	}
	if s.validator == nil {
		return nil
	}
	err := s.validator.Validate(args)
	if err == nil && t.IsModel() {
		return checkChat(args)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(strings.Join(appendCauses(nil, invalid), "; "))
	}
	return err
}

// appendCauses collects the first few innermost causes, which name the values.
func appendCauses(causes []string, err *jsonschema.ValidationError) []string {
	const enough = 3
	if len(err.Causes) == 0 {
		return append(causes, clip(strings.TrimPrefix(err.Error(), "at '': "), 200))
	}
	for _, cause := range err.Causes {
		if len(causes) < enough {
			causes = appendCauses(causes, cause)
		}
	}
	return causes
}

// CheckSchema refuses a schema that could not be enforced in full.
func CheckSchema(text jsontext.Value) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	_, skipped, err := compileValidator(document)
	if unfit, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](unfit.Err); ok {
			return errors.New(appendCauses(nil, invalid)[0])
		}
	}
	if err == nil && len(skipped) > 0 {
		return fmt.Errorf("the pattern %.80q is not in the syntax of Go's regexp package", skipped[0])
	}
	return err
}

// schema is what the gateway can enforce of a tool's input schema.
type schema struct {
	shape     *shape
	validator *jsonschema.Schema // nil if the schema does not compile
}

func compileSchema(text jsontext.Value, log *slog.Logger) *schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil { // there is none
		return &schema{}
	}
	validator, skipped, err := compileValidator(document)
	switch {
	case err != nil:
		log.Warn("the tool's input schema is not enforced", "error", clip(err.Error(), maxLogLine))
	case len(skipped) > 0 && negating.Match(text):
		validator = nil
		log.Warn("the tool's input schema is not enforced", "error", "Go cannot compile a pattern", "pattern", clip(skipped[0], maxLogLine))
	case len(skipped) > 0:
		log.Warn("a pattern in the tool's input schema is not enforced: Go cannot compile it", "pattern", clip(skipped[0], maxLogLine))
	}
	return &schema{shape: newShape(document), validator: validator}
}

var (
	anything = regexp.MustCompile("")
	// Under these keywords, a pattern that matches anything could refuse good arguments.
	negating = regexp.MustCompile(`"(not|oneOf|if|patternProperties|maxContains)"\s*:`)

	// formats are only hints since 2019, but the library asserts them in draft-07,
	// more strictly than servers do.
	formats = []string{
		"date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "iri", "iri-reference", "json-pointer",
		"period", "relative-json-pointer", "semver", "time", "uri", "uri-reference", "uri-template", "uuid",
	}
)

// compileValidator also returns the patterns that it lets match anything.
func compileValidator(document any) (validator *jsonschema.Schema, skipped []string, err error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(jsonschema.SchemeURLLoader{}) // no scheme at all: the default would read files
	for _, name := range formats {
		c.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	compiling := true // afterwards the engine sees arguments of the format "regex"
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if !compiling {
			return anything, nil
		}
		if re, err := regexp.Compile(pattern); err == nil {
			return re, nil
		}
		if !slices.Contains(skipped, pattern) {
			skipped = append(skipped, pattern)
		}
		return anything, nil
	})

	const location = "tool:///input"
	if err = c.AddResource(location, document); err == nil {
		validator, err = c.Compile(location)
	}
	compiling = false
	return validator, skipped, err
}
