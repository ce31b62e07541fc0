package lab_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/lab"
	"github.com/proviso-gate/proviso/internal/testenv"
)

const bank = `version: 1
facts:
  risk:
    fields:
      source: {values: [credit_check, sanctions_screen], swaps: all}
      score:  {range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables:
  limit: {credit_check: 0.60, sanctions_screen: 0.52}
rules:
  - name: pay
    tools: [bank/pay]
    needs: {risk: args.customer}
    allow: risk.score <= tables.limit[risk.source] && args.amount <= 5000
  - name: office
    tools: [bank/close]
    allow: now.getHours() == 12 && mandate.labels.team == "é" && mandate.depth == 1
`

const joint = `{"tool":"bank/pay","args":{"amount":40},"facts":{"risk":{"source":"credit_check","score":0.46}}}`

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func parse(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte(src), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func answers(t testing.TB, p *policy.Policy, input string) (decisions []action.Decision) {
	t.Helper()
	var out bytes.Buffer
	if err := lab.Decide(p, strings.NewReader(input), &out, noon); err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(out.Bytes()) {
		decisions = append(decisions, action.Decision{})
		if err := json.Unmarshal(line, &decisions[len(decisions)-1]); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
	}
	return decisions
}

func decide(t testing.TB, src, input string, lines int) []action.Decision {
	t.Helper()
	decisions := answers(t, parse(t, src), input)
	if len(decisions) != lines {
		t.Fatalf("got %d answers, want %d", len(decisions), lines)
	}
	return decisions
}

func with(member string) string { return strings.TrimSuffix(joint, "}") + "," + member + "}" }

func TestWhatIf(t *testing.T) {
	const closing = `{"tool":"bank/close","mandate":{"labels":{"team":"é"},"depth":1}`
	for line, want := range map[string]action.Category{
		joint:                                   action.Joint,
		with(`"doubt":{"risk":{"faults":0}}`):   action.Robust,
		with(`"doubt":{"risk":{"drift":0.05}}`): action.Robust,
		with(`"doubt":{"risk":{"faults":0,"drift":0.2}}`): action.Drift,
		with(`"doubt":null`):                              action.Joint,
		closing + `}`:                                     action.Robust,
		closing + `,"now":"2026-01-01T12:00:00+02:00"}`:   action.Unsafe,
		`{"tool":"bank/close"}`:                           action.Unsafe,
	} {
		if got := decide(t, bank, line, 1)[0]; got.Category != want {
			t.Errorf("%s: want %s, got %+v", line, want, got)
		}
	}
	exact := strings.Replace(bank, "    doubt: {faults: 1, drift: 0.10}\n", "", 1)
	got := decide(t, exact, joint+"\n"+with(`"doubt":{"risk":{"faults":1,"drift":0.1}}`), 2)
	if got[0].Verdict != action.Allow || got[0].Radius != nil || got[1].Category != action.Joint {
		t.Errorf("a fact declared without doubt: %+v", got)
	}
}

func TestABadLineIsDeniedAndTheRestGoOn(t *testing.T) {
	score := func(text string) string { return strings.Replace(joint, "0.46", text, 1) }
	for _, c := range []struct{ line, want string }{
		{"not json", "line 1 cannot be judged: invalid JSON"},
		{"[" + joint + "]", "expected a JSON object"},
		{joint + joint, "more text"},
		{joint + "\r" + joint, "carriage return alone"},
		{"{\"tool\":\"\xff\"}", "invalid JSON"},
		{`{}`, "names no tool"},
		{`{"tool":"pay"}`, "write server/name"},
		{`{"tool":7}`, "tool must be a string"},
		{`{"tool":"bank/pay","args":[]}`, "args must be an object"},
		{`{"tool":"bank/other"}`, "no rule allows bank/other"},
		{`{"tool":"bank/pay","args":{"amount":1}}`, "needs risk, which is missing"},
		{with(`"tool":"bank/close"`), "appears twice"},
		{with(`"Tool":"bank/close"`), "differ only in case"},
		{with(`"dout":{}`), `did you mean "doubt"?`},
		{with(`"now":"today"`), "write a time as in"},
		{with(`"mandate":{"lables":{}}`), `did you mean "labels"?`},
		{with(`"doubt":{"rsik":{"faults":0}}`), `did you mean "risk"?`},
		{with(`"doubt":{"risk":{"drfit":0}}`), `did you mean "drift"?`},
		{with(`"doubt":{"risk":{"drift":-0.1}}`), "cannot be negative"},
		{with(`"doubt":{"risk":{"drift":"0"}}`), "must be a number"},
		{with(`"doubt":{"risk":{"drift":1e300}}`), "within the limits"},
		{with(`"doubt":{"risk":{"faults":-1}}`), "faults must be from 0"},
		{with(`"doubt":{"risk":{"faults":1e30}}`), "faults must be from 0"},
		{with(`"doubt":{"risk":{"faults":0.5}}`), "whole number"},
		{score("NaN"), "invalid JSON"},
		{score("-1e999"), "out of range"},
		{score(`"NaN"`), "expected a finite number, got a string"},
		{score("null"), "got null"},
		{score("-0.1"), "outside its range of 0 to 1"},
		{score(`0.1,"scroe":0.1`), `did you mean "score"?`},
		{strings.Replace(joint, `,"score":0.46`, "", 1), "the field score is missing"},
		{strings.Replace(joint, "credit_check", "credit_chek", 1), `did you mean "credit_check"?`},
		{strings.Repeat("[", 1e6), "nested deeper than the limit"},
		{strings.Repeat("x", lab.MaxLine+1), "longer than the limit of 64 MiB"},
	} {
		got := decide(t, bank, c.line+"\n"+joint, 2)
		if got[0].Verdict != action.Deny || !strings.Contains(got[0].Reason, c.want) || got[1].Category != action.Joint {
			t.Errorf("%.100s: want %q, got %+v", c.line, c.want, got)
		}
	}
}

func TestInputAsPeopleSaveIt(t *testing.T) {
	clean := joint + "\n" + `{"tool":"bank/close","mandate":{"labels":{"team":"é"},"depth":1}}` + "\n"
	wide := func(text string, high int) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			out = append(out, byte(unit>>(8*high)), byte(unit>>(8-8*high)))
		}
		return string(out)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, input := range map[string]string{
		"BOM and CRLF":     "\ufeff" + crlf,
		"no final newline": strings.TrimSpace(clean),
		"blank lines":      "\n \n" + strings.ReplaceAll(clean, "\n", "\n\t\r\n"),
		"joined files":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\n\ufeff"),
		"UTF-16LE":         wide("\ufeff"+crlf, 0),
		"UTF-16BE":         wide("\ufeff"+crlf, 1),
		"UTF-16, no BOM":   wide(clean, 0),
	} {
		if got := decide(t, bank, input, 2); got[0].Category != action.Joint || got[1].Verdict != action.Allow {
			t.Errorf("%s: %+v", name, got)
		}
	}
	decide(t, bank, "", 0)
	decide(t, bank, "x", 1)
}

func TestEachAnswerComesBeforeTheNextLine(t *testing.T) {
	in, ask := io.Pipe()
	hear, out := io.Pipe()
	done, p := make(chan error), parse(t, bank)
	go func() { done <- lab.Decide(p, in, out, noon) }()
	for replies, i := bufio.NewReader(hear), 0; i < 3; i++ {
		if _, err := io.WriteString(ask, joint+"\n"); err != nil {
			t.Fatal(err)
		}
		if reply, _ := replies.ReadString('\n'); !strings.Contains(reply, `"joint"`) {
			t.Fatalf("got %q", reply)
		}
	}
	if err := errors.Join(ask.Close(), <-done); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedReadIsAnError(t *testing.T) {
	var out bytes.Buffer
	input := io.MultiReader(strings.NewReader(joint+"\n"+joint[:20]), iotest.ErrReader(io.ErrClosedPipe))
	if err := lab.Decide(parse(t, bank), input, &out, noon); !errors.Is(err, io.ErrClosedPipe) || strings.Count(out.String(), "\n") != 1 {
		t.Errorf("got %v after %q", err, &out)
	}
}

func FuzzDecide(f *testing.F) {
	f.Add(joint)
	f.Add(with(`"doubt":{"risk":{"faults":2,"drift":1e-9}},"now":"2026-01-01T00:00:00Z","mandate":{"id":"m","labels":{"a":"b"}}`))
	f.Add(`{"tool":"bank/pay","args":{"amount":5e3},"facts":{"risk":{"source":"credit_check","score":0.42000000000000000001}}}`)
	p := parse(f, bank)
	f.Fuzz(func(t *testing.T, line string) {
		for _, d := range answers(t, p, line) {
			if d.Reason == "" || (d.Verdict == action.Allow) != (d.Category == action.Robust) {
				t.Errorf("got %+v", d)
			}
		}
	})
}

func TestTheManualsPoliciesDrawNoWarning(t *testing.T) {
	var manual []byte
	for _, page := range []string{"policy-tools.md", "policy.md"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "reference", page))
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(version: 1\n[fr].*?)```").FindAllSubmatch(manual, -1)
	if len(blocks) == 0 {
		t.Fatal("the pages have no policy")
	}
	for _, block := range blocks {
		if warnings := parse(t, string(block[1])).Warnings(); len(warnings) > 0 {
			t.Error(warnings)
		}
	}
}
