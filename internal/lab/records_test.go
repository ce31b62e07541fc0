package lab_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/lab"
)

// readAll gives each record on a line, and then the error.
func readAll(p *policy.Policy, input string, f lab.Format) string {
	var out []byte
	err := lab.ReadRecords(p, iotest.HalfReader(strings.NewReader(input)), f)(func(r *lab.Record) error {
		out = fmt.Appendf(out, "%s %s\n", r.Call.Tool, strictjson.AppendCanonical(nil, append([]any{r.Call.Args, r.Facts}, r.Extra...)))
		return nil
	})
	if err != nil {
		return string(out) + err.Error()
	}
	return string(out)
}

const cleanCSV = "source,score,args.amount\ncredit_check,1,1234\nsanctions_screen,0.46,40.5\n"

func savedForms() map[string]string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanCSV, ",", "\t"))
	return map[string]string{
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(cleanCSV, "\n", "\r"),
		"UTF-16":         wide,
		"decimal commas": "source;score;args.amount\ncredit_check;1;1.234\nsanctions_screen;0,46;40,5\n",
		"quoted commas":  "source,score,args.amount\ncredit_check,1,1.234\nsanctions_screen,\"0,46\",\"40,5\"",
		"thousands":      "source,score,args.amount\ncredit_check,1.00,\"$1,234\"\nsanctions_screen,.46,4.05E+01\n",
		"sep":            "sep=:\n" + strings.ReplaceAll(cleanCSV, ",", ":"),
		"title and gaps": "Scores, May,,\n,,\n Risk.Source , SCORE ,Args.Amount,,\n\ncredit_check, 1 ,1 234,,\n,,,,\nsanctions_screen,0.46,40.5,,\n",
		"bare names":     strings.Replace(cleanCSV, "source,score,args.amount", "Source,Risk score,AMOUNT", 1),
		"joined":         strings.Replace(cleanCSV, "sanc", "\ufeffsource,score,args.amount\nsanc", 1),
		"other columns":  ",note,source,score,args.amount\n0,\"caf\xe9\n\",credit_check,1,1234\n1,,sanctions_screen,0.46,40.5\n",
		"JSON Lines": `{"args":{"amount":1234},"facts":{"risk":{"source":"credit_check","score":1}}}` + "\n\n" +
			`{"tool":"bank/pay","args":{"amount":40.5},"facts":{"risk":{"source":"sanctions_screen","score":0.46}}}`,
	}
}

func TestRecordsAsPeopleSaveThem(t *testing.T) {
	p := parse(t, bank)
	want := readAll(p, cleanCSV, lab.Format{})
	if !strings.HasPrefix(want, `bank/pay [{"amount":1234},{"risk":{"score":1,"source":"credit_check"}}]`+"\n") || strings.Count(want, "\n") != 2 {
		t.Fatal(want)
	}
	for name, input := range savedForms() {
		if got := readAll(p, input, lab.Format{}); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestRecordsOptionsAndAmbiguities(t *testing.T) {
	p := parse(t, bank)
	const head = "source;score;args.amount\n"
	for _, c := range []struct {
		input  string
		format lab.Format
		want   string
	}{
		{head + "credit_check;1;1.234", lab.Format{}, `line 2: args.amount is "1.234", which may be 1.234 or 1234; say which`},
		{head + "credit_check;1;1.234", lab.Format{Decimal: ','}, `"amount":1234`},
		{"source,score,args.amount\ncredit_check,1,\"1,234\"", lab.Format{}, "may be 1234 or 1.234"},
		{head + "credit_check;0,5;1\ncredit_check;0.5;1", lab.Format{}, `line 3: risk.score is "0.5", which does not fit the decimal mark ','`},
		{head + "credit_check;46%;1", lab.Format{}, "a share of 1 or of 100"},
		{head + "credit_check;low;1", lab.Format{}, "is not a number"},
		{head + "credit_check;#N/A;007", lab.Format{}, `[{"amount":"007"},{"risk":{"source":"credit_check"}}]`},
		{head + ";;(5)", lab.Format{}, `[{"amount":-5},{}]`},
		{head + "cr\xe9dit;1;1", lab.Format{}, "save the file as CSV UTF-8"},
		{"source,score\ncredit_check,0,46", lab.Format{}, "line 2 has 3 cells, and the header has 2"},
		{"source,score\n\"credit_check,1\n" + strings.Repeat("credit_check,1\n", 200_000), lab.Format{}, "a quote that is never closed"},
		{"source,score,risk.score\n", lab.Format{}, `"score" and "risk.score" could both be risk.score`},
		{"source,score,now\ncredit_check,1,01/02/2030", lab.Format{}, "which part is the month"},
		{"ID,risk_score\n1,0.5", lab.Format{}, `no column "risk.source", only "ID, risk_score"`},
		{"ID,risk_score,bad\n1,0.5,TRUE", lab.Format{Columns: map[string]string{"score": "risk_score"}, Set: map[string]string{"risk.source": "credit_check", "args.a.b": "1"}, Extra: []string{"bad"}},
			`[{"a":{"b":1}},{"risk":{"score":5e-1,"source":"credit_check"}},true]`},
		{cleanCSV, lab.Format{Set: map[string]string{"risk.scor": "1"}}, `nothing is called "risk.scor"`},
		{`{"bad":0}`, lab.Format{Extra: []string{"bad"}}, `,0]`},
		{`{"bad":0}`, lab.Format{}, `line 1: unknown key "bad"`},
		{"```jsonl\n{}\n```", lab.Format{}, "line 1: JSON Lines can have no comment and no Markdown fence"},
		{"// exported\n{}", lab.Format{}, "line 1: JSON Lines can have no comment"},
		{"# exported\n" + head + "credit_check;1;7", lab.Format{}, `"amount":7`},
		{"PK\x03\x04", lab.Format{}, "save it as CSV"},
		{"", lab.Format{}, "no header"},
	} {
		if got := readAll(p, c.input, c.format); !strings.Contains(got, c.want) {
			t.Errorf("%.80q: got %.300s, want %s", c.input, got, c.want)
		}
	}
}

// Whatever is read must be JSON, since the policy takes numbers on trust.
func FuzzRecords(f *testing.F) {
	for _, input := range savedForms() {
		f.Add(input)
	}
	p := parse(f, bank)
	f.Fuzz(func(t *testing.T, input string) {
		_ = lab.ReadRecords(p, strings.NewReader(input), lab.Format{})(func(r *lab.Record) error {
			text := strictjson.AppendCanonical(nil, []any{r.Call.Args, r.Facts})
			if _, err := strictjson.Parse(text); err != nil && !strings.Contains(err.Error(), "case") {
				t.Errorf("%s: %v", text, err)
			}
			return nil
		})
	})
}

func TestTimesAsPeopleWriteThem(t *testing.T) {
	const head = "source;score;now\ncredit_check;1;"
	for _, input := range []string{head + "2030/03/14", head + "14 Mar 2030", head + "14-Mar-2030", head + "March 14, 2030", `{"now":"2030-03-14 00:00:00Z"}`} {
		var got time.Time
		err := lab.ReadRecords(parse(t, bank), strings.NewReader(input), lab.Format{})(func(r *lab.Record) error { got = r.Call.Now; return nil })
		if err != nil || !got.Equal(time.Date(2030, 3, 14, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: got %v, %v", input, got, err)
		}
	}
}
