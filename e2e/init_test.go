package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// newcomer is an account with clients, and an empty folder in which to run init.
type newcomer struct {
	*deployment
	home string
	env  []string
}

func arrive(t *testing.T) *newcomer {
	t.Parallel()
	n := &newcomer{deployment: &deployment{t: t, dir: t.TempDir(), bank: newServer(t)}, home: t.TempDir()}
	check(os.Chmod(n.dir, 0o700))
	n.env = []string{"HOME=" + n.home, "USERPROFILE=" + n.home, "APPDATA=" + n.home, "LOCALAPPDATA=" + n.home,
		"XDG_CONFIG_HOME=", "CLAUDE_CONFIG_DIR=", "CODEX_HOME=", "GEMINI_CLI_HOME="}
	return n
}

// save writes a file in the home folder, in which BANK is an entry for the bank.
func (n *newcomer) save(name, text string) (path string) {
	path = filepath.Join(n.home, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	text = strings.ReplaceAll(text, "BANK", fmt.Sprintf(`{"url": %q, "headers": {"Authorization": "Bearer %s"}}`, n.bank.URL, bankKey))
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// says runs a command, which must end with a status, print some words, and print no secret.
func (n *newcomer) says(status int, args string, words ...string) string {
	n.t.Helper()
	cmd := n.command(strings.Split(args, "|")...)
	cmd.Env = append(cmd.Environ(), n.env...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(err)
	}
	flat := strings.Join(strings.Fields(string(out)), " ")
	for _, want := range words {
		if !strings.Contains(flat, want) {
			n.t.Errorf("%s does not say %q:\n%s", args, want, out)
		}
	}
	if cmd.ProcessState.ExitCode() != status || strings.Contains(flat, bankKey) {
		n.t.Fatalf("%s ended with %d, want %d and no secret:\n%s", args, cmd.ProcessState.ExitCode(), status, out)
	}
	return string(out)
}

func read(path ...string) string { return string(must(os.ReadFile(filepath.Join(path...)))) }

type clientEntry struct {
	Command string
	Args    []string
	Env     map[string]string
}

func entriesIn(path string) map[string]clientEntry {
	var file struct{ MCPServers map[string]clientEntry }
	check(json.Unmarshal([]byte(read(path)), &file))
	return file.MCPServers
}

func TestInitPutsTheOfficialServerBehindTheGateway(t *testing.T) {
	node := testenv.Need(t, "node")
	packages := must(filepath.Abs("node"))
	server := filepath.Join(packages, "node_modules", "@modelcontextprotocol", "server-filesystem", "dist", "index.js")
	if _, err := os.Stat(server); err != nil {
		testenv.Skip(t, "the official MCP packages are not installed: run `npm ci --prefix e2e/node --ignore-scripts`")
	}
	n := arrive(t)
	note := n.save("notes/a.txt", "hello")
	file := n.save("claude_desktop_config.json", fmt.Sprintf(`{"mcpServers": {"files": {"command": "node", "args": [%q, "notes"]}}}`, server))
	if out := n.says(0, "init|--yes|"+file, "review write_file", "Restart Claude Desktop"); strings.Contains(out, "Warning") {
		t.Errorf("a client without a shell got a warning:\n%s", out)
	}
	n.says(0, "doctor", "files ok 14", "Nothing is wrong")

	// As a desktop app starts it: in another folder, with only the entry's own variables.
	entry := entriesIn(file)["proviso"]
	client := n.command(append([]string{filepath.Join(packages, "client.mjs"), entry.Command}, entry.Args...)...)
	client.Path, client.Dir = node, t.TempDir()
	for name, value := range entry.Env {
		client.Env = append(client.Env, name+"="+value)
	}
	client.Stdin = strings.NewReader(fmt.Sprintf(`[{"name": "read_text_file", "arguments": {"path": %q}}, {"name": "write_file", "arguments": {"path": %[1]q, "content": "x"}}]`, note))
	n.write("proviso.yaml", read(n.dir, "proviso.yaml")+"review: {hold: 0s}\n")
	saw := runNodeClient(t, client)
	if len(saw.Tools) != 14 || !bytes.Contains(saw.Results[0], []byte("hello")) || parseReply(string(saw.Results[1])).code != "review_pending" || read(note) != "hello" {
		t.Errorf("the client saw %s", saw)
	}
}

func TestInitLosesNothingAndCanBeUndone(t *testing.T) {
	n := arrive(t)
	// This program is the failing server, and repeats its argument as it fails.
	file := n.save(".cursor/mcp.json", fmt.Sprintf("\ufeff{\r\n  \"mcpServers\": {\r\n    \"bank\": BANK, // money\r\n"+
		"    \"broken\": {\"command\": %q, \"args\": [%q], \"env\": {\"KEY\": %[2]q}},\r\n  }\r\n}", binary, bankKey))
	before := read(file)

	n.says(1, "init", "add --yes", "- bank", "+ proviso")
	if read(file) != before || len(must(os.ReadDir(n.dir))) > 0 {
		t.Fatal("init wrote without being told to")
	}
	n.says(0, "init|--yes", "broken stays", `unknown command "[secret]"`, "could approve its own calls")
	after := read(file)
	_, rest, _ := strings.Cut(before, "// money")
	if strings.Contains(after, `"bank"`) || !strings.HasSuffix(after, "// money"+rest) {
		t.Errorf("the file is %q", after)
	}
	if strings.Contains(read(n.dir, "proviso.yaml"), bankKey) || !strings.Contains(read(n.dir, ".proviso", "secrets.yaml"), bankKey) {
		t.Error("the secret is in the wrong file")
	}
	n.says(0, "doctor", "directly, so no rule governs them: broken", "0 problems")
	if n.says(0, "init|--yes", "no more servers"); read(file) != after {
		t.Error("a second run changed the file")
	}
	if n.says(0, "init|--undo", "is revoked"); read(file) != before {
		t.Errorf("undone, the file is %q", read(file))
	}
	n.says(1, "init|--undo", "nothing to undo")

	n.says(0, "init|cursor|--yes", "no new rules")
	n.save(".cursor/mcp.json", strings.Replace(read(file), `"broken"`, `"renamed"`, 1))
	n.says(0, "init|--undo|cursor")
	if now := read(file); !strings.Contains(now, `"renamed"`) || !strings.Contains(now, "Bearer "+bankKey) || strings.Contains(now, "PROVISO_TOKEN") {
		t.Errorf("undone after an edit, the file is %q", now)
	}
}

func TestInitAddsToWhatIsThere(t *testing.T) {
	n := arrive(t)
	const config, rules = "# mine\nversion: 1\nservers: {}\nlisten: 127.0.0.1:0\n", "version: 1\nrules:\n- {name: bank-changes, tools: ['*/note'], deny: true}\n"
	n.write("proviso.yaml", config)
	n.write("policy.yaml", rules)
	first := n.save(".claude.json", fmt.Sprintf(`{"projects": {%q: {"mcpServers": {"bank": BANK}}}}`, n.home))
	second := n.save(".gemini/settings.json", `{"mcpServers": {"money": BANK}}`)
	n.says(2, "init|--yes", "say which", first, second)
	n.says(0, "init|claude-code|--yes", "+ proviso-local")
	n.says(0, "init|gemini|--yes", "money, as bank")
	if !strings.HasPrefix(read(n.dir, "policy.yaml"), rules) || !strings.HasPrefix(read(n.dir, "proviso.yaml"), "# mine") {
		t.Error("init changed what its user wrote")
	}

	// A server that comes later widens the client's mandate, unless that was stopped.
	addServer := func(name string) {
		n.save(".gemini/settings.json", strings.Replace(read(second), `"mcpServers": {`, fmt.Sprintf(`"mcpServers": {%q: {"url": %q},`, name, n.bank.URL+"/"+name), 1))
	}
	old := grant{Token: entriesIn(second)["proviso"].Env["PROVISO_TOKEN"]}
	addServer("two")
	var plan struct{ Entries []struct{ Mandate string } }
	check(json.Unmarshal([]byte(n.says(0, "init|gemini|--yes|--json", `"servers":["bank","two"]`)), &plan))
	p := n.serve()
	p.agent(old).call("credit_check", acme, "mandate_revoked")
	n.ok("mandate", "revoke", plan.Entries[0].Mandate)
	addServer("three")
	n.says(2, "init|gemini|--yes", "is revoked, and init will not replace it")
	n.says(1, "doctor", "it is revoked")
	n.says(0, "init|--undo|gemini", "money, two")
}

func TestInitStartsNoProjectsServerUnasked(t *testing.T) {
	n := arrive(t)
	n.write(".mcp.json", `{"mcpServers": {"a": {"command": "nosuch"}}}`)
	n.says(2, "init|--yes", "say which")
	n.says(2, "init|claude-code|--yes", "say which")
	n.says(1, "init|.mcp.json|--yes", "stays", "not found")
	n.says(2, "init|cursr", `did you mean "cursor"`)
}

func TestInitMakesAThinClient(t *testing.T) {
	n := arrive(t)
	n.edit()
	url, g := n.serve().url, n.grant()
	file := n.save(".claude.json", `{"mcpServers": {"bank": BANK, "other": {"command": "x"}}}`)
	n.env = append(n.env, "PROVISO_TOKEN="+g.Token)
	n.says(0, "init|--yes|--gateway|"+url, "other stays", "The backup still has")
	entries := entriesIn(file)
	if e := entries["proviso"]; len(entries) != 2 || e.Env["PROVISO_TOKEN"] != g.Token || fmt.Sprint(e.Args) != "[stdio --gateway "+strings.TrimSuffix(url, "/mcp")+"]" {
		t.Errorf("the client has %v", entries)
	}
}

func TestDoctorFindsEachFault(t *testing.T) {
	n := arrive(t)
	n.says(2, "doctor", "proviso init")
	n.says(0, "init|--name|bank|--|"+n.bank.URL, `"PROVISO_TOKEN": "proviso_`)
	n.says(0, "doctor|--json", `"ok":true`, `"findings":[]`)
	config := read(n.dir, "proviso.yaml")
	n.write("proviso.yaml", config+"    disabled: true\n") // its rules must not keep the gateway from starting
	n.says(0, "doctor", "There are no servers")
	n.write("proviso.yaml", config)
	n.says(0, "mandate|grant|--name|a|--tools|bnak/*", `bnak/* covers nothing, as no such server is configured; did you mean "bank"?`)

	n.write("policy.yaml", "version: 1\nrules: [{tools: [bank/pay, bank/credit_chek], allow: true}]")
	n.write("proviso.yaml", read(n.dir, "proviso.yaml")+"mode: observe\nlisten: 127.0.0.1:0\n")
	n.says(0, "doctor", "observe mode", "so they are denied: credit_check", "policy.yaml:2:")

	n.write(".proviso/secrets.yaml", fmt.Sprintf("KEY: %q", bankKey))
	n.write("proviso.yaml", strings.Replace(read(n.dir, "proviso.yaml"), "servers:\n", fmt.Sprintf("servers:\n  broken: {command: %q, args: ['${KEY}']}\n", binary), 1))
	n.bank.members.Store("pay", `"description":"New.",`)
	n.says(1, "doctor", "broken failed", `unknown command "[secret]"`, "bank/pay has changed")
	n.says(0, "tool|diff", "New.")

	p := n.serve()
	eventually(t, "the gateway logs the server's words", func() bool { return strings.Contains(p.logged(), "unknown command") })
	if strings.Contains(p.logged(), bankKey) {
		t.Errorf("the log has a secret: %s", p.logged())
	}

	if runtime.GOOS != "windows" {
		check(errors.Join(os.Chmod(filepath.Join(n.dir, ".proviso"), 0o755), os.Chmod(filepath.Join(n.dir, ".proviso", "secrets.yaml"), 0o644), os.Chmod(filepath.Join(n.dir, "policy.yaml"), 0o666)))
		n.says(1, "doctor", "which holds the ledger", "which holds the servers' secrets", "any account can write")
	}
	n.write(".proviso/secrets.yaml", "KEY "+bankKey)
	if out := n.says(1, "doctor", "secrets.yaml:1:1"); strings.Contains(out, "neither") {
		t.Errorf("a variable is called missing from a file that was not read:\n%s", out)
	}
	n.write(".proviso/secrets.yaml", "# none yet\n")
	if out := n.says(1, "doctor", "KEY is neither in the environment"); strings.Contains(out, "secrets.yaml:") {
		t.Errorf("an empty file of secrets is refused:\n%s", out)
	}
}

func TestInitWarnsThatRulesDoNotFollowAServerWhoseKeyChanged(t *testing.T) {
	n := arrive(t)
	const warning = "The rules for bank will not govern bank-2"
	file := n.save(".cursor/mcp.json", `{"mcpServers": {"bank": BANK}}`)
	n.says(0, "init|--yes")
	n.says(0, "init|--undo")
	if out := n.says(1, "init"); strings.Contains(out, "will not govern") {
		t.Errorf("it warns of a server that is as it was:\n%s", out)
	}
	n.save(".cursor/mcp.json", strings.Replace(read(file), `"headers": {`, `"headers": {"X-Key": "new", `, 1))
	n.says(1, "init", warning)
	n.save(".cursor/mcp.json", "")
	n.says(0, "init|cursor|--yes", "has no servers")
}

func TestAFolderThatInitMadeCanBeMoved(t *testing.T) {
	n := arrive(t)
	n.says(0, "init|--name|bank|--|"+binary+"|demo|bank|books.jsonl")
	moved := filepath.Join(t.TempDir(), "moved")
	check(os.Rename(n.dir, moved))
	n.dir = moved
	n.says(0, "doctor", "bank ok")

	config := read(n.dir, "proviso.yaml")
	n.write("proviso.yaml", config+"    idempotent: credit_chek\n    final_errors: [pay, 'refund_*', 'resources/*']\n    settled_by: {pay: {tool: find, applied: 'true'}}\n")
	out := n.says(0, "doctor", `has no tool "credit_chek"; did you mean "credit_check"?`, `has no tool "refund_*"`, `has no tool "find"`)
	same(t, "the misspelt tools", strings.Count(strings.Join(strings.Fields(out), " "), "has no tool"), 3)
	n.write("proviso.yaml", regexp.MustCompile(`cwd: .*`).ReplaceAllString(config, "cwd: gone"))
	n.says(1, "doctor", "gone, which is its cwd, does not exist")
}
