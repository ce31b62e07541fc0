package reconcile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

var args, _ = strictjson.ParseObject([]byte(`{"id":9007199254740993,"amount":12.5,"Note":"<é>","i":1,
	"exact":[123456789012345678901234567890,0.10000000000000001,0.1234567890123456789012,{"tiny":1e-30}]}`))

func compiled(t *testing.T, compile func(string) (*Expression, error), source string) *Expression {
	t.Helper()
	if source == "" {
		return nil
	}
	x, err := compile(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return x
}

func TestArgs(t *testing.T) {
	for _, c := range []struct{ source, accepted, want string }{
		{``, "", `{}`},
		{`{"key": key} // a comment`, "", `{"key":"k-1"}`},
		{`{"id": args.id, "note": args.Note, "second": ["a", "b"][args.i]}`, "", `{"id":9007199254740993,"note":"<é>","second":"b"}`},
		{`{"n": args.exact}`, "", `{"n":[123456789012345678901234567890,0.10000000000000001,0.1234567890123456789012,{"tiny":1e-30}]}`},
		{`{"id": accepted == null ? key : accepted.job}`, "", `{"id":"k-1"}`},
		{`{"id": accepted == null ? key : accepted.job}`, `{"job":18446744073709551617}`, `{"id":18446744073709551617}`},
		{`accepted`, `{"a":1}`, `{"a":1}`},
		{`accepted`, "", "not a map"},
		{`{"id": accepted.job}`, "", "bank/status: "},
		{`{"id": accepted.job}`, `{"job":1,"job":2}`, "cannot be read"},
		{`{"id": args.note}`, "", "only in case"},
	} {
		l := Lookup{Tool: "bank/status", Arguments: compiled(t, CompileArguments, c.source)}
		var accepted jsontext.Value
		if c.accepted != "" {
			accepted = jsontext.Value(c.accepted)
		}
		got, err := l.Args(args, "k-1", accepted)
		if string(got) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.source, got, err, c.want)
		}
	}
}

func TestRead(t *testing.T) {
	const paid, voided = `result.state == "paid"`, `result.state == "voided"`
	const gone = `{"content":[{"type":"text","text":"Gone"}],"isError":true,"_meta":{"proviso/http":{"status":410}}}`
	structured := func(object string) string { return `{"content":[],"structuredContent":` + object + `}` }
	for _, c := range []struct {
		applied, rejected, result string
		want                      action.Outcome
	}{
		{paid, voided, structured(`{"state":"paid"}`), action.Applied},
		{paid, voided, structured(`{"state":"voided"}`), action.Rejected},
		{paid, voided, structured(`{"state":"pending"}`), action.Uncertain},
		{paid, "", structured(`{"state":"voided"}`), action.Uncertain},
		{paid, "", `{"content":[{"type":"text","text":"{\"state\":\"paid\"}"}]}`, action.Applied},
		{paid, "true", structured(`{"state":"paid"}`), action.Uncertain},
		{paid, "result.absent", structured(`{"state":"paid"}`), action.Uncertain},
		{"result.state", "", structured(`{"state":"paid"}`), action.Uncertain},
		{paid, "", structured(`{"state":"voided","state":"paid"}`), action.Uncertain},
		{"true", "", "", action.Uncertain},
		{paid, "status == 410", gone, action.Uncertain},
		{"status == 200 && " + paid, `status == 410 && text == "Gone"`, gone, action.Rejected},
		{"status == 0", "", structured(`{}`), action.Applied},
		{"result.key == key && result.amount == args.amount", "", structured(`{"key":"k-1","amount":12.50}`), action.Applied},
		{"result.id == args.id", "", structured(`{"id":9007199254740992}`), action.Uncertain},
		{"result.n == args.exact[1]", "", structured(`{"n":0.10000000000000001}`), action.Applied},
		{"lists.range(9000).all(i, lists.range(9000).size() > 0) || true", "", structured(`{}`), action.Uncertain},
	} {
		l := Lookup{Applied: compiled(t, CompileCondition, c.applied), Rejected: compiled(t, CompileCondition, c.rejected)}
		if got := l.Read(args, "k-1", jsontext.Value(c.result)); got != c.want {
			t.Errorf("%s / %s of %s: got %s, want %s", c.applied, c.rejected, c.result, got, c.want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		compile      func(string) (*Expression, error)
		source, want string
	}{
		{CompileArguments, `{"key": kye}`, `8: unknown name "kye"; did you mean "key"?`},
		{CompileArguments, `{"s": status}`, `6: unknown name "status"`},
		{CompileArguments, `{"s": result.id}`, `0: unknown name "result"`},
		{CompileArguments, `key`, "0: the expression gives a string"},
		{CompileCondition, `accepted.done`, `0: unknown name "accepted"`},
		{CompileCondition, `mandate.depth == 0`, `0: unknown name "mandate"`},
		{CompileCondition, `now > now`, `0: unknown name "now"`},
		{CompileCondition, `status == "200"`, "7: cannot use '=='"},
		{CompileCondition, `true)[0] || [1].map(x, true`, "4: syntax error"},
		{CompileCondition, ``, "0: syntax error"},
	} {
		_, err := c.compile(c.source)
		if mistake, ok := errors.AsType[*expr.Error](err); !ok || !strings.HasPrefix(fmt.Sprintf("%d: %v", mistake.Offset, err), c.want) {
			t.Errorf("%s: got %+v, want %s", c.source, err, c.want)
		}
	}
}
