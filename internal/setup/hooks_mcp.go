package setup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// Governed reports whether an MCP tool is surely one that this deployment serves.
// Any project may call a server "proviso", so it goes by what the host runs under
// that name. In any doubt the call is judged twice, rather than not at all.
func Governed(host *hook.Host, e *hook.Event, o Options) bool {
	if host == hook.Gemini {
		return e.Started != nil && o.leadsHere(*e.Started)
	}
	places := clientfile.Above(host.ID, e.Cwd)
	// Its working folder follows the agent's cd, but its servers stay those of where it began.
	if began := os.Getenv("CLAUDE_PROJECT_DIR"); host == hook.ClaudeCode && began != "" && began != e.Cwd {
		places = append(places, slices.DeleteFunc(clientfile.Above(host.ID, began), func(p clientfile.Place) bool { return slices.Contains(places, p) })...)
	}
	found := false
	for _, place := range places {
		var entries []clientfile.Entry
		file, err := clientfile.ReadAs(place, place.Path)
		if err == nil {
			entries, err = file.Entries()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false
		}
		for _, entry := range entries {
			if !mayServe(host, entry.Name, e) {
				continue
			}
			var s hook.Server // its other keys, such as the host's own approvals, do not matter here
			if text, err := json.Marshal(entry.Value); err != nil || json.Unmarshal(text, &s) != nil || !o.leadsHere(s) {
				return false
			}
			found = found || host != hook.ClaudeCode || scopeOf(place, entry) == e.Listed.Source
		}
	}
	return found
}

// scopeOf is Claude Code's word for where an entry stands. Its servers from a flag, a
// plugin or an account have other words, and are in no file.
func scopeOf(place clientfile.Place, entry clientfile.Entry) string {
	switch {
	case place.Project != "":
		return "project"
	case entry.Project != "":
		return "local"
	}
	return "user"
}

var notInCodexName = regexp.MustCompile(`\W`)

// mayServe takes, for Codex, each server whose name the tool's could begin with.
func mayServe(host *hook.Host, server string, e *hook.Event) bool {
	if host == hook.ClaudeCode {
		return server == e.Listed.Name
	}
	spell := func(name string) string { return notInCodexName.ReplaceAllString(name, "_") }
	return strings.HasPrefix(spell(e.Tool), "mcp__"+strings.TrimRight(spell(server), "_")+"__")
}

// leadsHere reports whether a server is this program, on the same configuration or gateway.
func (o Options) leadsHere(s hook.Server) bool {
	if s.URL != "" {
		return o.Gateway != "" && s.Command == "" && s.URL == o.Gateway+"/mcp"
	}
	program, err := os.Executable()
	if err != nil || !sameFile(s.Command, program) || len(s.Args) != 3 || s.Args[0] != "stdio" {
		return false
	}
	if o.Gateway != "" {
		return s.Args[1] == "--gateway" && s.Args[2] == o.Gateway
	}
	return s.Args[1] == "-c" && sameFile(s.Args[2], o.Config)
}

// sameFile takes for named no path that depends on a host's folder or variables.
func sameFile(named, own string) bool {
	return filepath.IsAbs(named) && !strings.Contains(named, "$") && clientfile.SameFile(named, own)
}
