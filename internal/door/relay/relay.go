// Package relay serves MCP on standard input and output for a gateway that runs
// elsewhere. It holds only a mandate's token, decides nothing, and never sends
// a call twice.
package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/door/mcp"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// patience bounds every request but a call and the stream of changes.
const patience = 30 * time.Second

// Stdio is [mcp.ServeStdio] with the gateway at a URL for its broker.
func Stdio(ctx context.Context, url, token string, in io.Reader, out io.Writer, o mcp.Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pool := http.DefaultTransport.(*http.Transport).Clone()
	// A call on a connection that a proxy is just closing is uncertain, so we close first.
	pool.IdleConnTimeout, pool.MaxIdleConnsPerHost = 1500*time.Millisecond, 64
	agent, err := client.NewAgent(client.Config{URL: url, Token: token, Transport: pool})
	if err != nil {
		return err
	}
	r := &remote{url: url + "/mcp", token: token, session: rand.Text(), pool: pool, agent: agent, log: o.Log, changed: make(chan struct{})}
	r.watch = sync.OnceFunc(func() { go r.watchTools(ctx) })
	m, err := r.Admit(ctx, "")
	if err != nil {
		return err
	}
	return mcp.ServeStdio(ctx, r, m, in, out, o)
}

// remote is an [mcp.Broker]. It speaks the legacy era, whose session lets it
// cancel a call and still hear when that has been settled.
type remote struct {
	url, token, session string
	pool                http.RoundTripper // and no http.Client, so nothing follows a redirect
	agent               *client.Agent
	log                 *slog.Logger
	ids                 atomic.Int64
	calls               sync.Map // of each call under way: its context, by a channel that closes when it returns

	watch   func()
	mu      sync.Mutex
	changed chan struct{}
}

// Admit knows only the relay's own token.
func (r *remote) Admit(ctx context.Context, _ mandate.Token) (*mandate.Mandate, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := r.agent.Mandate(ctx)
	return &mandate.Mandate{ID: mandate.ID(m.ID)}, err
}

func (r *remote) Tools(ctx context.Context, _ *mandate.Mandate) (tools []*upstream.Tool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := r.exchange(ctx, mcpwire.Message{ID: r.newID(), Method: mcpwire.ListTools}, nil)
	if err == nil && answer.Error != nil {
		err = fmt.Errorf("the gateway answered %.500s", answer.Error)
	}
	for definition := range mcpwire.Elements(mcpwire.Get(answer.Result, "tools")) {
		tools = append(tools, &upstream.Tool{Definition: definition})
	}
	return tools, err
}

func (r *remote) ToolsChanged() <-chan struct{} {
	r.watch()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *remote) watchTools(ctx context.Context) {
	for ctx.Err() == nil {
		if response, err := r.send(ctx, http.MethodGet, nil, true); err == nil {
			// The first round is for changes while the stream was not open.
			for events := mcpwire.NewEventReader(response.Body); err == nil && isStream(response); _, err = events.Next() {
				r.mu.Lock()
				close(r.changed)
				r.changed = make(chan struct{})
				r.mu.Unlock()
			}
			response.Body.Close()
		}
		sleep(ctx, time.Second)
	}
}

func (r *remote) newID() jsontext.Value { return strconv.AppendInt(nil, r.ids.Add(1), 10) }

func (r *remote) send(ctx context.Context, method string, body []byte, events bool) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.GetBody = nil // with it, net/http may send a request again
	out.Header.Set("Authorization", "Bearer "+r.token)
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set(mcpwire.HeaderSession, r.session)
	if events {
		out.Header.Set("Accept", "application/json, text/event-stream")
	}
	return r.pool.RoundTrip(out)
}

// exchange sends a request once, and returns the gateway's response to it.
func (r *remote) exchange(ctx context.Context, m mcpwire.Message, progress func(jsontext.Value)) (mcpwire.Message, error) {
	response, err := r.send(ctx, http.MethodPost, m.Append(nil), progress != nil)
	if err != nil {
		return mcpwire.Message{}, err
	}
	defer response.Body.Close()
	var events *mcpwire.EventReader
	if progress != nil && isStream(response) {
		events = mcpwire.NewEventReader(response.Body)
	}
	for {
		var data []byte
		if events != nil {
			data, err = events.Next()
		} else {
			data, err = mcpwire.ReadBody(response.Body, response.ContentLength)
		}
		if err != nil {
			return mcpwire.Message{}, err
		}
		switch answer, problem := mcpwire.FromServer(data); {
		case problem == nil && answer.IsResponse():
			return answer, nil
		case problem != nil || events == nil:
			return mcpwire.Message{}, errors.New("the answer, " + response.Status + ", is not the gateway's")
		case answer.Method == mcpwire.Progress:
			progress(answer.Params)
		}
	}
}

func isStream(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
