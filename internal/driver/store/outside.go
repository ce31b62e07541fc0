package store

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Asker is who asks leave to perform an action, and alone may report its outcome.
type Asker struct {
	Door action.Door
	By   string // an operator's name, or at a hook the mandate's ID
}

// Outside marks a proposal whose effect someone else performs.
type Outside struct {
	Asker
	Ref      string   // the asker's own name for the call; empty means none
	DryRun   bool     // it is judged and recorded, but takes nothing and leaves nothing open
	Supplied []string // the facts that the asker stated, by name
}

func (p *Proposal) dryRun() bool { return p.Outside != nil && p.Outside.DryRun }

func (a Asker) digest(ref string) string {
	if ref == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(string(a.Door) + "\x00" + a.By + "\x00" + ref))
	return hex.EncodeToString(sum[:])
}

// sign puts the asker into an entry about its proposal.
func (o *Outside) sign(e *ledger.Entry) {
	if e.Door, e.By, e.Supplied = o.Door, o.By, o.Supplied; o.DryRun {
		e.Kind = ledger.DryRun
	}
}

// rehearse ends a dry run that nothing has refused. It asks no reviewer, and
// leaves an approval for the real call.
func (c *commit) rehearse(chain mandate.Chain, passes bool) Ruling {
	e := c.entry(ledger.DryRun)
	if !passes {
		if _, fits, detail := c.priceReview(chain); !fits {
			return c.refuse(c.Action, action.ReviewQuota, detail)
		}
		e.Code = action.ReviewNeeded
	}
	e.Mandate, e.Action, e.Tool, e.Observe = c.Mandate.ID, c.Action, c.Tool, c.Observe
	c.tx.append(e, refusedArgs(c.args), c.grounds)
	return Ruling{Action: c.Action, Code: e.Code, Rehearsed: passes}
}

// release makes an action that is being started someone else's. No process is
// left to hear of it, so it is uncertain from its intent on. It holds back no
// identical call: its asker sees what came of it, and so repeats it on purpose.
func (c *commit) release(r *row) {
	r.state, r.process, r.call, r.doubts = action.Unresolved, "", nil, 1
	r.set(outside|sent, true)
	c.tx.exec(`INSERT INTO outside (action, mandate, intent, allowed, door, asker, ref, in_doubt) VALUES ($1, $2, $3, $4, $5, $6, $7, TRUE)`,
		string(r.id), string(r.mandate), r.intent, int64(r.intentAt), string(c.Outside.Door), c.Outside.By, c.Outside.digest(c.Outside.Ref))
}

// closeOutside takes an action out of doubt, once its outcome is known.
func (t *tx) closeOutside(r *row, outcome action.Outcome) {
	t.exec(`DELETE FROM outside WHERE action = $1 AND asker = ''`, string(r.id))
	t.exec(`UPDATE outside SET in_doubt = FALSE WHERE action = $1`, string(r.id))
	if r.is(spending) { // as if under way, so that it ends or is undone as any other
		t.exec(`UPDATE spends SET outcome = NULL, doubted = NULL WHERE action = $1 AND doubted IS NOT NULL`, string(r.id))
	}
	if r.is(charged) {
		t.settleCharges(r, action.Answer{Outcome: outcome})
	}
}
