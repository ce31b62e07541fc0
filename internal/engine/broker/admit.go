package broker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/chat"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// proposal is one pass of a call down the path.
type proposal struct {
	store.Proposal
	from     Call
	rules    *policy.Policy
	target   *upstream.Tool // nil if it was not admitted, or someone else performs it
	judged   policy.Call
	detail   string // what the agent may be told of a refusal, besides its code
	fetching fetching
	recorded bool // the commit has ruled on it

	found bool      // a server has its tool
	ruled action.ID // the action that the commit took it for
	held  bool      // the commit has it wait

	supplied []fact.Observation // what its asker stated
	released action.ID          // set once its asker may perform it

	unfinished error                 // why its server did not get the input that it asked for
	attend     func(context.Context) // to run while its task is waited for
}

func (b *Broker) propose(ctx context.Context, c Call) *proposal {
	now, rules := b.config.Now(), b.Policy()
	p := &proposal{from: c, rules: rules, Proposal: store.Proposal{
		Action:  newActionID(now),
		Mandate: c.Mandate,
		Args:    orEmpty(c.Args),
		Meta:    c.Meta,
		Policy:  rules.Version(),
		Grounds: action.Grounds{Now: now},
		Review:  b.config.Expires,
	}}
	p.Withdrawn = func() bool { return ctx.Err() != nil || p.Joined != "" && closed(c.Gone) }
	return p
}

// unlisted is said alike of a tool that does not exist and one that is not the agent's.
const unlisted = "It is not among your tools; if its name was misspelt, correct that."

const unoffered = "It is not among your prompts and resources."

// admit checks the tool that was found, and reads the arguments. A call that
// fails here still goes on to the commit, as a denial, so that the ledger has it.
func (b *Broker) admit(p *proposal, t *upstream.Tool, down error) {
	defer b.config.After(Admit)
	switch {
	case errors.Is(down, upstream.ErrNoTool) && p.from.Method != "":
		p.detail = unoffered
		p.deny(action.Denied, fmt.Sprintf("no server that the mandate and the rules offer for %s is known to have that", p.from.Method))
		return
	case errors.Is(down, upstream.ErrNoTool):
		p.detail = unlisted
		p.deny(action.Denied, fmt.Sprintf("no server has a tool named %.200q", p.from.Alias))
		return
	case t == nil:
		p.deny(action.ServerUnavailable, b.secrets.hideText(down.Error()))
		return
	}
	p.Tool, p.Idempotent, p.Probed = t.Name, t.Idempotent, b.config.Lookups[t.Name] != nil
	p.Fenced, p.found = t.Fenced(), true
	advice := unlisted
	if t.IsMethod() {
		advice = unoffered
	}
	if !p.admitTool(advice) {
		return
	}

	switch changed, err := b.hasChanged(t); {
	case err != nil:
		p.deny(action.StateUnavailable, err.Error())
		return
	case changed:
		p.deny(action.ToolChanged, fmt.Sprintf("%s differs from its pin", t.Name))
		return
	}

	// The schema of a tool that is not listed is none of the agent's business.
	var schema func(map[string]any) error
	if b.couldPass(t.Name) {
		schema = t.Check
	}
	if !p.admitArguments(schema) {
		return
	}
	if t.IsModel() {
		p.Tokens = chat.Reservation(p.Args)
	}
	// Only now, so that a retry of the call that brought the server down still
	// hears that its outcome is uncertain.
	if down != nil {
		p.deny(action.ServerUnavailable, b.secrets.hideText(down.Error()))
		return
	}
	p.target, p.judged = t, policy.Call{Tool: t.Name, Args: p.Values, Mandate: p.Mandate}
}

// admitTool denies a tool that the mandate does not cover, with advice for the agent.
func (p *proposal) admitTool(advice string) bool {
	if p.Mandate.Tools.Match(p.Tool) {
		return true
	}
	p.detail = advice
	p.deny(action.Denied, fmt.Sprintf("the mandate does not cover %s", p.Tool))
	return false
}

// admitArguments reads the arguments, and denies those that are not strict JSON
// or that the schema, if there is one, refuses.
func (p *proposal) admitArguments(schema func(map[string]any) error) bool {
	args, err := strictjson.ParseObject(p.Args)
	if err == nil && schema != nil {
		err = schema(args)
	}
	if err != nil {
		p.denyArguments(err)
		return false
	}
	p.Values, p.Fingerprint = args, action.NewFingerprint(p.Tool, args)
	return true
}

func (p *proposal) deny(code action.Code, reason string) {
	p.Code, p.Grounds.Unjudged = code, true
	p.Grounds.Decision = action.Decision{Verdict: action.Deny, Category: action.Unsafe, Reason: reason, Advice: p.detail}
}

func (p *proposal) denyArguments(why error) {
	p.detail = why.Error()
	p.deny(action.InvalidArguments, "the arguments are invalid: "+p.detail)
}

func newActionID(now time.Time) action.ID { return action.NewID(now, rand.Uint64()) }

func orEmpty(args jsontext.Value) jsontext.Value {
	if len(args) == 0 || string(args) == "null" {
		return jsontext.Value("{}")
	}
	return args
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
