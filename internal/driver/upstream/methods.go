package upstream

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// listFor is how long a list of prompts or resources is kept, unless the server
// announces a change.
const listFor = 5 * time.Second

// method is a request that is governed as if it were a tool.
type method struct {
	capability []string // by which a server offers it
	schema     func() *schema
}

var methods = map[string]method{
	mcpwire.ReadResource: {[]string{"resources"}, takes("uri")},
	mcpwire.Subscribe:    {[]string{"resources", "subscribe"}, takes("uri")},
	mcpwire.GetPrompt:    {[]string{"prompts"}, takes("name", "arguments")},
	mcpwire.Complete:     {[]string{"completions"}, takes("ref", "argument", "context")},
	mcpwire.SetLevel:     {[]string{"logging"}, takes("level")},

	mcpwire.Sample:    {nil, takes("messages", "systemPrompt", "includeContext", "maxTokens", "tools", "toolChoice")},
	mcpwire.Elicit:    {nil, takes("mode", "message", "url", "requestedSchema")},
	mcpwire.ListRoots: {nil, takes()},
}

// takes returns a schema that only refuses those keys in another case.
func takes(keys ...string) func() *schema {
	properties := map[string]any{}
	for _, key := range keys {
		properties[key] = true
	}
	s := &schema{shape: newShape(map[string]any{"properties": properties})}
	return func() *schema { return s }
}

// profile is what a server said of itself when it last connected.
type profile struct {
	capabilities jsontext.Value
	instructions string
}

func (srv *server) method(name string) *Tool {
	return &Tool{Name: tool.Join(srv.Name, name), Idempotent: true, server: srv, schema: methods[name].schema, method: name}
}

// IsMethod reports whether the tool stands for another MCP request than a call.
// None of those changes anything at the server.
func (t *Tool) IsMethod() bool { return t.method != "" }

// Offering returns, in order, the wanted tools that stand for a method, at the
// servers which offer it or have yet to say. It waits as [Servers.Tools] does.
func (s *Servers) Offering(ctx context.Context, name string, wanted func(tool.Name) bool) (tools []*Tool) {
	for _, srv := range s.servers {
		if t := srv.method(name); srv.speaksMCP() && wanted(t.Name) {
			if s.awaitFirstAttempt(ctx, srv); srv.profile.Load().offers(name) {
				tools = append(tools, t)
			}
		}
	}
	return tools
}

func (p *profile) offers(name string) bool {
	if p == nil {
		return true
	}
	declared := mcpwire.Get(p.capabilities, methods[name].capability...)
	return declared.Kind() == '{' || mcpwire.IsTrue(declared)
}

// Instructions returns what the tool's server says of how to use it.
func (t *Tool) Instructions() string {
	if p := t.server.profile.Load(); p != nil {
		return p.instructions
	}
	return ""
}

// Ready connects the tool's server if need be. Its error wraps [ErrUnavailable].
func (t *Tool) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if t.server.revive(ctx); !t.server.up() {
		return t.server.unavailable()
	}
	return nil
}

// Question returns the tool that stands for a request of t's server to a client.
// To send it is to call deliver.
func (t *Tool) Question(name string, deliver func(context.Context, Request) action.Answer) *Tool {
	question := t.server.method(name)
	question.deliver = deliver
	return question
}

// relay is Send for a method. It changes nothing, so no failure leaves a doubt.
func (t *Tool) relay(ctx context.Context, r Request) (answer action.Answer) {
	if r.Late, r.Key = nil, ""; t.method == mcpwire.Subscribe {
		answer = t.subscribe(ctx, r)
	} else {
		answer = t.call(ctx, r)
	}
	if answer.Outcome == action.Uncertain || answer.Outcome == action.Accepted {
		answer.Outcome, answer.Task = action.Rejected, ""
	}
	return answer
}

// shelf holds a server's lists of prompts and resources. They are read only when
// a client may see them.
type shelf struct {
	mu        sync.Mutex
	lists     map[mcpwire.List]*shelved
	revisions map[string]int // by the notice of a change
}

type shelved struct {
	items    []jsontext.Value
	revision int
	read     time.Time
}

// revise notes that lists may have changed.
func (s *shelf) revise(notices ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revisions == nil {
		s.revisions, s.lists = map[string]int{}, map[mcpwire.List]*shelved{}
	}
	for _, notice := range notices {
		s.revisions[notice]++
	}
}

func (s *shelf) look(list mcpwire.List) (last *shelved, revision int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists[list], s.revisions[list.Changed]
}

// Revision differs from its last value if the server's list may have changed.
func (t *Tool) Revision(list mcpwire.List) string {
	_, revision := t.server.shelf.look(list)
	return fmt.Sprint(t.server.Name, " ", revision)
}

// List returns a list of the tool's server. One that does not answer keeps its last.
func (t *Tool) List(ctx context.Context, list mcpwire.List) []jsontext.Value {
	shelf := &t.server.shelf
	last, revision := shelf.look(list)
	if s := t.server.connected(); s != nil && (last == nil || last.revision != revision || time.Since(last.read) > listFor) {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		items, err := readList(bounded, s, list)
		if err == nil {
			last = &shelved{items, revision, time.Now()}
			shelf.mu.Lock()
			shelf.lists[list] = last
			shelf.mu.Unlock()
		} else if ctx.Err() == nil {
			t.server.log.Warn("the server keeps its last list of "+list.Key, "error", err)
		}
	}
	if last == nil {
		return nil
	}
	return last.items
}
