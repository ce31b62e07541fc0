package hook

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
)

// The limits, in bytes. The last two are within that of a request to a gateway.
const (
	maxEvent  = 64 << 20
	maxInput  = 3 << 20
	maxResult = 3 << 20
)

// Event is what a host writes to a hook. Hosts add members often, so others are ignored.
type Event struct {
	Name     string         `json:"hook_event_name"`
	Session  string         `json:"session_id"`
	Cwd      string         `json:"cwd"`
	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	Call     string         `json:"tool_use_id"` // Gemini CLI has none
	Response jsontext.Value `json:"tool_response"`

	// Whose an MCP tool is: by Claude Code's word, and by Gemini CLI's.
	Listed struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	} `json:"mcp_server"`
	Started *Server `json:"mcp_context"`

	host *Host
}

// Server is how a host reaches an MCP server.
type Server struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	URL     string   `json:"url"`
}

// Read reads one event.
func (h *Host) Read(in io.Reader) (*Event, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxEvent+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the hook's input: %w", err)
	}
	if len(data) > maxEvent {
		return nil, fmt.Errorf("the hook's input is past the limit of %d MiB", maxEvent>>20)
	}
	e := &Event{host: h}
	// PowerShell puts a byte order mark before what it pipes, and a host that
	// shortens a result may cut a character in two.
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), e, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("the hook's input is not an event of %s: %.300s", h.Name, err.Error())
	}
	switch {
	case !e.IsBefore() && !slices.Contains(h.After, e.Name):
		return nil, fmt.Errorf("the hook for %s takes the events %s and %s, not %.80q", h.Name, h.Before, strings.Join(h.After, " and "), e.Name)
	case e.Tool == "" || len(e.Input) == 0:
		return nil, errors.New("the hook's input lacks tool_name or tool_input")
	case !filepath.IsAbs(e.Cwd):
		return nil, errors.New("the hook's input lacks an absolute cwd")
	}
	return e, nil
}

// IsBefore reports whether the call has yet to run.
func (e *Event) IsBefore() bool { return e.Name == e.host.Before }

// IsMCP reports whether the tool is an MCP server's.
func (e *Event) IsMCP() bool {
	return strings.HasPrefix(e.Tool, e.host.mcpPrefix) || e.Listed.Name != "" || e.Started != nil
}

// ref is the same before a call and after it.
func (e *Event) ref() string {
	call := jsontext.Value(e.Call)
	if e.Call == "" {
		call = e.Input.Clone()
		_ = call.Canonicalize() // or else it stays as it was sent, both times
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", e.host.ID, e.Session, e.Tool, []byte(call))))
}

// outcome is applied for a call that failed as well, as a command that ends badly
// may have done much before. Only a result that no host marks as failed feeds facts.
func (e *Event) outcome() client.Outcome {
	o := client.Outcome{Ref: e.ref(), Outcome: client.StateApplied}
	if e.stillRuns() {
		o.Outcome = client.StateUncertain
		return o
	}
	var response struct {
		Stdout      jsontext.Value `json:"stdout"`
		Interrupted bool           `json:"interrupted"`
		File        struct {
			Content jsontext.Value `json:"content"`
		} `json:"file"`
		Content jsontext.Value `json:"llmContent"`
		Error   any            `json:"error"`
		IsError bool           `json:"isError"`
	}
	_ = json.Unmarshal(e.Response, &response, jsontext.AllowInvalidUTF8(true)) // any other shape is passed on whole
	if e.Name == failureEvent || response.Error != nil || response.IsError || response.Interrupted {
		return o
	}
	result := e.Response
	for _, text := range []jsontext.Value{response.Stdout, response.File.Content, response.Content} {
		if text.Kind() == '"' {
			result = text
		}
	}
	if result.Format(jsontext.AllowInvalidUTF8(true)) == nil && len(result) <= maxResult {
		o.Result = []byte(result)
	}
	return o
}

// stillRuns reports whether the host has left a command in the background, whose end no hook hears of.
func (e *Event) stillRuns() bool {
	bare := e.host.tools[e.Tool].bare
	if e.Name == failureEvent || bare != "shell" && bare != "powershell" {
		return false
	}
	var call struct {
		Task    string `json:"backgroundTaskId"` // Claude Code's, also if it moved the command there itself
		Asked   bool   `json:"is_background"`    // of Gemini CLI
		Content string `json:"llmContent"`
	}
	for _, part := range []jsontext.Value{e.Input, e.Response} {
		_ = json.Unmarshal(part, &call, jsontext.AllowInvalidUTF8(true)) // another shape has none of these
	}
	return e.Tool == "Monitor" || call.Task != "" || call.Asked || strings.HasPrefix(call.Content, "Command moved to background")
}
