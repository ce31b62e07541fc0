package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/fact"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/monitor"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// MaxRefusedArgs is the most bytes of a refused call's arguments that are kept.
const MaxRefusedArgs = 256 << 10

// Proposal is a decided action, with what the decision took to be true.
type Proposal struct {
	Action      action.ID // for the action, unless it joins a request
	Queued      bool      // Action is in the queue already
	Joined      action.ID // the request that a direct caller has been waiting on, if any
	Mandate     *mandate.Mandate
	Tool        tool.Name
	Args        jsontext.Value
	Meta        jsontext.Value     // the client's, which no rule judges
	Values      map[string]any     // Args, parsed
	Tokens      int64              // what a chat reserves; zero for any other call
	Fingerprint action.Fingerprint // zero if the arguments could not be read
	Idempotent  bool
	Probed      bool     // the tool has a look-up that can settle it
	Fenced      bool     // its server checks a signed permit
	Launch      *Launch  // set if the tool is an executor
	Outside     *Outside // set if someone else performs it

	Policy  string // its version
	Grounds action.Grounds
	Code    action.Code   // why, if the verdict is deny
	Observe bool          // the verdict is only recorded
	Review  time.Duration // how long a request lasts

	Subjects []fact.Subject // what the decision looked at
	Spends   []fact.Subject
	Facts    [sha256.Size]byte // the digest of the facts that counted
	// Until is when the doubt about those facts grows; zero if it never does. An
	// approval outlasts that, since the reviewer saw the values.
	Until time.Time
	// Select returns the digest of the facts that would count now.
	Select    func([]fact.Observation, time.Time) [sha256.Size]byte
	Monitors  map[string]monitor.Terms // those that answer for an allow, by rule
	Fetchable bool                     // it lacks a fact that the gateway could look up
	Serves    *Fetch                   // set if it is such a look-up
	// Withdrawn reports whether the caller has gone.
	Withdrawn func() bool
}

// Ruling is what a commit made of a proposal. Exactly one of Permit, Code,
// Wait, Stale, Fetch and Rehearsed is set.
type Ruling struct {
	Action action.ID
	Permit *Permit
	Code   action.Code // it is refused
	Detail string      // more about Code, which the agent may be told
	Wait   bool        // it is part of Action, which a reviewer or another caller will move on
	Stale  bool        // the facts changed since it was decided: decide again
	Fetch  bool        // only facts are lacking: look them up, and decide again

	Rehearsed bool // it is a dry run, and would have started
}

// ErrWithdrawn means that the caller had gone by the time of the commit.
var ErrWithdrawn = errors.New("the call was withdrawn")

// Commit checks that all which a proposal rests on still holds, and records
// what becomes of it: an intent, a request for review, or a refusal.
// After an error there is no permit, even if the intent turns out durable.
func (s *Store) Commit(p *Proposal) (Ruling, error) {
	if s.process == "" && p.Outside == nil {
		return Ruling{}, errors.New("this process has not enlisted")
	}
	grounds, err := json.Marshal(&p.Grounds, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Ruling{}, err
	}
	c := commit{Proposal: p, args: seal(ledger.Args, p.Args), meta: seal(ledger.Meta, p.Meta), grounds: seal(ledger.Grounds, grounds)}
	var ruling Ruling
	c.arrived = time.Now()
	for tries := 0; ; tries++ {
		c := c
		err = s.write(func(t *tx) error {
			if p.Withdrawn() {
				return ErrWithdrawn
			}
			if err := t.mayStart(); err != nil {
				return err
			}
			c.tx = t
			ruling = c.rule()
			return nil
		})
		if err != nil {
			if ruling.Permit != nil {
				go s.disown(ruling.Permit, at(c.tx.now))
			}
			return Ruling{}, err
		}
		if !c.tooSoon {
			return ruling, nil
		}
		time.Sleep(backOff(tries, 20*time.Millisecond, 250*time.Millisecond))
	}
}

// commit is one proposal inside the transaction.
type commit struct {
	*Proposal
	tx            *tx
	args, grounds payload
	meta          payload
	arrived       time.Time
	tooSoon       bool // to tell it from a retry, so it has no ruling yet

	own *row      // the action that it continues: its place in the queue, or the request that it joins
	key action.ID // the idempotency key of the call that it retries
}

func (c *commit) rule() Ruling {
	if id, moved := c.movedOn(); moved {
		return Ruling{Action: id, Wait: true}
	}
	// Read here and nowhere earlier: this is what orders an action against a cut.
	chain := c.tx.chain(c.Mandate.ID)
	if code := c.tx.barred(chain, c.Tool); code != "" {
		return c.refuse(c.Action, code, "")
	}
	if c.Serves != nil {
		if ruling, settled := c.sameFetch(); settled {
			return ruling
		}
	}
	if ruling, settled := c.identical(); settled {
		return ruling
	}
	if c.Fetchable {
		return c.beforeFetch(chain)
	}
	if c.Grounds.Verdict == action.Deny && !c.Observe {
		// A look-up that is merely due again costs no approval.
		if c.own != nil && !c.Queued && !c.dryRun() && c.Code == action.Denied {
			c.tx.cancel(c.own, action.Denied, "the same call was denied when it was decided again")
		}
		return c.refuse(c.Action, c.Code, "")
	}
	if c.Queued && c.own.doubts > 0 && !c.Idempotent { // the declaration was taken back
		c.own.tries = 1
		return c.refuse(c.Action, action.OutcomeUncertain, "")
	}
	if len(c.Subjects) > 0 && !c.Observe && c.Select(c.tx.observations(c.Mandate, c.Fingerprint, c.Subjects), c.tx.now) != c.Facts {
		return Ruling{Stale: true}
	}
	if c.Grounds.Verdict == action.Allow && !c.Observe && !c.Until.IsZero() && c.tx.now.After(c.Until) {
		return Ruling{Stale: true}
	}
	if c.monitored() && len(c.tx.tripped(c.Monitors)) > 0 {
		return Ruling{Stale: true}
	}
	bill, code, detail := c.tx.price(chain, c.Proposal, c.repeats())
	if code != "" {
		return c.refuse(c.Action, code, detail)
	}

	switch reviewed := c.own != nil && c.own.state.UnderReview() && bytes.Equal(c.own.binding, c.binding()) && c.askedEnough(); {
	case c.dryRun():
		return c.rehearse(chain, c.Grounds.Verdict == action.Allow || c.Observe || reviewed && c.own.state == action.Approved)
	case c.Serves != nil && c.Serves.For.dryRun() && c.Grounds.Verdict != action.Allow && !c.Observe:
		return Ruling{Action: c.Action, Code: action.Withdrawn} // no reviewer is asked for a dry run's sake
	case c.Grounds.Verdict == action.Allow || c.Observe:
		// It takes over a waiting request, or that could be approved and run as well.
		return c.start(bill)
	case !reviewed:
		return c.request(chain)
	case c.own.state == action.Approved:
		return c.start(bill)
	}
	return Ruling{Action: c.own.id, Wait: true}
}

// repeats returns the action, if an earlier attempt of it may have left.
func (c *commit) repeats() action.ID {
	if c.own != nil && c.own.is(sent) {
		return c.own.id
	}
	return ""
}

// movedOn reports whether another caller or worker got there first. That is
// all the claiming that the queue needs.
func (c *commit) movedOn() (action.ID, bool) {
	id := c.Joined
	if c.Queued {
		id = c.Action
	}
	if id == "" {
		return "", false
	}
	r, err := c.tx.load(id)
	if err != nil {
		return id, true
	}
	if c.tx.refresh(r); c.Queued {
		c.own = r
		return id, !r.state.Waiting() || r.due == 0 || r.due > at(c.tx.now)
	}
	return id, !r.state.Waiting()
}

// barred says why a mandate may not call a tool just now, or nothing if it may.
func (t *tx) barred(chain mandate.Chain, name tool.Name) action.Code {
	return t.barredAt(t.now, chain, name)
}

func (q *session) barredAt(now time.Time, chain mandate.Chain, name tool.Name) action.Code {
	var frozen bool
	switch err := chain.Active(now); {
	case errors.Is(err, mandate.ErrExpired):
		return action.MandateExpired
	case errors.Is(err, mandate.ErrFrozen):
		return action.Frozen
	case err != nil:
		return action.MandateRevoked
	case q.row(selectFrozen, args{name.Server()}, &frozen):
		return action.Frozen
	}
	return ""
}

// binding is what an approval covers besides the mandate and the call.
func (c *commit) binding() []byte { return append([]byte(c.Policy), c.Facts[:]...) }

// askedEnough reports whether the request asked for as many reviewers as the call
// needs now. Time alone can raise that number, as a drift grows.
func (c *commit) askedEnough() bool {
	if c.Grounds.Reviewers == 0 {
		return true
	}
	request, err := c.tx.entry(c.own.request)
	return err == nil && request.Reviewers >= c.Grounds.Reviewers
}

func (c *commit) entry(kind ledger.Kind) ledger.Entry {
	e := ledger.Entry{Kind: kind, Verdict: &c.Grounds.Verdict, Category: c.Grounds.Category, Rule: c.Grounds.Rule, Policy: c.Policy}
	if c.Serves != nil {
		e.Related = cmp.Or(c.Serves.For.Joined, c.Serves.For.Action)
	}
	if c.Outside != nil {
		c.Outside.sign(&e)
	}
	return e
}

// row returns the action that the proposal continues, or else a new one.
func (c *commit) row() *row {
	if c.own != nil {
		return c.own
	}
	return &row{id: c.Action, mandate: c.Mandate.ID, tool: c.Tool, call: callID(c.Mandate, c.Fingerprint)}
}

func (c *commit) refuse(id action.ID, code action.Code, detail string) Ruling {
	e := c.entry(ledger.Refusal)
	if e.Code = code; code != c.Code { // the policy's verdict is in the grounds, but is not why
		e.Verdict, e.Category, e.Rule = new(action.Deny), "", ""
	}
	if c.Queued {
		c.tx.turnAway(c.own, e, c.grounds, sealNote(detail))
		return Ruling{Action: c.Action, Code: code, Detail: detail}
	}
	e.Mandate, e.Action, e.Tool = c.Mandate.ID, id, c.Tool
	c.tx.append(e, refusedArgs(c.args), c.grounds, sealNote(detail))
	return Ruling{Action: id, Code: code, Detail: detail}
}

func refusedArgs(p payload) payload {
	if len(p.Data) > MaxRefusedArgs {
		return payload{}
	}
	return p
}

func (c *commit) request(chain mandate.Chain) Ruling {
	bill, fits, detail := c.priceReview(chain)
	if !fits {
		return c.refuse(c.Action, action.ReviewQuota, detail)
	}
	if c.own != nil && !c.Queued {
		c.tx.cancel(c.own, action.ReviewPending, "the facts or the policy changed, so a new request takes its place")
		c.own = nil
	}
	r := c.row()
	r.state, r.code, r.due = action.Pending, "", 0
	r.request, r.binding = c.tx.tree.Size(), c.binding()
	r.expires = at(c.tx.now.Add(c.Review))
	for _, sooner := range []instant{at(c.Mandate.Expires), r.deadline} {
		r.expires = min(r.expires, cmp.Or(sooner, r.expires))
	}
	e := c.entry(ledger.Request)
	e.Expires, e.Reviewers = r.expires.time(), c.Grounds.Reviewers
	c.tx.record(r, e, c.args, c.grounds)
	c.tx.charge(r.request, bill)
	c.tx.announce(notice.ReviewRequested, r.request, r.mandate)
	return Ruling{Action: r.id, Wait: true}
}

// start appends the intent. If there is a request, this is its one attempt.
func (c *commit) start(bill []charge) Ruling {
	var own mandate.Mandate
	if c.Launch != nil {
		var err error
		if own, err = mandate.ForRun(newMandateID(), c.Launch.Terms, *c.Mandate, c.tx.now); err != nil {
			return c.refuse(c.Action, action.Denied, err.Error())
		}
	}
	r := c.row()
	r.state, r.code, r.binding, r.expires, r.due = action.Started, "", nil, 0, 0
	r.process, r.intent, r.intentAt = c.tx.process, c.tx.tree.Size(), at(c.tx.now)
	r.key = cmp.Or(r.key, c.key, r.id)
	r.attempts++
	r.set(idempotent, c.Idempotent)
	r.set(probed, c.Probed)
	r.set(spending, len(c.Spends) > 0)
	r.set(charged, len(bill) > 0)
	if c.Outside != nil {
		c.release(r)
	}

	e := c.entry(ledger.Intent)
	e.Process, e.Observe = r.process, c.Observe
	if r.request != 0 && c.Grounds.Verdict != action.Allow { // the reviewer has not seen it
		c.meta = payload{}
	}
	claims := c.tx.intentClaims(r, &e, c.Fenced)
	c.tx.record(r, e, c.args, c.meta, c.grounds)
	c.tx.spend(r, c.Spends)
	c.awaitTruth(r)
	c.tx.charge(r.intent, bill)
	if c.Launch != nil {
		c.launch(r, own)
		return Ruling{Action: r.id, Wait: true}
	}
	return Ruling{Action: r.id, Permit: &Permit{Action: r.id, Intent: r.intent, Key: string(r.key), Meta: c.meta.Data, Claims: claims, args: c.Args, call: r.call, issued: c.tx.began}}
}
