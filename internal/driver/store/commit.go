package store

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// MaxRefusedArgs is the most bytes of a refused call's arguments that are kept.
const MaxRefusedArgs = 256 << 10

// CallID is equal for identical calls in one mandate tree.
type CallID [sha256.Size]byte

// Proposal is a decided action, with what the decision took to be true.
type Proposal struct {
	Action     action.ID // for the action, unless it joins a request
	Joined     action.ID // the request that the caller has been waiting on, if any
	Mandate    *mandate.Mandate
	Tool       tool.Name
	Args       jsontext.Value
	Call       CallID // zero if the arguments could not be read
	Idempotent bool

	Policy  string // its version
	Grounds action.Grounds
	Code    action.Code   // why, if the verdict is deny
	Review  time.Duration // how long a request lasts

	Subjects []fact.Subject // what the decision looked at
	Spends   []fact.Subject
	Facts    [sha256.Size]byte // the digest of the facts that counted
	// Select returns the digest of the facts that would count now.
	Select func([]fact.Observation, time.Time) [sha256.Size]byte
	// Withdrawn reports whether the caller has gone.
	Withdrawn func() bool
}

// Ruling is what a commit made of a proposal. Exactly one of Permit, Code,
// Wait and Stale is set.
type Ruling struct {
	Action action.ID
	Permit *Permit
	Code   action.Code // it is refused
	Wait   bool        // it is part of Action, which a reviewer or another caller will move on
	Stale  bool        // the facts changed since it was decided: decide again
}

// Permit lets one attempt be sent. Only a durable intent makes one.
type Permit struct {
	action action.ID
	args   jsontext.Value
	used   atomic.Bool
}

// Action returns the action that the permit is for.
func (p *Permit) Action() action.ID { return p.action }

// Use returns the arguments that were judged, the first time that it is called.
func (p *Permit) Use() (arguments jsontext.Value, ok bool) {
	if p.action == "" || p.used.Swap(true) {
		return nil, false
	}
	return p.args, true
}

// ErrWithdrawn means that the caller had gone by the time of the commit.
var ErrWithdrawn = errors.New("the call was withdrawn")

// Enlist lets this process commit actions. Call it once, before any other use.
func (s *Store) Enlist() error {
	s.process = strings.ToLower(rand.Text()[:16])
	return s.db.Enlist(s.process)
}

// Commit checks that all which a proposal rests on still holds, and records
// what becomes of it: an intent, a request for review, or a refusal.
// After an error there is no permit, even if the intent turns out durable.
func (s *Store) Commit(p *Proposal) (Ruling, error) {
	if s.process == "" {
		return Ruling{}, errors.New("this process has not enlisted")
	}
	grounds, err := json.Marshal(&p.Grounds, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Ruling{}, err
	}
	c := commit{Proposal: p, args: seal(ledger.Args, p.Args), grounds: seal(ledger.Grounds, grounds)}
	var ruling Ruling
	err = s.write(func(t *tx) error {
		if p.Withdrawn() {
			return ErrWithdrawn
		}
		c.tx = t
		ruling = c.rule()
		return nil
	})
	if err != nil {
		return Ruling{}, err
	}
	return ruling, nil
}

// commit is one proposal inside the transaction.
type commit struct {
	*Proposal
	tx            *tx
	args, grounds payload
}

func (c *commit) rule() Ruling {
	// Another caller may have used the approval that this one woke for.
	if c.Joined != "" {
		if a, err := c.tx.action(c.Joined); err == nil && (!a.State.Waiting() || a.lapsed(c.tx.now)) {
			return Ruling{Action: a.ID, Wait: true}
		}
	}

	// Read here and nowhere earlier: this is what orders an action against a cut.
	switch err := c.tx.chain(c.Mandate.ID).Active(c.tx.now); {
	case errors.Is(err, mandate.ErrExpired):
		return c.refuse(c.Action, action.MandateExpired)
	case err != nil:
		return c.refuse(c.Action, action.MandateRevoked)
	}

	request, ruling, settled := c.identical()
	if settled {
		return ruling
	}

	if c.Grounds.Verdict == action.Deny {
		// A look-up that is merely due again costs no approval.
		if request != nil && c.Code == action.Denied {
			c.tx.cancel(*request, action.Denied, "the same call was denied when it was decided again")
		}
		return c.refuse(c.Action, c.Code)
	}
	if len(c.Subjects) > 0 && c.Select(c.tx.observations(c.Mandate.Root, c.Subjects), c.tx.now) != c.Facts {
		return Ruling{Stale: true}
	}
	if c.Grounds.Verdict == action.Allow {
		// It takes over a waiting request, or that could be approved and run as well.
		return c.start(request)
	}

	if request != nil && !bytes.Equal(request.binding, c.binding()) {
		c.tx.cancel(*request, action.ReviewPending, "the facts or the policy changed, so a new request takes its place")
		request = nil
	}
	switch {
	case request == nil:
		return c.request()
	case request.State == action.Approved:
		return c.start(request)
	}
	return Ruling{Action: request.ID, Wait: true}
}

// identical looks at the open actions for the same call. One of them may
// settle the matter. If none does, it returns this mandate's waiting request.
func (c *commit) identical() (request *Action, ruling Ruling, settled bool) {
	// This process's own unreviewed attempts have no bearing, and may be many.
	const query = selectActions + `WHERE call = $1 AND (process IS NULL OR process <> $2 OR request IS NOT NULL)`
	for _, a := range c.tx.actions(query, c.Call[:], c.tx.process) {
		c.tx.refresh(&a)
		own := a.Mandate == c.Mandate.ID
		switch {
		case a.State == action.Unresolved && !c.Idempotent:
			return nil, c.refuse(a.ID, action.OutcomeUncertain), true
		case a.State == action.Declined:
			return nil, c.refuse(a.ID, action.ReviewRejected), true
		case a.State == action.Started && own && !a.Expires.IsZero():
			return nil, Ruling{Action: a.ID, Wait: true}, true
		case a.State.Waiting() && own:
			request = &a
		}
	}
	return request, Ruling{}, false
}

// binding is what an approval covers besides the mandate and the call.
func (c *commit) binding() []byte { return append([]byte(c.Policy), c.Facts[:]...) }

func (c *commit) entry(kind ledger.Kind, id action.ID) ledger.Entry {
	return ledger.Entry{
		Kind: kind, Mandate: c.Mandate.ID, Action: id, Tool: c.Tool,
		Verdict: &c.Grounds.Verdict, Category: c.Grounds.Category, Rule: c.Grounds.Rule, Policy: c.Policy,
	}
}

func (c *commit) refuse(id action.ID, code action.Code) Ruling {
	e, arguments := c.entry(ledger.Refusal, id), c.args
	e.Code = code
	if code != c.Code { // the policy's verdict is in the grounds, but is not why
		e.Verdict, e.Category, e.Rule = new(action.Deny), "", ""
	}
	if len(arguments.Data) > MaxRefusedArgs {
		arguments = payload{}
	}
	c.tx.append(e, arguments, c.grounds)
	return Ruling{Action: id, Code: code}
}

func (c *commit) request() Ruling {
	e := c.entry(ledger.Request, c.Action)
	e.Expires = c.tx.now.Add(c.Review)
	if until := c.Mandate.Expires; !until.IsZero() && until.Before(e.Expires) {
		e.Expires = until
	}
	index := c.tx.append(e, c.args, c.grounds)
	c.tx.exec(`INSERT INTO actions (id, mandate, tool, state, call, binding, request, expires)
		VALUES ($1, $2, $3, 'pending', $4, $5, $6, $7)`,
		string(c.Action), string(c.Mandate.ID), string(c.Tool), c.Call[:], c.binding(), index, e.Expires.UnixMicro())
	return Ruling{Action: c.Action, Wait: true}
}

// start appends the intent. If there is a request, this is its one attempt.
func (c *commit) start(request *Action) Ruling {
	id := c.Action
	if request != nil {
		id = request.ID
	}
	e := c.entry(ledger.Intent, id)
	e.Process = c.tx.process
	index := c.tx.append(e, c.args, c.grounds)
	if request != nil {
		c.tx.exec(`UPDATE actions SET state = 'started', process = $2, intent = $3, intent_at = $4 WHERE id = $1`,
			string(id), c.tx.process, index, c.tx.now.UnixMicro())
	} else {
		c.tx.exec(`INSERT INTO actions (id, mandate, tool, state, call, process, intent, intent_at)
			VALUES ($1, $2, $3, 'started', $4, $5, $6, $7)`,
			string(id), string(c.Mandate.ID), string(c.Tool), c.Call[:], c.tx.process, index, c.tx.now.UnixMicro())
	}
	c.tx.spend(id, c.Spends)
	return Ruling{Action: id, Permit: &Permit{action: id, args: c.Args}}
}
