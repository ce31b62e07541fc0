// Package clientfile finds, reads and edits the files in which MCP clients list
// their servers.
package clientfile

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Client is a program that reaches MCP servers.
type Client struct {
	ID, Name string
	Shell    bool           // its agent can run commands
	Terminal bool           // it starts servers in whatever folder it was started in
	Extras   map[string]any // what it needs in Proviso's entry, besides a command

	key       string         // under which it lists servers
	project   string         // its file within a project
	variables *regexp.Regexp // nil if it has none; see [entryReader.expand]
}

var (
	editorVariables = regexp.MustCompile(`\$\{([^{}]+)\}`)
	shellVariables  = regexp.MustCompile(`\$\{(\w+(?::-[^{}]*)?)\}`)

	claudeDesktop = &Client{ID: "claude-desktop", Name: "Claude Desktop", key: "mcpServers"}
	claudeCode    = &Client{ID: "claude-code", Name: "Claude Code", Shell: true, Terminal: true, key: "mcpServers", project: ".mcp.json", variables: shellVariables}
	cursor        = &Client{ID: "cursor", Name: "Cursor", Shell: true, key: "mcpServers", project: ".cursor/mcp.json", variables: editorVariables}
	vsCode        = &Client{ID: "vscode", Name: "VS Code", Shell: true, key: "servers", project: ".vscode/mcp.json",
		Extras: map[string]any{"type": "stdio"}, variables: editorVariables}
	codex = &Client{ID: "codex", Name: "Codex", Shell: true, Terminal: true, key: "mcp_servers", project: ".codex/config.toml",
		Extras: map[string]any{"startup_timeout_sec": 30, "env_vars": []string{"PWD"}}}
	gemini = &Client{ID: "gemini", Name: "Gemini CLI", Shell: true, Terminal: true, key: "mcpServers", project: ".gemini/settings.json",
		variables: regexp.MustCompile(shellVariables.String() + `|\$([A-Za-z_]\w*)`)}
	unknown = &Client{Name: "the client", Shell: true, key: "mcpServers", variables: editorVariables}

	// Clients are those whose files can be found.
	Clients = []*Client{claudeDesktop, claudeCode, cursor, vsCode, codex, gemini}
)

// Place is where a client keeps a file.
type Place struct {
	Client  *Client
	Path    string
	Project string // the folder that it is for; empty if it is for all
}

// userPlaces returns each client's own files, the likeliest first.
func userPlaces(system string) (places []Place) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	add := func(c *Client, path ...string) {
		places = append(places, Place{Client: c, Path: filepath.Join(path...)})
	}
	apps := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	switch system {
	case "darwin":
		apps = filepath.Join(home, "Library", "Application Support")
	case "windows":
		apps = cmp.Or(os.Getenv("APPDATA"), filepath.Join(home, "AppData", "Roaming"))
		// A packaged Claude Desktop reads its own copy, and never the usual one.
		packages := filepath.Join(cmp.Or(os.Getenv("LOCALAPPDATA"), filepath.Join(home, "AppData", "Local")), "Packages")
		installed, _ := os.ReadDir(packages)
		for _, p := range installed {
			if ok, _ := filepath.Match("Claude_*", p.Name()); ok {
				add(claudeDesktop, packages, p.Name(), "LocalCache", "Roaming", "Claude", "claude_desktop_config.json")
			}
		}
	}
	add(claudeDesktop, apps, "Claude", "claude_desktop_config.json")
	add(claudeCode, cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
	add(cursor, home, cursor.project)
	for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
		add(vsCode, apps, edition, "User", "mcp.json")
		add(vsCode, apps, edition, "User", "settings.json")
	}
	add(codex, cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
	add(gemini, cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), gemini.project)
	return places
}

// Find returns the files that exist: the user's, then those of the project in a folder.
func Find(folder string) []Place { return find(runtime.GOOS, folder) }

func find(system, folder string) (found []Place) {
	places := userPlaces(system)
	for _, c := range Clients {
		if c.project != "" {
			places = append(places, Place{c, filepath.Join(folder, c.project), folder})
		}
	}
	for _, p := range places {
		if SameFile(p.Path, p.Path) && !slices.ContainsFunc(found, func(q Place) bool { return SameFile(p.Path, q.Path) }) {
			found = append(found, p)
		}
	}
	return found
}

// PlaceOf tells from an absolute path whose file it is.
func PlaceOf(path string) Place {
	dir := filepath.Dir(path)
	for _, p := range slices.Concat(Find(dir), Find(filepath.Dir(dir))) {
		if SameFile(p.Path, path) {
			return p
		}
	}
	switch {
	case filepath.Base(path) == "claude_desktop_config.json":
		return Place{Client: claudeDesktop, Path: path}
	case filepath.Base(path) == ".claude.json":
		return Place{Client: claudeCode, Path: path}
	case strings.EqualFold(filepath.Ext(path), ".toml"):
		return Place{Client: codex, Path: path}
	}
	return Place{Client: unknown, Path: path}
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
