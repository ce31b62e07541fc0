package lab_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// setting is a policy as the CAGE test vectors describe it.
type setting struct {
	Exact    bool `json:"exact_arithmetic"`
	Numeric  []struct{ Name string }
	Discrete []struct {
		Name          string
		Values, Swaps json.RawMessage
	}
	Rules []struct {
		Action string
		When   map[string]json.RawMessage
		All    []struct {
			W  []json.Number
			Op string
			B  json.Number
		}
	}
}

type vector struct {
	ID       int
	Action   string
	S, X     []json.RawMessage
	D        int
	Eps      float64
	Cat      string
	CatExact string `json:"cat_exact"`
	Fragile  bool
}

var letters = map[action.Category]string{action.Unsafe: "U", action.Fault: "A", action.Drift: "B", action.Joint: "C", action.Robust: "R"}

// The ways in which a setting is written.
var forms = []string{"allow rules", "deny rules", "Rego"}

// policy writes the setting in our format. A state without a rule is allowed.
// Its rules become one allow rule for each action, or a deny rule each, or in
// Rego, the members of a deny set for each action.
func (s setting) policy(t *testing.T, form string) *policy.Policy {
	var out strings.Builder
	files := policy.Files{}
	out.WriteString("version: 1\nfacts:\n  r:\n    fields:\n")
	for _, f := range s.Discrete {
		fmt.Fprintf(&out, "      %s: {values: %s, swaps: %s}\n", f.Name, f.Values, f.Swaps)
	}
	for _, f := range s.Numeric {
		fmt.Fprintf(&out, "      %s: {}\n", f.Name)
	}
	out.WriteString("rules:\n")
	chains := map[string]string{}
	for i, r := range s.Rules {
		when, all := []string{"true"}, []string{"true"}
		for name, value := range r.When {
			when = append(when, fmt.Sprintf("r.%s == %s", name, value))
		}
		for _, c := range r.All {
			var terms []string
			for i, w := range c.W {
				terms = append(terms, fmt.Sprintf("%s * r.%s", w, s.Numeric[i].Name))
			}
			all = append(all, fmt.Sprintf("%s %s %s", strings.Join(terms, " + "), c.Op, c.B))
		}
		state, safe := strings.Join(when, " && "), strings.Join(all, " && ")
		switch form {
		case "allow rules":
			chains[r.Action] += fmt.Sprintf("%s ? %s : ", state, safe)
		case "deny rules":
			fmt.Fprintf(&out, "  - {tools: [t/%s], needs: [r], deny: '%s && !(%s)'}\n", r.Action, state, safe)
			chains[r.Action] = ""
		default:
			inRego := strings.NewReplacer("true && r.", "r.", " && ", ";\n")
			files[r.Action] += fmt.Sprintf("deny contains %q if {\n%s\nnot safe%d\n}\nsafe%[3]d if {\n%s\n}\n", state, inRego.Replace(state), i, inRego.Replace(safe))
		}
	}
	for name, chain := range chains {
		fmt.Fprintf(&out, "  - {tools: [t/%s], needs: [r], allow: '%strue'}\n", name, chain)
	}
	for name, rules := range files {
		files[name] = "package gate\nimport input.r\n" + rules
		fmt.Fprintf(&out, "  - {tools: [t/%s], needs: [r], allow: {rego: %[1]s, query: count(data.gate.deny) == 0}}\n", name)
	}
	p, err := policy.Parse("policy.yaml", []byte(out.String()), files.Read)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (s setting) line(v vector) string {
	var fields []string
	for i, f := range s.Discrete {
		fields = append(fields, fmt.Sprintf("%q:%s", f.Name, v.S[i]))
	}
	for i, f := range s.Numeric {
		fields = append(fields, fmt.Sprintf("%q:%s", f.Name, v.X[i]))
	}
	return fmt.Sprintf(`{"tool":"t/%s","facts":{"r":{%s}},"doubt":{"r":{"faults":%d,"drift":%v}}}`+"\n", v.Action, strings.Join(fields, ","), v.D, v.Eps)
}

func load(t *testing.T, path string) (s setting, vectors []vector) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err == nil {
		data, err = os.ReadFile(strings.Replace(path, ".policy.json", ".records.jsonl", 1))
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); err == nil && decoder.More(); {
		vectors = append(vectors, vector{})
		err = decoder.Decode(&vectors[len(vectors)-1])
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, vectors
}

// A fragile record is one whose category turns on the last places of a number.
// Those may differ from the exact category, but never toward an allow.
func TestCAGEVectors(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "vectors/cage"), "*.policy.json"))
	for _, form := range forms {
		total, fragile, differing := 0, 0, map[string]int{}
		for _, path := range paths {
			s, vectors := load(t, path)
			var input strings.Builder
			for _, v := range vectors {
				input.WriteString(s.line(v))
			}
			for i, d := range answers(t, s.policy(t, form), input.String()) {
				v, got := vectors[i], letters[d.Category]
				total++
				switch {
				case (d.Verdict == action.Allow) != (got == "R") || (d.Witness != nil) != strings.ContainsAny(got, "ABC") ||
					(!v.Fragile || s.Exact) && got != v.Cat || v.Fragile && got == "R" && v.CatExact != "R":
					t.Fatalf("%s as %s, record %d: want %s (exactly %s), got %+v", filepath.Base(path), form, v.ID, v.Cat, v.CatExact, d)
				case v.Fragile:
					if fragile++; got != v.CatExact {
						differing[fmt.Sprintf("%s (%s) as %s", v.CatExact, v.Cat, d.Category)]++
					}
				}
			}
		}
		if total != 32_400 {
			t.Errorf("%d records were decided", total)
		}
		matching := fragile
		for _, n := range differing {
			matching -= n
		}
		t.Logf("%s: %d of %d fragile records have their exact category; the others: %v", form, matching, fragile, differing)
	}
}
