package hook

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/shell"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// ServerName is the server whose tools a host's are.
const ServerName = "host"

// arguments are the same from every host. They have no ID of a session or a call,
// so that a call which is made again finds its approval.
type arguments struct {
	Command string   `json:"command,omitzero"`
	Dir     string   `json:"dir,omitzero"` // where the command starts, if that is known
	Paths   []string `json:"paths"`
	URLs    []string `json:"urls,omitzero"`

	Host  string         `json:"host"`
	Name  string         `json:"name"`
	Cwd   string         `json:"cwd"`
	Input jsontext.Value `json:"input"`
}

// translation turns one of a host's tools into one of ours.
type translation struct {
	bare string
	read func(*reading)
}

// reading is a translation under way. It keeps its first error.
type reading struct {
	arguments
	bare  string
	input map[string]jsontext.Value
	err   error
}

// call translates an event that comes before a call.
func (e *Event) call() (client.OwnCall, error) {
	if len(e.Input) > maxInput {
		return client.OwnCall{}, fmt.Errorf("the call's input is past the limit of %d MiB", maxInput>>20)
	}
	r := &reading{arguments: arguments{Host: e.host.ID, Name: e.Tool, Cwd: e.Cwd, Input: e.Input}, bare: "other/" + e.Tool}
	if t, known := e.host.tools[e.Tool]; e.IsMCP() {
		r.bare = "mcp/" + strings.TrimPrefix(e.Tool, e.host.mcpPrefix)
	} else if known {
		if r.bare = t.bare; json.Unmarshal(e.Input, &r.input) != nil {
			return client.OwnCall{}, errors.New("the call's input is not an object of valid text")
		}
		t.read(r)
	}
	slices.Sort(r.Paths)
	r.Paths = slices.Compact(r.Paths)
	args, err := json.Marshal(r.arguments)
	return client.OwnCall{Tool: string(tool.Join(ServerName, r.bare)), Args: args, Ref: e.ref()}, cmp.Or(r.err, err)
}

func (r *reading) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

func (r *reading) optional(key string) (text string) {
	if value := r.input[key]; value != nil && json.Unmarshal(value, &text) != nil {
		r.fail("the call's %s is not a string", key)
	}
	return text
}

func (r *reading) required(key string) string {
	text := r.optional(key)
	if text == "" {
		r.fail("the call has no %s", key)
	}
	return text
}

func file(key string) func(*reading) {
	return func(r *reading) { r.name(r.Cwd, r.required(key)) }
}

func folder(key, pattern string) func(*reading) {
	return func(r *reading) {
		for _, dir := range r.name(r.Cwd, cmp.Or(r.optional(key), ".")) {
			r.match(dir, r.optional(pattern))
		}
	}
}

func (r *reading) manyFiles() {
	var patterns []string
	if json.Unmarshal(r.input["include"], &patterns) != nil || len(patterns) == 0 {
		r.fail("the call's include is not a list of patterns")
	}
	for _, pattern := range patterns {
		r.match(r.Cwd, cmp.Or(pattern, "."))
	}
}

func (r *reading) geminiEdit() {
	path := r.required("file_path")
	r.name(r.Cwd, path)
	// Gemini CLI would then look through its workspace for any file that ends so.
	if _, err := os.Stat(filepath.Join(r.Cwd, path)); err != nil && !filepath.IsAbs(path) && r.optional("old_string") != "" {
		r.fail("there is no file %.200q in the working folder; give its whole path", path)
	}
}

// patchHeader takes any case and indent, so as to find at least the files that Codex does.
var patchHeader = regexp.MustCompile(`(?im)^[\s\pZ\x{85}\v]*\*\*\* *(?:(?:Add|Update|Delete) File|Move to):(.*)$`)

func (r *reading) patch() {
	if r.patched(r.Cwd, r.required("command")); len(r.Paths) == 0 {
		r.fail("the patch names no file")
	}
}

func (r *reading) patched(dir, patch string) {
	for _, header := range patchHeader.FindAllStringSubmatch(patch, maxPaths+1) {
		r.name(dir, strings.TrimSpace(header[1]))
	}
}

func (r *reading) fetch() {
	r.URLs = []string{}
	if url := r.optional("url"); url != "" {
		r.URLs = append(r.URLs, url)
	}
	if r.Host == "gemini" { // which fetches each that its prompt has
		for word := range strings.FieldsSeq(strings.ReplaceAll(r.optional("prompt"), "\ufeff", " ")) {
			if strings.Contains(word, "://") {
				r.URLs = append(r.URLs, word)
			}
		}
	}
	if len(r.URLs) == 0 {
		r.fail("the call has no URL")
	}
}

func (r *reading) powerShell() { r.bare, r.Command = "powershell", r.required("command") }

func (r *reading) claudeShell() {
	if r.input["ws"] != nil { // a Monitor of a socket
		r.bare = "other/" + r.Name
		return
	}
	r.shell(r.Cwd, runtime.GOOS != "windows") // where Git Bash has paths of its own
}

func (r *reading) codexShell() {
	if runtime.GOOS == "windows" {
		r.powerShell()
		return
	}
	r.shell(r.Cwd, false) // it does not tell a hook the call's workdir
	if strings.Contains(r.Command, "*** Begin Patch") {
		r.patched(cmp.Or(r.Dir, r.Cwd), r.Command)
	}
}

func (r *reading) geminiShell() {
	if runtime.GOOS == "windows" {
		r.powerShell()
	} else if dirs := r.name(r.Cwd, cmp.Or(r.optional("dir_path"), ".")); len(dirs) > 0 {
		r.shell(dirs[0], len(dirs) == 1)
	}
}

// shell lists where the command starts, what it redirects, and each of its words
// that names something which exists: only the program knows which are files.
func (r *reading) shell(dir string, known bool) {
	r.Command = r.required("command")
	if folder, rest, ok := shell.Folder(r.Command); ok && filepath.IsAbs(folder) {
		dir, r.Command, known = folder, rest, true
	}
	if dir, _ = r.resolve(dir); known {
		r.Dir = dir
	}
	r.keep(dir)
	for _, c := range shell.Commands(r.Command) {
		redirects := c.Name == shell.Reads || c.Name == shell.Writes
		if strings.Contains(c.Name, "/") {
			r.mention(dir, c.Name, false)
		}
		if filepath.Base(c.Name) == "git" {
			r.repository(dir)
		}
		for _, word := range c.Args {
			r.mention(dir, word, redirects)
			if _, value, has := strings.Cut(word, "="); has {
				r.mention(dir, value, false)
			}
		}
	}
}
