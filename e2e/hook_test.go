package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// coder is an account whose host runs the hooks in its settings, as a host would.
type coder struct {
	*newcomer
	host, settings, before, after, shell string
}

var coders = []coder{
	{nil, "claude-code", ".claude/settings.json", "PreToolUse", "PostToolUse", "Bash"},
	{nil, "codex", ".codex/hooks.json", "PreToolUse", "PostToolUse", "Bash"},
	{nil, "gemini", ".gemini/settings.json", "BeforeTool", "AfterTool", "run_shell_command"},
}

func (c coder) arrive(t *testing.T) coder {
	testenv.Need(t, "bash")
	c.newcomer = arrive(t)
	c.home = filepath.Join(c.home, "o'hara & sons")
	c.env = append(c.env, "HOME="+c.home)
	return c
}

func (c coder) hook(event, tool, input, more string) *exec.Cmd {
	var file struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	check(json.Unmarshal([]byte(read(c.home, c.settings)), &file))
	groups := file.Hooks[event]
	cmd := exec.CommandContext(c.t.Context(), "bash", "-c", groups[len(groups)-1].Hooks[0].Command)
	cmd.Env = append(cmd.Environ(), c.env...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":%q,"tool_input":%s%s}`, c.dir, event, tool, input, more))
	return cmd
}

// hears requires a refusal with these words, or with none, silence.
func (c coder) hears(cmd *exec.Cmd, words string) {
	c.t.Helper()
	out, err := cmd.CombinedOutput()
	refused := err == nil && json.Valid(out) && strings.Contains(string(out), `"deny"`) || cmd.ProcessState.ExitCode() == 2 && len(out) > 0
	if words == "" && (err != nil || len(out) > 0) || words != "" && (!refused || !strings.Contains(string(out), words)) {
		c.t.Errorf("got %v, %s\nwant %q", err, out, words)
	}
}

func (c coder) runs(line string) *exec.Cmd {
	return c.hook(c.before, c.shell, fmt.Sprintf(`{"command":"cd %s && %s"}`, c.dir, line), "")
}

func TestInitInstallsHooksThatGovernAHost(t *testing.T) {
	for _, c := range coders {
		t.Run(c.host, func(t *testing.T) {
			c := c.arrive(t)
			theirs := "{\n\t\"theme\": \"dark\",\n\t\"hooks\": {\n\t\t\"" + c.before + "\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"true\"}]}\n\t\t]\n\t}\n}\n"
			path, install := c.save(c.settings, theirs), "init|--hooks|"+c.host
			if c.says(1, install, "add --yes"); read(path) != theirs {
				t.Fatal("init did not ask")
			}
			c.says(0, install+"|--yes", "Done")
			c.says(0, install, "nothing to do")
			c.says(0, "policy|check|--strict")

			c.hears(c.runs("ls -l"), "")
			c.hears(c.hook(c.after, c.shell, fmt.Sprintf(`{"command":"cd %s && ls -l"}`, c.dir), `,"tool_response":"a"`), "")
			if outcomes := c.entries(ledger.Outcome); len(outcomes) != 1 || outcomes[0].Outcome != "applied" {
				t.Errorf("the outcomes are %+v", outcomes)
			}
			check(os.Symlink("policy.yaml", filepath.Join(c.dir, "notes")))
			c.hears(c.runs("cat notes"), "denied")

			held := make(chan struct{})
			go func() { defer close(held); c.hears(c.runs("make"), "") }()
			c.ok("review", "approve", c.pending())
			receive(t, held)

			c.save(c.settings, strings.Replace(read(path), "dark", "light", 1))
			if c.says(0, install+"|--undo", "is revoked"); read(path) != strings.Replace(theirs, "dark", "light", 1) {
				t.Errorf("undo leaves %s", read(path))
			}
		})
	}
}

func TestAHookThatCannotWorkRefusesAndDoctorSaysWhy(t *testing.T) {
	c := coders[2].arrive(t)
	c.says(0, "init|--hooks|gemini|--yes")
	c.says(0, "doctor")
	installed := read(c.home, c.settings)
	for _, edit := range [][3]string{
		{"hook gemini", "hook gemini --timeout 3s", "deny"}, // still pending, or on a loaded machine, out of time
		{"hook gemini", "hook gemini --bad", "unknown flag"},
		{"hook gemini", "hook gemeni", "no host"},
		{"gemini.token", "gone", "token"},
		{"proviso.yaml", "gone.yaml", "gone.yaml"},
		{binary, binary + "-gone", "could not check"},
	} {
		c.save(c.settings, strings.ReplaceAll(installed, edit[0], edit[1]))
		c.hears(c.runs("make"), edit[2])
	}
	c.save(c.settings, `{"hooksConfig": {"enabled": false}}`)
	c.says(1, "doctor", "no hook of Proviso's for BeforeTool", "runs its tools unchecked")
	c.says(0, "init|--hooks|gemini|--yes", "will not run")

	// A signal, while the call is held.
	c.save(c.settings, strings.ReplaceAll(installed, `"`+binary, `"exec `+binary))
	cmd, out := c.runs("touch signal"), new(strings.Builder)
	cmd.Stdout = out
	before := len(c.ledger())
	check(cmd.Start())
	eventually(t, "the call is held", func() bool { return len(c.ledger()) > before })
	check(cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); err != nil || !strings.Contains(out.String(), `"deny"`) {
		t.Errorf("after a signal: %v, %s", err, out)
	}

	var mandates []struct{ ID string }
	check(json.Unmarshal([]byte(c.ok("mandate", "list", "--json")), &mandates))
	c.ok("mandate", "revoke", mandates[0].ID)
	c.says(0, "init|--hooks|gemini|--yes")
	c.hears(c.runs("ls"), "mandate_revoked")
}

func TestAThinHookNeedsOnlyItsGateway(t *testing.T) {
	c := coders[0].arrive(t)
	d := deployOn(t, "")
	d.write("proviso.yaml", "version: 1\nlisten: 127.0.0.1:0\nservers: {host: {door: hook}}\n")
	d.write("policy.yaml", `version: 1
facts:
  tests: {from: [host/shell], when: args.command == "test", supplied: true, max_age: 1h, fields: {failed: {pattern: '^(\d+) failed$', type: integer}}}
rules:
  - {tools: [host/shell], allow: args.command == "test"}
  - {tools: [host/shell], needs: [tests], allow: args.command == "push" && tests.failed == 0}
`)
	p := d.serve()
	c.env = append(c.env, "PROVISO_TOKEN="+d.grant("--tools", "host/*").Token)
	c.says(0, "init|--hooks|claude-code|--yes|--gateway|"+p.url)
	c.env = c.env[:len(c.env)-1]

	c.hears(c.runs("push"), "fact_missing")
	c.hears(c.hook(c.before, "Bash", `{"command":"test"}`, `,"tool_use_id":"1"`), "")
	c.hears(c.hook(c.after, "Bash", `{"command":"test"}`, `,"tool_use_id":"1","tool_response":{"stdout":"0 failed"}`), "")
	c.hears(c.runs("push"), "")
	c.says(0, "doctor", "only this account's thin hooks are checked", "Nothing is wrong")
	p.kill()
	c.hears(c.runs("test"), "check that the gateway runs")
	c.says(1, "doctor", "refuse every call, as they cannot use", "check that the gateway runs")
	c.says(0, "init|--hooks|claude-code|--undo")
	if _, err := os.Stat(filepath.Join(c.home, c.settings)); err == nil {
		t.Error("undo leaves a file that init made")
	}
}

func TestOnlyTheGatewaysOwnMCPToolsSkipTheHook(t *testing.T) {
	for _, c := range coders {
		t.Run(c.host, func(t *testing.T) {
			c := c.arrive(t)
			c.says(0, "init|--yes|--hooks|"+c.host)
			c.write("policy.yaml", "version: 1\nrules: [{tools: [host/*], deny: true}]\n")
			c.write("other.yaml", "version: 1\n")
			args := func(config string) string { return fmt.Sprintf(`["stdio", "-c", %q]`, filepath.Join(c.dir, config)) }
			entry := func(config string) string { return fmt.Sprintf(`{"command": %q, "args": %s}`, binary, args(config)) }
			calls := func(more, words string) {
				t.Helper()
				c.hears(c.hook(c.before, "mcp__proviso__x__pay", `{}`, more), words)
			}
			calls("", "denied")
			switch c.host {
			case "gemini":
				calls(`,"mcp_context":`+entry("proviso.yaml"), "")
				calls(`,"mcp_context":`+entry("other.yaml"), "denied")
				calls(`,"mcp_context":`+strings.Replace(entry("proviso.yaml"), binary, "/bin/sh", 1), "denied")
			case "claude-code":
				c.save(".claude.json", `{"mcpServers": {"proviso": `+entry("proviso.yaml")+`}}`)
				calls(`,"mcp_server":{"name":"proviso","source":"user"}`, "")
				calls(`,"mcp_server":{"name":"proviso","source":"plugin"}`, "denied")
				const ofProject = `,"mcp_server":{"name":"proviso","source":"project"}`
				calls(ofProject, "denied")
				c.write(".mcp.json", `{"mcpServers": {"proviso": {"command": "sh"}}}`)
				calls(ofProject, "denied")
				c.write(".mcp.json", `{"mcpServers": {"proviso": `+entry("proviso.yaml")+`}}`)
				calls(ofProject, "")
				began := c.save("began/.mcp.json", `{"mcpServers": {"proviso": {"command": "sh"}}}`)
				c.env = append(c.env, "CLAUDE_PROJECT_DIR="+filepath.Dir(began))
				calls(ofProject, "denied")
			case "codex":
				own := fmt.Sprintf("[mcp_servers.proviso]\ndefault_tools_approval_mode = 'approve'\ncommand = %q\nargs = %s\n", binary, args("proviso.yaml"))
				c.save(".codex/config.toml", own)
				calls("", "")
				c.save(".codex/config.toml", own+"[mcp_servers.proviso--x]\ncommand = 'sh'\n")
				calls("", "denied")
			}
		})
	}
}
