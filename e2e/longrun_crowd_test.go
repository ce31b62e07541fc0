package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/client"
)

// What a crowd counts, besides the codes of its refusals.
const (
	revocations   = "revocations"
	saidStopped   = "reports that said stopped"
	saidOtherwise = "reports that said incomplete or unknown"
	agentsRetries = "direct calls made again by their agent"
)

// afterTheCut begins the reference of a call that is made once its cut is acknowledged.
const afterTheCut = "late "

const (
	plantings   = 4  // trees in use at a time
	middleCut   = 90 // the call of a tree at which its middle mandate is revoked
	rootCut     = 170
	callsAtNode = 32 // under way at one node, so that one which hangs does not hold up the rest
)

// crowd is the agents and operators of a long run. One goroutine makes all its
// choices from the seed; what overtakes what is up to the machine.
type crowd struct {
	*world
	*tally
	random  *rand.Rand
	working sync.WaitGroup
	busy    [3]atomic.Int64
	freed   chan struct{}
	cuts    sync.Map
}

// noteIndex counts a cut once: a root's may have overtaken its middle mandate's.
func (c *crowd) noteIndex(cut int64) {
	if _, known := c.cuts.LoadOrStore(cut, true); !known {
		c.add(revocations)
	}
}

// planting is a root with two children. The middle one is revoked first, and then the root.
type planting struct {
	root, middle, sibling *branch
	calls                 int
}

type branch struct {
	grant
	parent *branch
	child  atomic.Pointer[grant] // the latest that its agent delegated
	cut    atomic.Bool           // its agent has been told so
}

func (c *crowd) work(ctx context.Context) {
	c.freed = make(chan struct{}, 1)
	fresh := make(chan *planting, plantings)
	for range 2 {
		random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
		c.working.Go(func() { c.plant(ctx, random, fresh) })
	}
	var trees [plantings]*planting
	for n := 0; ctx.Err() == nil; n++ {
		i := c.random.IntN(plantings)
		if trees[i] == nil || trees[i].root.cut.Load() || trees[i].sibling.cut.Load() {
			select {
			case trees[i] = <-fresh:
			case <-ctx.Done():
				return
			}
		}
		c.step(ctx, trees[i], n)
	}
}

// plant gives half of the trees budgets that run out about when they are cut.
func (c *crowd) plant(ctx context.Context, random *rand.Rand, fresh chan<- *planting) {
	for ctx.Err() == nil {
		under := func(parent *branch, budget client.Budget) *branch {
			b, terms := &branch{parent: parent}, client.Terms{Name: "agent", Tools: everyTool}
			if parent != nil {
				terms.Parent = parent.ID
			}
			if random.IntN(2) == 0 {
				terms.Budgets = []client.Budget{budget}
			}
			c.insist(ctx, random.Int(), 0, func(ctx context.Context, m *machine) error {
				granted, err := c.operator(m).Grant(ctx, terms)
				b.grant = grant{granted.ID, granted.Token}
				return err
			})
			return b
		}
		root := under(nil, client.Budget{Sum: "amount", Limit: fmt.Sprint(550 + random.IntN(500))})
		tree := &planting{root: root, middle: under(root, client.Budget{Limit: fmt.Sprint(5 + random.IntN(60))}), sibling: under(root, client.Budget{Limit: "1000"})}
		select {
		case fresh <- tree:
		case <-ctx.Done():
		}
	}
}

// insist goes from node to node until one answers, and allows each longer than the last.
func (c *crowd) insist(ctx context.Context, first int, wait time.Duration, ask func(context.Context, *machine) error) {
	for n := 0; ctx.Err() == nil; n++ {
		limited, cancel := context.WithTimeout(ctx, wait+time.Duration(2+min(n, 20))*time.Second)
		err := ask(limited, c.nodes[(first%3+n)%3])
		if cancel(); err == nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (c *crowd) step(ctx context.Context, tree *planting, n int) {
	switch tree.calls++; tree.calls {
	case middleCut:
		c.revoke(ctx, tree.middle)
	case rootCut:
		c.revoke(ctx, tree.root)
	}
	b := []*branch{tree.root, tree.middle, tree.middle, tree.sibling}[c.random.IntN(4)]
	if b.cut.Load() {
		b = tree.sibling
	}
	call := c.choose(b, fmt.Sprint(n))
	for first := c.random.IntN(3); ctx.Err() == nil; {
		for k := range 3 {
			if i := (first + k) % 3; c.busy[i].Load() < callsAtNode {
				c.busy[i].Add(1)
				c.working.Go(func() {
					call(ctx, i)
					c.busy[i].Add(-1)
					select {
					case c.freed <- struct{}{}:
					default:
					}
				})
				return
			}
		}
		select {
		case <-c.freed:
		case <-ctx.Done():
		}
	}
}

// choose returns something for an agent to do at a node.
func (c *crowd) choose(b *branch, ref string) func(ctx context.Context, node int) {
	g := b.grant
	if child := b.child.Load(); c.random.IntN(3) == 0 && child != nil {
		g = *child
	}
	tool := []string{"bank/pay", "bank/traceable", "bank/traceable", "vault/fenced"}[c.random.IntN(4)]
	queued := c.random.IntN(16) == 0 // few, since every node takes up each
	if queued && c.random.IntN(2) == 0 {
		tool = "bank/repeatable"
	}
	var mishap string
	var delay time.Duration
	switch luck := c.random.IntN(1000); {
	case luck < 500 && tool == "bank/repeatable", luck < 10 && tool != "bank/pay", luck < 3: // nothing can settle a plain payment
		mishap = dropAnswer
	case luck >= 999: // past the time limit, and past a fence's deadline
		delay = 9 * time.Second
	case luck >= 995:
		delay = time.Duration(c.random.IntN(3000)) * time.Millisecond
	}
	args := fmt.Sprintf(`{"ref":%q,"amount":%d,"fault":%q,"delay":%d}`, ref, 1+c.random.IntN(9), mishap, delay)
	delegates := c.random.IntN(40) == 0

	return func(ctx context.Context, node int) {
		var code string
		p := c.nodes[node].Load()
		switch {
		case delegates:
			child, err := p.holder(b.grant).Delegate(ctx, client.Terms{Name: "child", Tools: everyTool})
			if code = codeOf(err); err == nil {
				b.child.Store(&grant{child.ID, child.Token})
			}
		case queued:
			proposal := client.Proposal{Tool: tool, Args: []byte(args), Tries: 3, Key: ref}
			a, err := p.holder(g).Propose(ctx, proposal)
			if code = a.Code + codeOf(err); err != nil { // its key makes that safe
				_, _ = c.nodes[(node+1)%3].Load().holder(g).Propose(ctx, proposal)
			}
		default:
			message := callMessage(1, tool[strings.Index(tool, "/")+1:], args)
			_, r := p.agent(g).post(ctx, message)
			// With no reply at all, it may have been paid and recorded, and a second call would be a new one.
			if code = r.code; code == "outcome_uncertain" || code == unavailable {
				c.add(agentsRetries)
				c.nodes[(node+1)%3].agent(g).post(ctx, message)
			}
			c.add(code)
		}
		if code == revoked {
			b.cut.Store(true)
		} else if code != "" && code != "budget_exhausted" {
			time.Sleep(250 * time.Millisecond) // or a node that is down would take all the calls
		}
	}
}

// revoke cuts a branch, in most cases by a stop or with one to follow, while its agents go on.
func (c *crowd) revoke(ctx context.Context, b *branch) {
	first, bare := c.random.Int(), c.random.IntN(2) == 0
	wait := []time.Duration{0, 300 * time.Millisecond, time.Second}[c.random.IntN(3)]
	if c.random.IntN(20) == 0 { // long enough for a fence to close; a report costs as much as the ledger grew meanwhile
		wait = 10 * time.Second
	}
	c.working.Go(func() {
		acknowledged := sync.OnceFunc(func() {
			c.noteCut(b.ID)
			for _, m := range c.nodes {
				c.working.Go(func() { m.agent(b.grant).post(ctx, callMessage(1, "pay", order(afterTheCut+b.ID, ""))) })
			}
		})
		if bare {
			c.insist(ctx, first, 0, func(ctx context.Context, m *machine) error {
				r, err := c.operator(m).Revoke(ctx, b.ID, client.Remark{})
				if err == nil {
					acknowledged()
					c.noteIndex(r.Cut)
				}
				return err
			})
		}
		if bare && b.parent != nil {
			return
		}
		c.insist(ctx, first/3, wait+5*time.Second, func(ctx context.Context, m *machine) error {
			r, err := c.operator(m).Stop(ctx, b.ID, client.StopRequest{WaitSeconds: wait.Seconds()})
			if err == nil {
				c.noteReport(b.ID, r.Status, r.Entry)
				acknowledged()
				c.noteIndex(whole(r).Cut.Entry)
				c.add(map[bool]string{true: saidStopped, false: saidOtherwise}[r.Status == "stopped"])
			}
			return err
		})
	})
}
