package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// ErrMalformed marks a call or a report that cannot be judged, as opposed to one that is refused.
var ErrMalformed = errors.New("invalid request")

// OutsideCall is a call whose effect someone else performs, if it is allowed.
type OutsideCall struct {
	store.Asker
	Mandate *mandate.Mandate
	Tool    tool.Name
	Args    jsontext.Value
	Ref     string // the asker's own name for it, by which to report; empty means none
	// Facts are stated by the asker, whose right to do so the door has checked.
	Facts  map[string]jsontext.Value
	DryRun bool
	// Hold is the longest that the door can wait for a reviewer. The
	// configuration's hold applies if it is shorter.
	Hold time.Duration
}

// Permission is the answer to an [OutsideCall]. The zero value refuses.
type Permission struct {
	Action  action.ID
	Allowed bool
	Refusal *action.Refusal // unless it is allowed
}

// Allow takes a call down the path, with its asker in the place of dispatch. An
// error is an [ErrMalformed]. ctx must end when the asker leaves.
func (b *Broker) Allow(ctx context.Context, c OutsideCall) (Permission, error) {
	if err := checkOutside(c.Tool, c.Ref); err != nil {
		return Permission{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	holdUntil := time.Now().Add(min(c.Hold, b.config.Hold))
	for {
		p := b.propose(ctx, Call{Mandate: c.Mandate, Args: c.Args})
		if err := b.admitOutside(p, c); err != nil {
			return Permission{}, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
		reply, waitFor := b.try(ctx, p)
		if waitFor != "" {
			b.config.After(Review)
			var again bool
			// It joins no attempt: of those who waited for one approval, the first uses
			// it, and each of the others would be a second effect.
			if reply, again = b.wait(ctx, p, waitFor, holdUntil); again {
				continue
			}
		}
		if p.released == "" {
			refusal := cmp.Or(reply.Refusal, Refuse(p.Action, action.Withdrawn, ""))
			return Permission{Action: refusal.Action, Refusal: refusal}, nil
		}
		return Permission{Action: p.released, Allowed: true}, nil
	}
}

func checkOutside(name tool.Name, ref string) error {
	if len(ref) > MaxKey {
		return fmt.Errorf("a reference has at most %d bytes", MaxKey)
	}
	if _, err := tool.ParseName(string(name)); err != nil {
		return err
	}
	if !utf8.ValidString(string(name)) || strings.ContainsFunc(string(name), unicode.IsControl) {
		return errors.New("a tool's name is text without control characters")
	}
	return nil
}

// admitOutside is [Broker.admit] for a tool of which nothing is known but its name.
func (b *Broker) admitOutside(p *proposal, c OutsideCall) (err error) {
	defer b.config.After(Admit)
	p.Outside = &store.Outside{Asker: c.Asker, Ref: c.Ref, DryRun: c.DryRun}
	// Or an asker could stand in for a server that the gateway calls itself, or for
	// another door's, and forge its look-ups.
	if c.Door == "" || b.config.Door(c.Tool.Server()) != c.Door {
		p.detail = fmt.Sprintf("The gateway's configuration has no server %.80q with door: %s.", c.Tool.Server(), c.Door)
		p.deny(action.Denied, fmt.Sprintf("%.200q is not a tool of a server with door: %s", c.Tool, c.Door))
		return nil
	}
	if p.Tool = c.Tool; !p.admitTool("Your mandate does not cover this tool.") || !p.admitArguments(nil) {
		return nil
	}
	p.judged = policy.Call{Tool: c.Tool, Args: p.Values, Mandate: p.Mandate, Now: p.Grounds.Now.UTC()}
	if len(c.Facts) > 0 {
		p.supplied, p.Outside.Supplied, err = p.rules.Supply(&p.judged, c.Facts)
	}
	return err
}

// release stands in for dispatch, and uses the permit as that does.
func (b *Broker) release(p *proposal, permit *store.Permit) Reply {
	b.config.After(Commit)
	_, err := permit.Use()
	if err == nil && p.Withdrawn() {
		err = errors.New("its asker had gone by the time that it was allowed")
	}
	if err == nil {
		p.released = permit.Action
		return Reply{}
	}
	if err := b.config.Store.Withhold(permit, err.Error()); err != nil {
		b.config.Log.Error("cannot record that an action was not allowed after all", "action", permit.Action, "error", err)
	}
	return p.refuse(permit.Action, action.Withdrawn)
}

// NewBrief returns a broker for a process that only asks or reports once. It has
// no servers and no work in the background. For a fetch or a scorer it calls full,
// which returns a broker that has both.
func NewBrief(config Config, full func() (*Broker, error)) *Broker {
	b := newBroker(config)
	b.full = full
	return b
}

func (b *Broker) withServers() (*Broker, error) {
	if b.full == nil {
		return b, nil
	}
	full, err := b.full()
	if err != nil {
		b.config.Log.Error("cannot start the servers that a decision needs", "error", err)
	}
	return full, err
}
