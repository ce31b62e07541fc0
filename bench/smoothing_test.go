package bench_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/smooth"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/lab"
)

func smoothedGate(facts, keys string, f *model.File) *policy.Policy {
	return orPanic(policy.Parse("policy.yaml", oneRule(facts, "{model: m}, smooth: {"+keys+"}"), policy.Files{"m": string(orPanic(f.Marshal()))}.Read))
}

// BenchmarkSmoothing sets the gathering and deciding of an allow over 8 branches
// beside its forward passes and noise, for a 16-128-128-1 network.
func BenchmarkSmoothing(b *testing.B) {
	const branches, samples, numbers = 8, 2000, 6
	facts := "version: 1\nfacts:\n  r:\n    doubt: {faults: 1, drift: 0.1}\n    fields:\n"
	var fields []model.Field
	record := map[string]any{}
	for i, values := range [][]any{{"a", "b", "c"}, {"a", "b", "c", "d"}, {"a", "b", "c"}, numbers + 2: nil} {
		name, field := fmt.Sprint("f", i), model.Field{Name: fmt.Sprint("r.f", i), Values: values}
		if values == nil {
			facts, field.Scale, record[name] = facts+"      "+name+": {}\n", 1, orPanic(strictjson.Parse([]byte("0.5")))
		} else {
			facts, record[name] = facts+fmt.Sprintf("      %s: {values: %s, swaps: all}\n", name, strings.ReplaceAll(fmt.Sprint(values), " ", ", ")), "a"
		}
		fields = append(fields, field)
	}
	f := randomNetwork(rand.New(rand.NewPCG(1, 2)), fields)
	f.Layers[2].Bias[0] = 5 // so that every vote is for yes
	m, call := orPanic(f.Load()), &policy.Call{Tool: "bank/pay"}
	scores, records := make([]float32, samples), make([]float64, samples*len(fields))
	// With so little noise, no look before the last can pass.
	for _, c := range []struct{ name, keys string }{{"all-samples", "horizon: 10, noise: 0.4"}, {"stopping-early", "horizon: 100000"}} {
		b.Run(c.name, func(b *testing.B) {
			gate := smoothedGate(facts, c.keys, f)
			given := orPanic(gate.Given(call.Tool, map[string]any{"r": record}, nil))
			best := inTurns(b, func() {
				if d := gate.Decide(call, gate.Gather(call, given, lab.Offline{})); d.Verdict != action.Allow {
					b.Fatal(d.Reason)
				}
			}, func() {
				smooth.NewNoise("once, since the branches share it").First(samples * numbers)
				for range branches {
					m.Score(scores, records)
				}
			})
			b.ReportMetric(best[0]/1e6, "decision-ms")
			b.ReportMetric(best[1]/1e6, "bare-ms")
			b.ReportMetric(best[0]/best[1], "decision/bare")
		})
	}
}
