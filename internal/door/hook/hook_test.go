package hook_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/door/hook"
)

// gateway keeps what it was last asked and told.
type gateway struct {
	answer func() (client.Permission, error)
	asked  client.OwnCall
	told   client.Outcome
}

func allow() (client.Permission, error) { return client.Permission{Allowed: true}, nil }

func (g *gateway) Ask(_ context.Context, c client.OwnCall) (client.Permission, error) {
	g.asked = c
	return g.answer()
}

func (g *gateway) ReportOutcome(_ context.Context, o client.Outcome) (client.Action, error) {
	g.told = o
	_, err := g.answer()
	return client.Action{}, err
}

func (g *gateway) door(host *hook.Host) hook.Door {
	return hook.Door{
		Host: host, Timeout: time.Minute, Governed: func(e *hook.Event) bool { return strings.HasSuffix(e.Tool, "ours") },
		Connect: func(_ context.Context, use func(hook.Gateway) error) error { return use(g) },
	}
}

// event has the members that each host documents.
func event(host *hook.Host, name, cwd, tool, input, more string) io.Reader {
	own := map[*hook.Host]string{
		hook.ClaudeCode: `"transcript_path":"/t","permission_mode":"default","tool_use_id":"toolu_1"`,
		hook.Codex:      `"transcript_path":null,"turn_id":"t1","model":"m","permission_mode":"default","tool_use_id":"call_1"`,
		hook.Gemini:     `"transcript_path":"/t","timestamp":"2026-01-01T00:00:00Z"`,
	}[host]
	return strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":%q,"tool_input":%s,%s%s}`, cwd, name, tool, input, own, more))
}

func answer(t *testing.T, d hook.Door, in io.Reader) string {
	t.Helper()
	var out strings.Builder
	if err := d.Answer(t.Context(), in, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEachHostsToolsBecomeOurs(t *testing.T) {
	root := hook.Real(t.TempDir())
	t.Setenv("HOME", root+"/home")
	if err := errors.Join(os.MkdirAll(root+"/p/sub", 0o700), os.MkdirAll(root+"/out/deep", 0o700), os.WriteFile(root+"/p/a", nil, 0o600),
		os.Symlink("../out/deep", root+"/p/link"), os.Symlink(root+"/out/new", root+"/p/dangling"), os.Symlink("loop", root+"/p/loop"),
		os.Mkdir(root+"/out/.git", 0o700)); err != nil {
		t.Skip(err)
	}
	claude, codex, gemini := hook.ClaudeCode, hook.Codex, hook.Gemini
	padded := "ls " + strings.Repeat("./", 2044) + "../out" // which only with its folder is too long for the system
	for _, c := range []struct {
		host              *hook.Host
		tool, input, want string
	}{
		{claude, "Read", `{"file_path":"R/p/a","limit":9007199254740993}`, "read R/p/a"},
		{claude, "Write", `{"file_path":"dangling"}`, "write R/out/new R/p/dangling"},
		{claude, "Edit", `{"file_path":"link/../x"}`, "edit R/out/x R/p/x"},
		{claude, "NotebookEdit", `{"notebook_path":"~/n"}`, "edit R/home/n R/p/~/n"},
		{claude, "Read", `{"file_path":"/proc/self/cwd/a"}`, "read /proc/self"},
		{claude, "Grep", `{"pattern":"../x","glob":"*.{go,md}"}`, "search R/p"},
		{claude, "Glob", `{"pattern":"R/out/**/*.go"}`, "list R/out R/p"},
		{claude, "Glob", `{"pattern":"*/../../*"}`, "list / R/p"},
		{claude, "Glob", `{"pattern":"{a,/etc}/*"}`, "list / R/p"},
		{gemini, "glob", `{"pattern":".{,}./*"}`, "list / R/p"},
		{gemini, "glob", `{"pattern":"{,x}/etc/*"}`, "list / R/p"},
		{gemini, "glob", `{"pattern":"{x,{y,.}}{.,z}/*"}`, "list / R/p"},
		{gemini, "glob", `{"pattern":"` + strings.Repeat("{a,b}", 100) + `"}`, "list / R/p"},
		{gemini, "glob", `{"pattern":"sub/**/{index,main}.{test,spec}.{ts,js}"}`, "list R/p R/p/sub"},
		{claude, "Bash", `{"command":"` + padded + `"}`, "shell in R/p: " + padded + " R/out R/p"},
		{claude, "Bash", `{"command":"cd R/out/deep && git log -p"}`, "shell in R/out/deep: git log -p R/out R/out/deep"},
		{claude, "WebFetch", `{"url":"https://a.test","prompt":"http://b.test"}`, "fetch https://a.test"},
		{claude, "Bash", `{"command":"grep word a link --x=sub 2>/dev/null >new"}`, "shell in R/p: grep word a link --x=sub 2>/dev/null >new R/out/deep R/p R/p/a R/p/link R/p/new R/p/sub"},
		{claude, "Monitor", `{"command":"cd R/p/link && ls .."}`, "shell in R/out/deep: ls .. R/out R/out/deep"},
		{claude, "PowerShell", `{"command":"ls"}`, "powershell in : ls"},
		{claude, "shell", `{"command":"ls"}`, "other/shell"},
		{claude, "mcp__proviso__pay", `{}`, "mcp/proviso__pay"},
		{codex, "Bash", `{"command":"ls"}`, "shell in : ls R/p"},
		{codex, "Bash", `{"command":"cd R/out && ls"}`, "shell in R/out: ls R/out"},
		{codex, "apply_patch", `{"command":"*** Begin Patch\n*** Add File: b\n+*** Add File: no\n *** Delete File: a \r\n*** Update File: c\n*** Move to: ../d\n*** End Patch"}`, "edit R/d R/p/a R/p/b R/p/c"},
		{gemini, "run_shell_command", `{"command":"ls","dir_path":"sub"}`, "shell in R/p/sub: ls R/p/sub"},
		{gemini, "read_file", `{"file_path":"@../x"}`, "read R/p/@../x R/x"},
		{gemini, "read_many_files", `{"include":["a","../out/*"]}`, "search R/out R/p/a"},
		{gemini, "replace", `{"file_path":"a","old_string":"x"}`, "edit R/p/a"},
		{gemini, "web_fetch", `{"prompt":"see https://a.test and\nhttp://b.test"}`, "fetch https://a.test http://b.test"},

		{claude, "Read", `{"file_path":"loop"}`, "loop of links"},
		{claude, "Read", `{"file_path":" /etc/passwd"}`, "not a plain path"},
		{claude, "Read", `{"file_path":1}`, "not a string"},
		{claude, "Bash", `{}`, "has no command"},
		{claude, "Write", `{"content":"` + strings.Repeat("x", 3<<20) + `"}`, "limit of 3 MiB"},
		{codex, "apply_patch", `{"command":"x"}`, "names no file"},
		{gemini, "replace", `{"file_path":"settings.json","old_string":"x"}`, "give its whole path"},
	} {
		g, input := &gateway{answer: allow}, strings.ReplaceAll(c.input, "R/", root+"/")
		if out := answer(t, g.door(c.host), event(c.host, c.host.Before, filepath.Join(root, "p"), c.tool, input, "")); out != "" {
			if !strings.Contains(out, c.want) || g.asked.Tool != "" {
				t.Errorf("%s %.80s is refused: %s", c.tool, c.input, out)
			}
			continue
		}
		var args struct {
			Command, Dir, Host, Name string
			Paths, URLs              []string
			Input                    json.RawMessage
		}
		if err := json.Unmarshal(g.asked.Args, &args); err != nil || string(args.Input) != input || args.Name != c.tool || args.Host != c.host.ID || args.Paths == nil {
			t.Errorf("%s %.80s loses something: %.300s", c.tool, c.input, g.asked.Args)
		}
		got := []string{strings.TrimPrefix(g.asked.Tool, "host/")}
		if args.Command != "" {
			got = append(got, "in "+args.Dir+":", args.Command)
		}
		if got := strings.ReplaceAll(strings.Join(append(append(got, args.Paths...), args.URLs...), " "), root, "R"); got != c.want {
			t.Errorf("%s %.80s is %s, want %s", c.tool, c.input, got, c.want)
		}
	}
}

func TestAPathTooDeepToFollowIsRefused(t *testing.T) {
	dir := hook.Real(t.TempDir())
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	deep := strings.Repeat(strings.Repeat("d", 203)+"/", 20) // with its link, just within what a command can name
	if err := errors.Join(root.MkdirAll(deep, 0o700), root.Symlink(t.TempDir(), deep+"link")); err != nil || runtime.GOOS == "windows" {
		t.Skip("this system has no such links or no such limit:", err)
	}
	g := &gateway{answer: allow}
	if out := answer(t, g.door(hook.ClaudeCode), event(hook.ClaudeCode, "PreToolUse", dir, "Bash", `{"command":"ls `+deep+`link"}`, "")); !strings.Contains(out, "too deep") {
		t.Errorf("it answers %q", out)
	}
	for _, text := range []string{strings.Repeat("x", 300), strings.Repeat("a/", 2045)} {
		if out := answer(t, g.door(hook.ClaudeCode), event(hook.ClaudeCode, "PreToolUse", dir, "Bash", `{"command":"echo `+text+`"}`, "")); out != "" {
			t.Errorf("a long word is refused: %s", out)
		}
	}
}

func TestACommandLeftInTheBackgroundHasNoOutcomeYet(t *testing.T) {
	for _, c := range []struct {
		host                        *hook.Host
		tool, input, response, want string
	}{
		{hook.ClaudeCode, "Bash", `{"command":"make"}`, `{"stdout":"so far","backgroundTaskId":"b1"}`, "uncertain"},
		{hook.ClaudeCode, "Monitor", `{"command":"make"}`, `{"taskId":"b1"}`, "uncertain"},
		{hook.Gemini, "run_shell_command", `{"command":"make","is_background":true}`, `{"llmContent":"so far"}`, "uncertain"},
		{hook.Gemini, "run_shell_command", `{"command":"make"}`, `{"llmContent":"Command moved to background (PID: 4)."}`, "uncertain"},
		{hook.Gemini, "read_file", `{"file_path":"a"}`, `{"llmContent":"Command moved to background"}`, "applied"},
		{hook.ClaudeCode, "Bash", `{"command":"make"}`, `{"stdout":"all"}`, "applied"},
	} {
		g := &gateway{answer: allow}
		answer(t, g.door(c.host), event(c.host, c.host.After[0], t.TempDir(), c.tool, c.input, `,"tool_response":`+c.response))
		if g.told.Outcome != c.want || (g.told.Result == nil) != (c.want == "uncertain") {
			t.Errorf("%s %s is %s, with the result %s", c.input, c.response, g.told.Outcome, g.told.Result)
		}
	}
}

func TestRefusalsHaveEachHostsFormat(t *testing.T) {
	const nested = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"No."}}`
	for host, want := range map[*hook.Host]string{hook.ClaudeCode: nested, hook.Codex: nested, hook.Gemini: `{"decision":"deny","reason":"No."}`} {
		g := &gateway{answer: func() (client.Permission, error) { return client.Permission{Message: "No."}, nil }}
		if got := answer(t, g.door(host), event(host, host.Before, t.TempDir(), "x", `{}`, "")); got != want {
			t.Errorf("%s: %s", host.ID, got)
		}
		if g.asked.Wait > 48*time.Second || g.asked.Wait == 0 {
			t.Errorf("%s would hold a call for %s", host.ID, g.asked.Wait)
		}
		if got := answer(t, g.door(host), event(host, host.Before, t.TempDir(), "mcp__ours", `{}`, "")); got != "" {
			t.Errorf("%s judges the gateway's own tool: %s", host.ID, got)
		}
	}
}

func TestEveryFailureRefuses(t *testing.T) {
	for want, fail := range map[string]func() (client.Permission, error){
		"broken":      func() (client.Permission, error) { return client.Permission{Allowed: true}, errors.New("broken\xff") },
		"a fault: oh": func() (client.Permission, error) { panic("oh") },
		"in time":     func() (client.Permission, error) { <-t.Context().Done(); return allow() },
	} {
		for _, host := range hook.Hosts {
			for name, says := range map[string]string{host.Before: `"deny"`, host.After[0]: "This call ran"} {
				d := (&gateway{answer: fail}).door(host)
				if want == "in time" {
					d.Timeout = 50 * time.Millisecond
				}
				var out strings.Builder
				err := d.Answer(t.Context(), event(host, name, t.TempDir(), "x", `{}`, ""), &out)
				if got := fmt.Sprint(&out, err); !strings.Contains(got, want) || err == nil && (!strings.Contains(got, says) || !json.Valid([]byte(out.String()))) {
					t.Errorf("%s, %s, %s: %s", want, host.ID, name, got)
				}
			}
		}
	}
	mute := &gateway{answer: func() (client.Permission, error) { return client.Permission{}, nil }}
	if answer(t, mute.door(hook.Codex), event(hook.Codex, "PreToolUse", t.TempDir(), "x", `{}`, "")) == "" {
		t.Error("an empty answer counts as leave")
	}
	for want, in := range map[string]io.Reader{
		"not an event":    strings.NewReader(""),
		"duplicate":       event(hook.Codex, "PreToolUse", "/", "Bash", `{"command":"ls","command":"rm"}`, ""),
		"takes the event": event(hook.Codex, "BeforeTool", "/", "Bash", `{}`, ""),
		"absolute cwd":    event(hook.Codex, "PreToolUse", "", "Bash", `{}`, ""),
		"limit of 64 MiB": strings.NewReader(strings.Repeat(" ", 64<<20+1)),
	} {
		if err := (&gateway{answer: allow}).door(hook.Codex).Answer(t.Context(), in, io.Discard); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheHookAfterSettlesTheSameCall(t *testing.T) {
	for _, c := range []struct {
		host                *hook.Host
		name, members, want string
	}{
		{hook.ClaudeCode, "PostToolUse", `"tool_response":{"stdout":"hi","stderr":"","interrupted":false}`, `"hi"`},
		{hook.ClaudeCode, "PostToolUse", `"tool_response":{"type":"text","file":{"content":"hi"}}`, `"hi"`},
		{hook.ClaudeCode, "PostToolUse", `"tool_response":{"n":9007199254740993}`, `{"n":9007199254740993}`},
		{hook.ClaudeCode, "PostToolUse", `"tool_response":{"stdout":"h","interrupted":true}`, ``},
		{hook.ClaudeCode, "PostToolUseFailure", `"error":"Exit code 1"`, ``},
		{hook.Codex, "PostToolUse", `"tool_response":"cut \ud83d"`, "\"cut \ufffd\""},
		{hook.Codex, "PostToolUse", `"tool_response":"` + strings.Repeat("x", 4<<20) + `"`, ``},
		{hook.Gemini, "AfterTool", `"tool_response":{"llmContent":"hi","returnDisplay":""}`, `"hi"`},
		{hook.Gemini, "AfterTool", `"tool_response":{"llmContent":"hi","error":{"message":"no"}}`, ``},
	} {
		g, cwd := &gateway{answer: allow}, t.TempDir()
		out := answer(t, g.door(c.host), event(c.host, c.host.Before, cwd, "x", `{"a":1,"b":2}`, ""))
		out += answer(t, g.door(c.host), event(c.host, c.name, cwd, "x", `{"b":2,"a":1}`, ","+c.members))
		if out != "" || g.told.Ref != g.asked.Ref || g.told.Outcome != "applied" || string(g.told.Result) != c.want {
			t.Errorf("%.80s: %s, %s, %.80s", c.members, out, g.told.Outcome, g.told.Result)
		}
	}
}
