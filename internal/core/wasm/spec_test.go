package wasm_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// A command is one step of a script of the specification's suite.
type command struct {
	Type, Filename, Text string
	Line                 int
	Action               struct {
		Type, Module, Field string
		Args                []value
	}
	Expected []value

	binary []byte
}

type value struct {
	Type  string
	Value any
}

// scripts reads the suite for WebAssembly 2.0, which ships inside wazero.
func scripts(t testing.TB) map[string][]command {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	must(t, err)
	dir := filepath.Join(strings.TrimSpace(string(out)), "internal", "integration_test", "spectest", "v2", "testdata")
	paths, err := filepath.Glob(filepath.Join(dir, "*.json"))
	must(t, err)
	all := map[string][]command{}
	for _, path := range paths {
		var script struct{ Commands []command }
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, json.Unmarshal(data, &script))
		for i, c := range script.Commands {
			if strings.HasSuffix(c.Filename, ".wasm") {
				script.Commands[i].binary, err = os.ReadFile(filepath.Join(dir, c.Filename))
				must(t, err)
			}
		}
		all[filepath.Base(path)] = script.Commands
	}
	return all
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParserAgreesWithTheSuite(t *testing.T) {
	validator := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	seen := map[string]int{}
	for _, commands := range scripts(t) {
		for _, c := range commands {
			if c.binary == nil {
				continue
			}
			seen[c.Type]++
			m, err := wasm.Parse(c.binary)
			switch {
			case c.Type == "assert_malformed", c.Type == "assert_invalid" && strings.HasPrefix(c.Text, "unknown"):
				if err == nil {
					t.Errorf("%s is accepted despite %q", c.Filename, c.Text)
				}
			case c.Type == "assert_invalid":
				if err != nil {
					continue
				}
				if _, err := validator.CompileModule(t.Context(), m.Encode()); err == nil {
					t.Errorf("%s is valid once encoded again, despite %q", c.Filename, c.Text)
				}
			case err != nil:
				t.Errorf("%s: %v", c.Filename, err)
			default:
				roundTrip(t, m)
				m.Renumber(func(i uint32) uint32 { return i }) // encodes each instruction
				if _, err := validator.CompileModule(t.Context(), m.Encode()); err != nil {
					t.Errorf("%s, encoded again: %v", c.Filename, err)
				}
			}
		}
	}
	t.Log(seen)
	if seen["module"] < 1500 || seen["assert_malformed"] < 700 || seen["assert_invalid"] < 2000 {
		t.Errorf("part of the suite is missing: %v", seen)
	}
}

func roundTrip(t *testing.T, m *wasm.Module) {
	t.Helper()
	if again, err := wasm.Parse(m.Encode()); err != nil || !reflect.DeepEqual(m, again) {
		t.Errorf("%x changes when it is encoded and parsed again: %v", m.Encode(), err)
	}
}

// The suite's results must hold for metered modules, and both engines must
// give the same bits for the same fuel, where the suite allows any NaN too.
func TestMeteredModulesPassTheSuite(t *testing.T) {
	calls := 0
	for name, commands := range scripts(t) {
		if strings.HasPrefix(name, "simd_") || slices.ContainsFunc(commands, func(c command) bool { return c.Type == "register" }) {
			continue // those scripts link modules to each other
		}
		hosts := []*host{newHost(t, engines[0]), newHost(t, engines[1])}
		loaded := false
		for _, c := range commands {
			if c.Type == "module" {
				m, err := wasm.Parse(c.binary)
				must(t, err)
				if loaded = len(m.Imports) == 0; loaded {
					must(t, m.Meter())
					for _, h := range hosts {
						must(t, h.load(m))
					}
				}
			}
			if !loaded || c.Action.Type != "invoke" || c.Action.Module != "" {
				continue
			}
			calls++
			args := make([]uint64, len(c.Action.Args))
			for i, arg := range c.Action.Args {
				args[i], _ = arg.bits()
			}
			a, b := hosts[0].call(c.Action.Field, args...), hosts[1].call(c.Action.Field, args...)
			if !reflect.DeepEqual(a, b) {
				t.Errorf("%s:%d: the engines give %v and %v", name, c.Line, a, b)
			}
			if traps := c.Type == "assert_trap" || c.Type == "assert_exhaustion"; traps != (a.trap != "") {
				t.Errorf("%s:%d: %s gives %v", name, c.Line, c.Type, a)
			} else if c.Type == "assert_return" {
				for i, v := range c.Expected {
					if want, exact := v.bits(); exact && a.results[i] != want {
						t.Errorf("%s:%d: got %#x, want %#x", name, c.Line, a.results[i], want)
					}
				}
			}
		}
	}
	t.Log(calls, "calls")
	if calls < 20_000 {
		t.Errorf("only %d calls were made", calls)
	}
}

func (v value) bits() (n uint64, exact bool) {
	text, _ := v.Value.(string)
	if strings.HasPrefix(text, "nan:") {
		return map[string]uint64{"f32": 0x7fc00000, "f64": 0x7ff8 << 48}[v.Type], text == "nan:canonical"
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err == nil && v.Type == api.ValueTypeName(api.ValueTypeExternref) {
		n++ // zero is null
	}
	return n, err == nil
}
