package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// Answer is a CallToolResult, as strictjson gives it. Its methods are what
// expressions read as text and result.
type Answer map[string]any

// Text joins the blocks of text, a line apart.
func (a Answer) Text() (any, error) {
	var texts []string
	content, _ := a["content"].([]any)
	for _, item := range content {
		block, _ := item.(map[string]any)
		if text, ok := block["text"].(string); ok && block["type"] == "text" {
			texts = append(texts, text)
		}
	}
	if texts == nil {
		return nil, errors.New("the result has no text")
	}
	return strings.Join(texts, "\n"), nil
}

// Result is the structured content, or else the text read as JSON.
func (a Answer) Result() (any, error) {
	if structured := a["structuredContent"]; structured != nil {
		return structured, nil
	}
	text, err := a.Text()
	if err != nil {
		return nil, err
	}
	v, err := strictjson.Parse([]byte(text.(string)))
	if err != nil {
		return nil, fmt.Errorf("the result has no structured content, and in its text: %w", err)
	}
	return v, nil
}
