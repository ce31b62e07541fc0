package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// Result is what became of a directive.
type Result struct {
	OK      bool           `json:"ok"`
	Action  action.ID      `json:"action,omitzero"`
	Value   jsontext.Value `json:"value,omitzero"`
	Code    action.Code    `json:"code,omitzero"`
	Message string         `json:"message,omitzero"`
}

// The codes that only an executor meets.
const (
	ToolError action.Code = "tool_error" // the server said no
	Skipped   action.Code = "skipped"    // an earlier directive of the step failed
	Expired   action.Code = "expired"    // its time ran out before it was reviewed or sent
)

// Success is the result of a tool's result, which is nil if only the outcome is known.
func Success(id action.ID, result jsontext.Value) Result {
	r := Result{OK: true, Action: id, Value: mcpwire.Get(result, "structuredContent")}
	if r.Value.Kind() == 'n' || !r.Value.IsValid() {
		text, found := textOf(result)
		switch r.Value = jsontext.Value(text); {
		case !found:
			r.Value = jsontext.Value("null")
		case !r.Value.IsValid():
			r.Value = mcpwire.Quote(text)
		}
	}
	return r
}

// Rejection is the result of a server's no.
func Rejection(id action.ID, answer action.Answer) Result {
	text, _ := textOf(answer.Result)
	said := mcpwire.GetText(answer.Error, "message")
	return Result{Action: id, Code: ToolError, Message: cmp.Or(text, said, "The server rejected the call.")}
}

func textOf(result jsontext.Value) (_ string, found bool) {
	var texts []string
	for block := range mcpwire.Elements(mcpwire.Get(result, "content")) {
		kind := mcpwire.GetText(block, "type")
		if text, ok := mcpwire.Text(mcpwire.Get(block, "text")); ok && kind == "text" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n"), texts != nil
}

// Answer gives a value as a tool's result, from which [Success] reads it back.
func Answer(value jsontext.Value) action.Answer {
	result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, mcpwire.Quote(string(value)))
	if value.Kind() == '{' {
		result = mcpwire.With(result, "structuredContent", value)
	}
	return action.Answer{Outcome: action.Applied, Result: result}
}

// Error gives a problem as a tool's result.
func Error(problem string) action.Answer {
	result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true}`, mcpwire.Quote(problem))
	return action.Answer{Outcome: action.Rejected, Result: result}
}

// RunFailed is the answer of a run that came to no good end. Unlike most
// rejections, it does not mean that nothing happened.
func RunFailed(why string) action.Answer {
	return Error("The run failed: " + strings.TrimRight(why, ". \n") + ". What it had done until then stands, so running it again may repeat that.")
}
