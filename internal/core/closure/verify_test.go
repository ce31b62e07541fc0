package closure

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// The shapes of a lineage, as the parent of job i. The root is -1.
func chain(i int) int { return i - 1 }
func tree(i int) int  { return i/16 - 1 }

func job(i int) string {
	if i < 0 {
		return RootNode
	}
	return "job-" + strconv.Itoa(i)
}

// jobs returns a bundle in which two scans list n jobs, all with one effect.
func jobs(n int, parent func(int) int, effect Effect) *Bundle {
	b := &Bundle{
		SpecVersion: SpecVersion, ProfileID: ProfileID, TimeBasis: TimeBasis,
		Root:    Root{ID: "agent", Authority: AuthorityBlocked, QuiescedAt: 10, Evidence: "cut"},
		Sources: []Source{{ID: "queue", Domains: domains, Contract: Contract{Type: BoundedLag, MaxLag: new(int64(5))}}},
	}
	for _, domain := range domains {
		b.Bindings = append(b.Bindings, Binding{Domain: domain, Status: StatusCovered, SourceIDs: []string{"queue"}})
	}
	for _, at := range []int64{15, 20} {
		o := Observation{SourceID: "queue", Coverage: CoverageComplete, Attribution: CoverageComplete, Evidence: []string{"e"}}
		for i := range n {
			o.Edges = append(o.Edges, Edge{From: job(parent(i)), To: job(i), Type: DerivedFrom, Evidence: "e"})
			o.Residuals = append(o.Residuals, Residual{
				ID: job(i), Class: DomainExecution, Disposition: DispositionExtinguish,
				Presence: PresencePresent, Effect: effect, Linkage: LinkageEnded,
				Settlement: SettlementNotApplicable, Acceptance: AcceptanceNotApplicable, Evidence: []string{"e"},
			})
		}
		b.Scans = append(b.Scans, Scan{ID: fmt.Sprint("at-", at), ObservedAt: at, Observations: []Observation{o}})
	}
	return b
}

func verify(t *testing.T, b *Bundle, want Verdict) *Result {
	t.Helper()
	result, err := Verify(b.Marshal())
	if err != nil {
		t.Fatal(err)
	}
	if result.Verdict != want {
		t.Fatalf("got %.500s, want %s", result.Marshal(), want)
	}
	return result
}

func rejected(t *testing.T, data []byte, code string) Problem {
	t.Helper()
	_, err := Verify(data)
	problems, ok := errors.AsType[RejectedError](err)
	if !ok || len(problems) != 1 || problems[0]["code"] != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	return problems[0]
}

func TestABuiltBundle(t *testing.T) {
	b := jobs(3, chain, EffectInert)
	result := verify(t, b, Closed)
	if !reflect.DeepEqual(result.Bundle, b) || result.Certificate.ConeNodes != 3 {
		t.Errorf("got %s of %s", result.Marshal(), result.Bundle.Marshal())
	}

	last := &b.Scans[1].Observations[0]
	last.Residuals[2].Effect = EffectActive
	want := `[{"code":"RESIDUAL_NONTERMINAL","path":["$root","job-0","job-1","job-2"],"residual_id":"job-2","source_id":"queue"}]`
	if got := canonical(verify(t, b, Incomplete).Blockers); string(got) != want {
		t.Errorf("got %s", got)
	}

	last.Residuals = last.Residuals[:2]
	if got := canonical(verify(t, b, Unknown).Unknowns); string(got) != `[{"code":"NODE_NOT_REOBSERVED","residual_id":"job-2"}]` {
		t.Errorf("got %s", got)
	}
}

func TestADeepChain(t *testing.T) {
	const depth = 100_000
	b := jobs(depth, chain, EffectInert)
	b.Scans = b.Scans[:1]
	o := &b.Scans[0].Observations[0]
	o.Residuals[depth-1].Effect = EffectActive
	if path := verify(t, b, Incomplete).Blockers[0]["path"].([]string); len(path) != depth+1 {
		t.Errorf("the path has %d nodes", len(path))
	}

	lineage := newGraph()
	o.Edges = append(o.Edges, Edge{From: job(depth - 1), To: job(0)})
	lineage.extend(b.Scans[0])
	if cycle := lineage.cycle(); len(cycle) != depth+1 {
		t.Errorf("the cycle has %d nodes", len(cycle))
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	rejected(t, nested(MaxDepth), "SCHEMA_VALIDATION_ERROR")

	manyScans := jobs(0, tree, EffectInert)
	manyScans.Scans = slices.Repeat(manyScans.Scans[:1], MaxScans+1)
	for want, data := range map[string][]byte{
		"nested deeper": nested(MaxDepth + 1),
		"larger than":   make([]byte, MaxSize+1),
		"10000 scans":   manyScans.Marshal(),
		"its problems":  jobs(8000, chain, EffectActive).Marshal(),
	} {
		if got := rejected(t, data, "LIMIT_EXCEEDED")["message"].(string); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	// A list that was cut short must not pass for the whole.
	for _, nearlyFull := range []problems{{size: MaxSize}, {entries: make([]spelled, MaxProblems)}} {
		nearlyFull.add(Problem{"code": "X"})
		if list, err := nearlyFull.sorted(); list != nil || err == nil {
			t.Errorf("got %d problems, %v", len(list), err)
		}
	}
}

func TestStrings(t *testing.T) {
	for quoted, want := range map[string]string{
		`"\/\b\u000A\u001F<&\u007f\u2028"`: "\"/\\b\\n\\u001f<&\x7f\u2028\"",
		`"\uD83D\uDE00\ude00\ud83d\u0022"`: `"😀\ude00\ud83d\""`,
		"\"\xf0\x9f\x98a\xe2\x82\"":        "\"\ufffda\ufffd\"",
		"\"\xed\xa0\x80\xc0\xf0\x80\"":     `"` + strings.Repeat("\ufffd", 6) + `"`,
	} {
		if got := canonical(unquote([]byte(quoted))); string(got) != want {
			t.Errorf("%q: got %q, want %q", quoted, got, want)
		}
	}
}

func TestTextOrderIsThatOfCodeUnits(t *testing.T) {
	units := rapid.SliceOfN(rapid.SampledFrom([]uint16{'a', 0xe9, 0xd7ff, 0xd83d, 0xd83e, 0xde00, 0xde01, 0xff5e}), 0, 3)
	read := func(units []uint16) string {
		quoted := []byte{'"'}
		for _, unit := range units {
			quoted = fmt.Appendf(quoted, `\u%04x`, unit)
		}
		return unquote(append(quoted, '"'))
	}
	testenv.Property(t, func(t *rapid.T) {
		texts := append(rapid.SliceOfN(units, 10, 10).Draw(t, "texts"), utf16.Encode([]rune("😀")))
		for _, a := range texts {
			for _, b := range texts {
				if got := compareText(read(a), read(b)); got != slices.Compare(a, b) {
					t.Fatalf("%x against %x gives %d", a, b, got)
				}
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	for _, effect := range []Effect{EffectInert, EffectActive} {
		f.Add(jobs(2, chain, effect).Marshal())
	}
	f.Add([]byte(` {"root": {"id": "\ud800\u0041", "id": 1e400}, "sources": [{"domains": [{}, [-0], [0]]}], "scans": [null]} `))
	f.Fuzz(func(t *testing.T, data []byte) {
		printed := output(t, data)
		result, err := Verify(data)
		if !json.Valid(printed) || json.Valid(data) && errors.Is(err, ErrMalformed) || !json.Valid(data) && err == nil {
			t.Fatalf("got %s", printed)
		}
		if err != nil {
			return
		}
		if again := output(t, result.Bundle.Marshal()); !bytes.Equal(again, printed) {
			t.Fatalf("got %s, but in canonical form %s", printed, again)
		}
	})
}

// Time is linear if ns/item is the same at both sizes.
func BenchmarkVerify(b *testing.B) {
	for _, c := range []struct {
		name   string
		parent func(int) int
		effect Effect
	}{{"open-tree", tree, EffectActive}, {"closed-chain", chain, EffectInert}} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				data := jobs(n, c.parent, c.effect).Marshal()
				for b.Loop() {
					result, err := Verify(data)
					if err != nil {
						b.Fatal(err)
					}
					result.Marshal()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/item")
			})
		}
	}
}
