package hook

import "time"

// Host is a coding agent that runs tools of its own, and hooks around them.
type Host struct {
	ID, Name string
	Before   string        // the event before a call
	After    []string      // the events after one
	Unit     time.Duration // of a time-out in its settings

	tools     map[string]translation
	mcpPrefix string
}

// The hosts.
var (
	ClaudeCode = &Host{
		ID: "claude-code", Name: "Claude Code", Before: "PreToolUse", After: []string{"PostToolUse", failureEvent}, Unit: time.Second, mcpPrefix: "mcp__",
		tools: map[string]translation{
			"Bash":         {"shell", (*reading).claudeShell},
			"Monitor":      {"shell", (*reading).claudeShell},
			"PowerShell":   {"powershell", (*reading).powerShell},
			"Read":         {"read", file("file_path")},
			"Glob":         {"list", folder("path", "pattern")},
			"Grep":         {"search", folder("path", "glob")},
			"Write":        {"write", file("file_path")},
			"Edit":         {"edit", file("file_path")},
			"MultiEdit":    {"edit", file("file_path")},
			"NotebookEdit": {"edit", file("notebook_path")},
			"WebFetch":     {"fetch", (*reading).fetch},
		},
	}
	Codex = &Host{
		ID: "codex", Name: "Codex", Before: "PreToolUse", After: []string{"PostToolUse"}, Unit: time.Second, mcpPrefix: "mcp__",
		tools: map[string]translation{
			"Bash":        {"shell", (*reading).codexShell},
			"apply_patch": {"edit", (*reading).patch},
			"view_image":  {"read", file("path")},
		},
	}
	Gemini = &Host{
		ID: "gemini", Name: "Gemini CLI", Before: "BeforeTool", After: []string{"AfterTool"}, Unit: time.Millisecond, mcpPrefix: "mcp_",
		tools: map[string]translation{
			"run_shell_command":   {"shell", (*reading).geminiShell},
			"read_file":           {"read", file("file_path")},
			"list_directory":      {"list", folder("dir_path", "")},
			"glob":                {"list", folder("dir_path", "pattern")},
			"grep_search":         {"search", folder("dir_path", "include_pattern")},
			"search_file_content": {"search", folder("dir_path", "include_pattern")},
			"read_many_files":     {"search", (*reading).manyFiles},
			"write_file":          {"write", file("file_path")},
			"replace":             {"edit", (*reading).geminiEdit},
			"web_fetch":           {"fetch", (*reading).fetch},
		},
	}

	Hosts = []*Host{ClaudeCode, Codex, Gemini}
)

const failureEvent = "PostToolUseFailure"

// Find returns nil if no host has that ID.
func Find(id string) *Host {
	for _, h := range Hosts {
		if h.ID == id {
			return h
		}
	}
	return nil
}

// IDs names the hosts.
func IDs() (ids []string) {
	for _, h := range Hosts {
		ids = append(ids, h.ID)
	}
	return ids
}

// Refusal is the output by which the host stops a call, or after one, tells the
// agent. It has no counterpart: an "allow" would skip the host's own prompt.
func (e *Event) Refusal(reason string) map[string]any {
	switch {
	case e.host == Gemini:
		return map[string]any{"decision": "deny", "reason": reason}
	case !e.IsBefore():
		return map[string]any{"decision": "block", "reason": reason}
	}
	return map[string]any{"hookSpecificOutput": map[string]string{
		"hookEventName": e.Name, "permissionDecision": "deny", "permissionDecisionReason": reason,
	}}
}
