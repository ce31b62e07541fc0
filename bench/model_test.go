package bench_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/model"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/lab"
	"github.com/proviso-gate/proviso/internal/lab/train"
)

// randomNetwork has the shape 16-128-128-1.
func randomNetwork(random *rand.Rand, fields []model.Field) *model.File {
	f, inputs := &model.File{Version: model.Version, Fields: fields}, 16
	for _, units := range []int{128, 128, 1} {
		l := model.Layer{Activation: model.ReLU}
		for range units {
			row := make([]float32, inputs)
			for i := range row {
				row[i] = float32(random.NormFloat64() / math.Sqrt(float64(inputs)))
			}
			l.Weights, l.Bias = append(l.Weights, row), append(l.Bias, float32(random.NormFloat64()/10))
		}
		f.Layers, inputs = append(f.Layers, l), units
	}
	f.Layers[2].Activation = model.Linear
	return f
}

// inTurns runs each function in turn, and returns each one's best time.
func inTurns(b *testing.B, runs ...func()) []float64 {
	best := make([]float64, len(runs))
	for b.Loop() {
		for i, run := range runs {
			start := time.Now()
			run()
			if took := float64(time.Since(start)); best[i] == 0 || took < best[i] {
				best[i] = took
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	return best
}

// BenchmarkKernel scores 2,000 samples, beside gonum's float32 products.
func BenchmarkKernel(b *testing.B) {
	const samples = 2000
	random, fields := rand.New(rand.NewPCG(1, 2)), make([]model.Field, 16)
	for i := range fields {
		fields[i] = model.Field{Name: fmt.Sprint(i), Scale: 1}
	}
	general := func(rows, cols int) blas32.General {
		return blas32.General{Rows: rows, Cols: cols, Stride: cols, Data: make([]float32, rows*cols)}
	}
	f, records, scores := randomNetwork(random, fields), make([]float64, 16*samples), make([]float32, samples)
	m, units := orPanic(f.Load()), []blas32.General{general(samples, 16)}
	for i := range records {
		records[i] = random.NormFloat64()
		units[0].Data[i] = float32(records[i])
	}
	var rows, columns []blas32.General // either may be the faster
	for _, l := range f.Layers {
		r, c := general(len(l.Bias), len(l.Weights[0])), general(len(l.Weights[0]), len(l.Bias))
		for j, row := range l.Weights {
			for i, w := range row {
				r.Data[j*r.Stride+i], c.Data[i*c.Stride+j] = w, w
			}
		}
		rows, columns, units = append(rows, r), append(columns, c), append(units, general(samples, len(l.Bias)))
	}
	gonum := func(weights []blas32.General, turn blas.Transpose) func() {
		return func() {
			for k, l := range f.Layers {
				out := units[k+1]
				for i := range samples {
					copy(out.Data[i*out.Stride:], l.Bias)
				}
				blas32.Gemm(blas.NoTrans, turn, 1, units[k], weights[k], 1, out)
				for i := 0; l.Activation == model.ReLU && i < len(out.Data); i++ {
					out.Data[i] = max(out.Data[i], 0)
				}
			}
		}
	}
	for _, cores := range []int{1, runtime.NumCPU()} {
		b.Run(fmt.Sprint("cores=", cores), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			best := inTurns(b, func() { m.Score(scores, records) }, gonum(rows, blas.Trans), gonum(columns, blas.NoTrans))
			for i, want := range units[3].Data {
				if math.Abs(float64(scores[i]-want)) > 1e-4 {
					b.Fatalf("sample %d scores %v, and %v by gonum", i, scores[i], want)
				}
			}
			b.ReportMetric(best[0]/1e6, "proviso-ms")
			b.ReportMetric(min(best[1], best[2])/1e6, "gonum-ms")
			b.ReportMetric(min(best[1], best[2])/best[0], "gonum/proviso")
		})
	}
}

// BenchmarkLipschitz sets whole decisions over 8 branches beside one batch of 8
// forward passes: for a 16-128-128-1 network, and for one that was trained.
func BenchmarkLipschitz(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	facts := strings.Replace(decideFacts, "risk:", "r:", 1)
	facts = strings.Replace(facts, "      score:", "      a: {}\n      b: {}\n      c: {}\n      score:", 1)
	var lines []string
	for range 1000 {
		pick := func(words ...string) string { return words[random.IntN(len(words))] }
		lines = append(lines, fmt.Sprintf(`{"facts":{"r":{"source":%q,"region":%q,"entity":%q,"score":%.6f,"exposure":%.6f,"confidence":%.6f,"a":0,"b":0,"c":0}}}`,
			pick("credit", "sanctions", "monitor"), pick("home", "eu", "far", "listed"), pick("person", "firm", "bank"),
			0.7*random.Float64(), random.Float64(), 0.4+0.6*random.Float64()))
	}
	rule := strings.NewReplacer("risk.", "r.", " && args.amount <= 5000", "").Replace(decideCEL)
	tables := "tables: " + strings.Join(strings.Fields(decideTables), " ") + "\n"
	lesson := orPanic(policy.ParseLesson("policy.yaml", oneRule(facts+tables, fmt.Sprintf("%q", rule)), nil, "r"))
	trained := orPanic(train.Train(b.Context(), lesson, lab.ReadRecords(lesson.Policy, strings.NewReader(strings.Join(lines, "\n")), lab.Format{}), train.Options{}))
	b.Logf("the trained network: %+v", *trained.Fidelity)
	wide := randomNetwork(random, append([]model.Field{{Name: "r.a", Scale: 1}, {Name: "r.b", Scale: 1}, {Name: "r.c", Scale: 1}}, trained.Fields...))
	wide.Layers[2].Bias[0] = 20 // so that the global bound allows

	for _, name := range []string{"wide", "trained"} {
		f := map[string]*model.File{"wide": wide, "trained": trained}[name]
		gate, m, call := gateOf(facts, f), orPanic(f.Load()), &policy.Call{Tool: "bank/pay"}
		byVerdict := map[string][]policy.Facts{}
		for _, line := range lines {
			given := orPanic(gate.Given(call.Tool, orPanic(strictjson.ParseObject([]byte(line)))["facts"].(map[string]any), nil))
			d := gate.Decide(call, given)
			verdict := d.Verdict.String()
			if d.Verdict == action.Allow && *d.Radius == 0.1 { // just the drift
				verdict = "allow-tightened"
			}
			byVerdict[verdict] = append(byVerdict[verdict], given)
		}
		for _, verdict := range slices.Sorted(maps.Keys(byVerdict)) {
			b.Run(name+"/"+verdict, func(b *testing.B) {
				cases := byVerdict[verdict]
				cases, scores, records := cases[:min(len(cases), 100)], make([]float32, 8), make([]float64, 8*len(m.Fields))
				best := inTurns(b, func() {
					for _, given := range cases {
						gate.Decide(call, given)
					}
				}, func() {
					for range cases {
						m.Score(scores, records)
					}
				})
				b.ReportMetric(100*float64(len(byVerdict[verdict]))/float64(len(lines)), "%")
				b.ReportMetric(best[0]/float64(len(cases)), "decision-ns")
				b.ReportMetric(best[1]/float64(len(cases)), "passes-ns")
				b.ReportMetric(best[0]/best[1], "decision/passes")
			})
		}
	}
}
