package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// proposal is one pass of a call down the path.
type proposal struct {
	store.Proposal
	from   Call
	target *upstream.Tool // nil if it was not admitted
	judged policy.Call
	detail string // what the agent may be told of a refusal, besides its code
}

// admit finds the tool and reads the arguments. A call that fails here still
// goes on to the commit, as a denial, so that the ledger has it.
func (b *Broker) admit(ctx context.Context, c Call, joined action.ID) *proposal {
	defer b.config.After(Admit)
	now := b.config.Now()
	p := &proposal{from: c, Proposal: store.Proposal{
		Action:  action.NewID(now, rand.Uint64()),
		Joined:  joined,
		Mandate: c.Mandate,
		Args:    c.Args,
		Policy:  b.config.Policy.Version(),
		Grounds: action.Grounds{Now: now},
		Review:  b.config.Expires,
		Withdrawn: func() bool {
			return ctx.Err() != nil || joined != "" && closed(c.Gone)
		},
	}}

	t, down := b.config.Servers.Find(ctx, c.Alias)
	switch {
	case errors.Is(down, upstream.ErrNoTool):
		return p.deny(action.Denied, fmt.Sprintf("no server has a tool named %.200q", c.Alias))
	case t == nil:
		return p.deny(action.ServerUnavailable, b.secrets.hideText(down.Error()))
	}
	p.Tool, p.Idempotent = t.Name, t.Idempotent
	if !c.Mandate.Tools.Match(t.Name) {
		return p.deny(action.Denied, fmt.Sprintf("the mandate does not cover %s", t.Name))
	}

	args, err := strictjson.ParseObject(c.Args)
	// The schema of a tool that is not listed is none of the agent's business.
	if err == nil && b.config.Policy.Offers(t.Name) {
		err = t.Check(args)
	}
	if err != nil {
		p.detail = err.Error()
		return p.deny(action.InvalidArguments, "the arguments are invalid: "+p.detail)
	}
	// By tree, so that an agent cannot start afresh through a child.
	p.Call = sha256.Sum256(strictjson.AppendCanonical(nil, []any{string(c.Mandate.Root), string(t.Name), args}))
	// Only now, so that a retry of the call that brought the server down still
	// hears that its outcome is uncertain.
	if down != nil {
		return p.deny(action.ServerUnavailable, b.secrets.hideText(down.Error()))
	}
	p.target, p.judged = t, policy.Call{Tool: t.Name, Args: args, Mandate: c.Mandate}
	return p
}

func (p *proposal) deny(code action.Code, reason string) *proposal {
	p.Code = code
	p.Grounds.Decision = action.Decision{Verdict: action.Deny, Category: action.Unsafe, Reason: reason}
	return p
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
