package mcpwire

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// List is one of the lists that a server may have.
type List struct {
	Method     string
	Key        string // of the array in the result
	Name       string // the key that tells its items apart
	Capability string
	Use        string // the request that uses an item
	Changed    string // the notice of a change
}

// The lists.
var (
	Tools     = List{ListTools, "tools", "name", "tools", CallTool, ToolsChanged}
	Prompts   = List{"prompts/list", "prompts", "name", "prompts", GetPrompt, PromptsChanged}
	Resources = List{"resources/list", "resources", "uri", "resources", ReadResource, ResourcesChanged}
	Templates = List{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources", ReadResource, ResourcesChanged}
)

// Questions are the requests that a server may put to a client, with the
// capability by which a client agrees to each.
var Questions = map[string]string{Sample: "sampling", Elicit: "elicitation", ListRoots: "roots"}

// Answerable returns those of a client's capabilities that agree to a question
// which keep picks, or nil.
func Answerable(capabilities jsontext.Value, keep func(method string) bool) (kept jsontext.Value) {
	for _, method := range []string{Elicit, ListRoots, Sample} {
		if declared := Get(capabilities, Questions[method]); declared.Kind() == '{' && keep(method) {
			kept = With(kept, Questions[method], declared)
		}
	}
	return kept
}

// CanAnswer reports whether a client has declared all that a question needs.
func CanAnswer(capabilities jsontext.Value, question Message) bool {
	name, known := Questions[question.Method]
	declared := Get(capabilities, name)
	switch mode := GetText(question.Params, "mode"); {
	case !known || declared.Kind() != '{':
		return false
	case question.Method == Sample && Get(question.Params, "tools") != nil:
		return Get(declared, "tools") != nil
	case question.Method != Elicit:
		return true
	case mode == "url":
		return Get(declared, "url") != nil
	}
	return Get(declared, "form") != nil || Get(declared, "url") == nil
}

// Arguments returns the params of a request without those that are about how it
// travels. They are what rules judge, and all that is sent on.
func Arguments(params jsontext.Value) jsontext.Value {
	return Without(params, func(name []byte) bool {
		return slices.Contains([]string{"_meta", "task", "inputResponses", "requestState"}, string(name))
	})
}

// Concerns reports whether an update is of a resource, or of one within it.
func Concerns(update jsontext.Value, uri string) bool {
	updated := GetText(update, "uri")
	return updated == uri || strings.HasPrefix(updated, strings.TrimSuffix(uri, "/")+"/")
}

var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// ErrLevel refuses a level that no log has.
var ErrLevel = Errorf(CodeInvalidParams, "a log's level must be one of %s", strings.Join(levels, ", "))

// Severity ranks the levels of a log from 1 up. It is zero for any other text.
func Severity(level string) int { return slices.Index(levels, level) + 1 }

// GetText returns the string at a path of names, or "".
func GetText(value jsontext.Value, path ...string) string {
	text, _ := Text(Get(value, path...))
	return text
}

// Array returns the values as one JSON array.
func Array(values []jsontext.Value) jsontext.Value {
	array := []byte{'['}
	for _, value := range values {
		array = append(separate(array), value...)
	}
	return append(array, ']')
}
