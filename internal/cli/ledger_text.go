package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

// summarize gives an entry on one line.
func summarize(e ledger.Entry) string {
	words := []string{fmt.Sprintf("%6d  %s  %-12s", e.Index, timestamp(e.Time), e.Kind)}
	add := func(prefix, word string) {
		if word != "" {
			words = append(words, prefix+word)
		}
	}
	add("", string(e.Mandate))
	add("", string(e.Action))
	add("", string(e.Tool))
	add("", e.ID)
	switch {
	case e.Terms != nil:
		add("", fmt.Sprintf("%q for %s", e.Terms.Name, visible.Shorten(e.Terms.Tools.String(), 60)))
		add("under ", string(e.Terms.Parent))
		add("subject ", e.Terms.Subject.ID)
	case e.Kind == ledger.Policy:
		add("version ", visible.Shorten(e.Policy, 13))
	case e.Observe && e.Verdict != nil:
		add("would be ", fmt.Sprintf("%s (%s)", e.Verdict, e.Category))
	case e.Kind == ledger.Change && e.ID == "":
		add("", "back as it was pinned")
	case e.Kind == ledger.Freeze || e.Kind == ledger.Thaw:
		if e.Mandate == "" {
			add("", describeScope(client.Scope{Server: e.Server}))
		}
	case e.Step != nil:
		add("", fmt.Sprintf("number %d, on %d fuel", *e.Step, e.Fuel))
	case e.Executor != nil:
		add("", fmt.Sprintf("tier %d, module %s", e.Executor.Tier, visible.Shorten(e.Executor.Module, 13)))
	case e.Kind == ledger.Credential || e.Kind == ledger.SignIn:
		add("", cmp.Or(string(e.Role), "removed"))
	case e.Loss != nil:
		add("", describeLoss(*e.Loss))
	case e.Kind == ledger.Proposal:
		add("due ", timestamp(e.Due))
	case e.Kind == ledger.Erasure && e.Action == "":
		add("before ", timestamp(e.Due))
	case e.Code != "" || e.Outcome != "":
		add("", string(e.Code)+string(e.Outcome))
	case e.Kind == ledger.Intent && e.Intent != 0:
		add("", "further round")
	case e.Kind == ledger.Intent && e.Verdict != nil && *e.Verdict == action.Review:
		add("", "approved")
	default:
		add("", string(e.Category))
	}
	add("to ", string(e.Successor)+e.Key)
	add("see ", string(e.Related))
	add("owner ", e.Owner)
	add("rule ", e.Rule)
	add("at door ", string(e.Door))
	add("with supplied ", strings.Join(e.Supplied, ", "))
	add("by ", e.By)
	if e.Observe {
		add("", "[observe mode]")
	}
	return strings.Join(words, " ")
}

func (v entryView) describe(p *page) {
	p.line("%s", strings.TrimSpace(summarize(v.Entry)))
	for _, name := range []ledger.PayloadName{
		ledger.Args, ledger.Meta, ledger.Grounds, ledger.Result, ledger.Error, ledger.Input, ledger.Output, ledger.Directives, ledger.Note, ledger.Source, ledger.Files,
	} {
		text, kept := v.raw[string(name)]
		label := strings.ToUpper(string(name[:1])) + string(name[1:])
		var grounds client.Grounds
		switch _, isText := v.Payloads[name].(string); {
		case v.Digests[name] == "":
		case !kept:
			p.row(label, "(erased)")
		case isText:
			p.block(label, text)
		case name == ledger.Grounds && json.Unmarshal([]byte(text), &grounds) == nil:
			describeGrounds(p, grounds, grounds.Now)
		default:
			p.block(label, layOut([]byte(text)))
		}
	}
}
