package guest

import "encoding/json"

// Chat asks a model for its next message. Its value is an [Answer].
type Chat struct {
	Tool      string    `json:"-"` // server/chat
	System    string    `json:"system,omitempty"`
	Messages  []Message `json:"messages"`
	Tools     []Tool    `json:"tools,omitempty"`
	MaxTokens int       `json:"max_tokens"`
	Optional  bool      `json:"-"`
}

func (d Chat) describe() (constructor, any) { return llmCall, toolParams{d.Tool, d, d.Optional} }

// Message is one turn of a conversation.
type Message struct {
	Role       string     `json:"role"` // user, assistant or tool
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`   // of an assistant
	ToolCallID string     `json:"tool_call_id,omitempty"` // of a tool: the call that it answers
	IsError    bool       `json:"is_error,omitempty"`     // of a tool
}

// Tool describes something that a model may ask for. What comes of its asking
// is up to the executor.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema"` // the JSON Schema of its arguments
}

// ToolCall is a model's request to use a [Tool].
type ToolCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// Answer is the value of a [Chat].
type Answer struct {
	Text      string     `json:"text"`
	ToolCalls []ToolCall `json:"tool_calls"`
	Stop      string     `json:"stop"` // end, tool_calls, max_tokens or other
	Usage     Usage      `json:"usage"`
}

// Usage is what a model's server says that an [Answer] took.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}
