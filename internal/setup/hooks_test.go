package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

func TestTheStarterForHooksIsTheTestedExample(t *testing.T) {
	if example, err := os.ReadFile("../../examples/coding/policy.yaml"); string(example) != hookStarter {
		t.Errorf("copy examples/coding/policy.yaml to hooks_policy.yaml (%v)", err)
	}
}

func TestHookCommandsAreQuotedForEachShell(t *testing.T) {
	for _, c := range []struct {
		host               *hook.Host
		system, path, want string
	}{
		{hook.Codex, "linux", "/a b/o'k", `map[command:'/a b/o'\''k' hook || exit 2 onFailure:block timeout:60 type:command]`},
		{hook.Gemini, "windows", `C:\o'k`, `map[command:& 'C:\o''k' hook name:proviso timeout:60000 type:command]`},
		{hook.ClaudeCode, "windows", `C:\a b`, `map[args:[hook] command:C:\a b onFailure:block timeout:60 type:command]`},
		{hook.Gemini, "linux", "/$GEMINI_CWD", "cannot be written safely"},
	} {
		if got := fmt.Sprint(hookHandler(c.host, c.system, []string{c.path, "hook"})); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestHooksGoInAndOutOfFilesAsPeopleSaveThem(t *testing.T) {
	handler, _ := hookHandler(hook.Gemini, "linux", []string{"proviso", "hook", "gemini", "--token-file", "gemini.token"})
	for _, text := range []string{
		"\ufeff{\r\n  // mine\r\n  \"hooks\": {\r\n    \"BeforeTool\": [\r\n      {\"hooks\": []}, // why\r\n    ],\r\n  },\r\n}\r\n",
		`{"hooks":{"AfterTool":[{"hooks":[]},{"matcher":"x"}]}}`,
	} {
		path := filepath.Join(t.TempDir(), "settings.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := clientfile.ReadHooks(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := setHooks(file, hook.Gemini, handler); err != nil || !hasGroup(file, "BeforeTool", handler) || !hasGroup(file, "AfterTool", handler) {
			t.Errorf("%v: %s", err, file.Body)
		}
		if err := setHooks(file, hook.Gemini, nil); err != nil || string(file.Bytes()) != text {
			t.Errorf("%v: %q, want %q", err, file.Bytes(), text)
		}
	}
}
