package console

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// trial is the form to try a call, and its answer.
type trial struct {
	Tool, Args, Facts, Doubt, Mandate string
	From                              string // the action that it was filled from
	Grounds                           *client.Grounds
	Problem                           string
}

func (v *visit) offerTrial() error {
	t := trial{Tool: v.query("tool"), From: v.query("action")}
	if t.From != "" {
		if err := v.fillTrial(&t); err != nil {
			return err
		}
	}
	v.still = true
	return v.render("policy_try", t)
}

// fillTrial takes an action's call, and the facts that it was first judged with.
func (v *visit) fillTrial(t *trial) error {
	a, err := v.op.Action(v.ctx, t.From)
	if err != nil {
		return err
	}
	t.Tool, t.Mandate = a.Tool, a.Mandate
	history, _, err := upTo(pageSize, v.op.Entries(v.ctx, client.EntryFilter{Action: a.ID}))
	for i := 0; err == nil && i < len(history); i++ {
		var e client.Entry
		if e, err = v.op.Entry(v.ctx, history[i].Index); e.Payloads[string(ledger.Args)] != "" {
			t.Args = forField([]byte(e.Payloads[string(ledger.Args)]))
		}
		var g client.Grounds
		if json.Unmarshal([]byte(e.Payloads[string(ledger.Grounds)]), &g) == nil {
			t.takeFacts(g.Facts)
			break
		}
	}
	if len(t.Args) > maxForm/4 {
		t.Args, t.Problem = "", "Its arguments are too large for this form. `proviso policy decide` takes them."
	}
	return err
}

func (t *trial) takeFacts(used []client.Fact) {
	facts := map[string]json.RawMessage{}
	for _, f := range used {
		if facts[f.Name] != nil {
			t.Problem = "It was judged by the worst of several observations of one fact. A trial takes one, and this has the last."
		}
		facts[f.Name] = f.Values
	}
	if encoded, err := json.Marshal(facts); err == nil && len(facts) > 0 {
		t.Facts = forField(encoded)
	}
}

// forField lays JSON out to be edited. Its strings and numbers keep their spelling.
func forField(value []byte) string {
	var out bytes.Buffer
	if len(value) > maxPayload || json.Indent(&out, value, "", "  ") != nil { // depth would multiply a large one
		return string(value)
	}
	return out.String()
}

func (v *visit) try() error {
	// JSON has tabs only between its values, where the page would spell them out.
	field := func(name string) string { return strings.ReplaceAll(v.field(name), "\t", "  ") }
	t := trial{Tool: v.field("tool"), Args: field("args"), Facts: field("facts"), Doubt: field("doubt"), Mandate: v.field("mandate")}
	q, err := v.question(t)
	var grounds client.Grounds
	if err == nil {
		grounds, err = v.op.Decide(v.ctx, q)
	}
	if why, refused := refusal(err); refused {
		t.Problem = why
		return v.renderStatus(http.StatusBadRequest, "policy_try", t)
	}
	if t.Grounds = &grounds; err != nil {
		return err
	}
	return v.render("policy_try", t)
}

func (v *visit) question(t trial) (q client.Question, err error) {
	object := func(label, text string) (value json.RawMessage) {
		if text == "" || err != nil {
			return nil
		}
		if wrong := json.Unmarshal([]byte(text), &value); wrong != nil {
			err = problem(http.StatusBadRequest, label+" is not valid JSON: "+wrong.Error())
		}
		return value
	}
	q = client.Question{Tool: t.Tool, Args: object("the field Arguments", t.Args), Facts: object("the field Facts", t.Facts), Doubt: object("the field Doubt", t.Doubt)}
	if err != nil || t.Mandate == "" {
		return q, err
	}
	m, err := v.op.Mandate(v.ctx, t.Mandate)
	if err == nil {
		q.Mandate, err = json.Marshal(map[string]any{"id": m.ID, "name": m.Name, "labels": m.Labels, "depth": m.Depth})
	}
	return q, err
}
