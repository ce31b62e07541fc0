package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/lab"
	"github.com/proviso-gate/proviso/internal/lab/train"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// cageSetting is one of the CAGE authors' policies, with its natural records.
type cageSetting struct {
	facts, rule string
	fields      []string
	lines       []string
	robust      []bool // by the authors' labels
}

func readSetting(dir, name string) (s cageSetting) {
	var stored struct {
		Numeric  []struct{ Name string }
		Discrete []struct {
			Name          string
			Values, Swaps json.RawMessage
		}
		Rules []struct {
			When map[string]string
			All  []struct {
				W  []float64
				Op string
				B  float64
			}
		}
	}
	orPanic(0, json.Unmarshal(orPanic(os.ReadFile(filepath.Join(dir, name+".policy.json"))), &stored))
	s.facts = "version: 1\nfacts:\n  r:\n    doubt: {faults: 1, drift: 0.1}\n    fields:\n"
	for _, f := range stored.Discrete {
		s.facts, s.fields = s.facts+fmt.Sprintf("      %s: {values: %s, swaps: %s}\n", f.Name, f.Values, f.Swaps), append(s.fields, "r."+f.Name)
	}
	for _, f := range stored.Numeric {
		s.facts, s.fields = s.facts+fmt.Sprintf("      %s: {}\n", f.Name), append(s.fields, "r."+f.Name)
	}
	for _, r := range stored.Rules {
		for field, value := range r.When {
			s.rule += fmt.Sprintf("r.%s == %q && ", field, value)
		}
		for _, c := range r.All {
			for i, w := range c.W {
				s.rule += fmt.Sprintf("%v * r.%s + ", w, stored.Numeric[i].Name)
			}
			s.rule += fmt.Sprintf("0 %s %v && ", c.Op, c.B)
		}
		s.rule += "true || "
	}
	s.rule = "'" + s.rule + "false'"
	for line := range bytes.Lines(orPanic(os.ReadFile(filepath.Join(dir, name+".records.jsonl")))) {
		var v struct {
			Kind, Cat string
			S, X      []any
		}
		if orPanic(0, json.Unmarshal(line, &v)); v.Kind == "natural" {
			fields := map[string]any{}
			for i, value := range append(v.S, v.X...) {
				fields[s.fields[i][2:]] = value
			}
			s.lines, s.robust = append(s.lines, fmt.Sprintf(`{"facts":{"r":%s}}`, orPanic(json.Marshal(fields)))), append(s.robust, v.Cat == "R")
		}
	}
	return s
}

func oneRule(facts, allow string) []byte {
	return fmt.Appendf(nil, "%srules: [{name: r, tools: [bank/pay], needs: [r], allow: %s}]", facts, allow)
}

func gateOf(facts string, f *model.File) *policy.Policy {
	return orPanic(policy.Parse("policy.yaml", oneRule(facts, "{model: m}"), policy.Files{"m": string(orPanic(f.Marshal()))}.Read))
}

// BenchmarkLearnedSettings trains from each setting's rule on every other natural
// record, with all its fields, and holds the gate against the authors' labels of
// the rest. Each round has its own seed.
func BenchmarkLearnedSettings(b *testing.B) {
	dir := testenv.Shared(b, "vectors/cage")
	for _, name := range []string{"opa_finance", "opa_sre", "opa_fraud_credit", "psd2_low_value", "psd2_tra", "aml_ctr", "nab_cpu"} {
		b.Run(name, func(b *testing.B) {
			s := readSetting(dir, name)
			var halves [2]string
			for i, line := range s.lines {
				halves[i%2] += line + "\n"
			}
			lesson := orPanic(policy.ParseLesson("policy.yaml", oneRule(s.facts, s.rule), nil, "r"))
			for seed := uint64(1); b.Loop(); seed++ {
				f := orPanic(train.Train(b.Context(), lesson, lab.ReadRecords(lesson.Policy, strings.NewReader(halves[0]), lab.Format{}), train.Options{Fields: s.fields, Seed: seed}))
				measure := func(name string, gate *policy.Policy) {
					robust, allowed, wrong := 0, 0, 0
					orPanic(0, lab.ReadRecords(gate, strings.NewReader(halves[1]), lab.Format{})(func(r *lab.Record) error {
						good := s.robust[2*r.Line-1]
						if good {
							robust++
						}
						facts := gate.Gather(&r.Call, orPanic(gate.Given(r.Call.Tool, r.Facts, nil)), lab.Offline{Fixed: fmt.Sprint(seed, r.Line)})
						if gate.Decide(&r.Call, facts).Verdict == action.Allow {
							if allowed++; !good {
								wrong++
							}
						}
						return nil
					}))
					b.Logf("seed %d, %s: false allows %d/%d, robust allowed %d/%d (%.1f%%)", seed, name, wrong, allowed, allowed-wrong, robust, 100*float64(allowed-wrong)/float64(robust))
				}
				measure("Lipschitz", gateOf(s.facts, f))
				for _, keys := range []string{"horizon: 100000", "horizon: 100000, samples: 10000"} {
					measure("smoothed with "+keys, smoothedGate(s.facts, keys, f))
				}
			}
		})
	}
}

// BenchmarkLearnedCredit trains on half of the credit data, from its real defaults alone.
func BenchmarkLearnedCredit(b *testing.B) {
	data := orPanic(os.ReadFile(filepath.Join(testenv.Shared(b, "data/credit"), "taiwan_credit_default.csv")))
	head, _, _ := strings.Cut(string(data), "\n")
	headings := strings.Split(strings.ReplaceAll(head, `"`, ""), ",")
	facts := "version: 1\nfacts:\n  r:\n    doubt: {drift: 0.1}\n    fields:\n"
	for _, heading := range headings {
		for prefix, scale := range map[string]int{"LIMIT": 100_000, "BILL_AMT": 50_000, "PAY_AMT": 10_000, "PAY_": 1} {
			if rest, has := strings.CutPrefix(heading, prefix); has && !strings.HasPrefix(rest, "AMT") {
				facts += fmt.Sprintf("      %s: {scale: %d}\n", heading, scale)
			}
		}
	}
	lesson := orPanic(policy.ParseLesson("policy.yaml", oneRule(facts, "{model: m}"), nil, "r"))
	for _, share := range []float64{0, 0.1, 0.15} {
		b.Run(fmt.Sprint("false-allows=", share), func(b *testing.B) {
			for seed := uint64(1); b.Loop(); seed++ {
				records := lab.ReadRecords(lesson.Policy, bytes.NewReader(data), lab.Format{Extra: headings[len(headings)-1:]})
				f := orPanic(train.Train(b.Context(), lesson, records, train.Options{Labelled: true, Bad: true, FalseAllows: share, HoldOut: 0.5, Seed: seed}))
				b.Logf("seed %d: %+v", seed, *f.Fidelity)
			}
		})
	}
}
