package mcp

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// A call that is under way cannot move: its server answers on the connection of
// the node that sent it. So each name that the door gives a client begins with
// its node's, and another node passes on whatever comes under that name.

// Post carries letters between the nodes that share a database.
type Post interface {
	Self() string
	Reachable(ctx context.Context, node string) bool
	// Post takes no node to mean all.
	Post(node string, letter []byte) error
	Collect(ctx context.Context, deliver func(letter []byte, age time.Duration))
}

// nodes is the door's part among several. Without a Post it is alone.
type nodes struct {
	post     Post
	stop     context.CancelFunc
	running  sync.WaitGroup
	passed   sync.Map // a *passage for each request that another node serves, by ID
	visiting sync.Map // a context.CancelCauseFunc for each that this one serves for another
}

type letterKind string

const (
	// To the node that has the call:
	letterRequest letterKind = "request"
	letterHangUp  letterKind = "hang-up"
	letterCancel  letterKind = "cancel" // a hang-up that the client asked for
	// Back:
	letterNotify   letterKind = "notify"
	letterResponse letterKind = "response"
	letterRefusal  letterKind = "refusal"
	// To whichever it concerns:
	letterNotice letterKind = "notice" // a client's message that gets no answer
	letterEnd    letterKind = "end"    // of a session
)

type letter struct {
	Kind    letterKind
	From    string
	ID      string           `json:",omitzero"`
	Message []byte           `json:",omitzero"`
	Mandate *mandate.Mandate `json:",omitzero"` // that the sender admitted
	Session []byte           `json:",omitzero"`
	// Of a request:
	Declared []byte `json:",omitzero"`
	Streams  bool   `json:",omitzero"`
}

// newName returns a text that nobody can guess, and that leads to this node.
func (n *nodes) newName() string {
	if n.post == nil {
		return rand.Text()
	}
	return n.post.Self() + "-" + rand.Text()
}

// other returns the node that gave out a name, if that is another and can be reached.
func (n *nodes) other(ctx context.Context, name string) (node string) {
	node, _, named := strings.Cut(name, "-")
	if n.post == nil || !named || node == n.post.Self() || len(name) > mcpwire.MaxName || !n.post.Reachable(ctx, node) {
		return ""
	}
	return node
}

func (n *nodes) send(node string, l letter) error {
	l.From = n.post.Self()
	encoded, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return n.post.Post(node, encoded)
}

// spread tells the other nodes of a client's message that may concern them.
func (n *nodes) spread(ctx context.Context, r *request) error {
	l := letter{Kind: letterNotice, Mandate: r.mandate, Session: []byte(r.scope.session)}
	var node string
	switch id, _ := mcpwire.Text(r.ID); {
	case n.post == nil || len(r.scope.session) > mcpwire.MaxName:
		return nil
	case r.IsResponse():
		if node = n.other(ctx, id); node == "" {
			return nil
		}
		l.Message = r.Append(nil)
	case r.Method == mcpwire.Cancelled, r.Method == mcpwire.SetLevel:
		// Only what is read of it, since all get this.
		params := mcpwire.Without(r.Params, func(key []byte) bool { return string(key) != "requestId" && string(key) != "level" })
		if len(params) > 2*mcpwire.MaxName {
			return nil
		}
		l.Message = mcpwire.Message{ID: r.ID, Method: r.Method, Params: params}.Append(nil)
	case r.Method == "" && r.ID == nil: // a DELETE
		l.Kind = letterEnd
	default:
		return nil
	}
	return n.send(node, l)
}

func (h *Handler) collect(post Post) {
	ctx, stop := context.WithCancel(context.Background())
	h.nodes.post, h.nodes.stop = post, stop
	h.nodes.running.Go(func() {
		post.Collect(ctx, func(encoded []byte, age time.Duration) {
			var l letter
			if json.Unmarshal(encoded, &l, jsontext.AllowInvalidUTF8(true)) == nil && l.From != post.Self() {
				h.deliver(ctx, l, age)
			}
		})
	})
}

// deliver must not block, since other letters wait behind this one.
func (h *Handler) deliver(ctx context.Context, l letter, age time.Duration) {
	switch l.Kind {
	case letterRequest:
		h.visit(ctx, l, age)
	case letterHangUp, letterCancel:
		h.nodes.hangUp(l)
	case letterNotify, letterResponse, letterRefusal:
		if p, ok := h.nodes.passed.Load(l.ID); ok {
			p.(*passage).take(l)
		}
	case letterNotice:
		r, _ := l.request()
		if r.Method == mcpwire.SetLevel {
			_ = h.sessions.setLevel(r) // the client has had its answer
		}
		h.notice(r)
	case letterEnd:
		r, _ := l.request()
		h.endSession(r.scope)
	}
}

func (l letter) request() (r *request, err *mcpwire.Error) {
	r = &request{mandate: l.Mandate, scope: scope{l.Mandate.Root, l.Mandate.ID, string(l.Session)}, declared: l.Declared}
	if r.Message, err = mcpwire.FromClient(l.Message); err == nil {
		r.meta, err = mcpwire.ReadMeta(r.Params)
	}
	return r, err
}

// finishWithin is how long other nodes' requests may take once this one's own have ended.
const finishWithin = 10 * time.Second

func (n *nodes) close() {
	if n.post == nil {
		return
	}
	for deadline := time.Now().Add(finishWithin); n.hasVisits() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	n.stop()
	n.running.Wait()
}

func (n *nodes) hasVisits() bool {
	for range n.visiting.Range {
		return true
	}
	return false
}
