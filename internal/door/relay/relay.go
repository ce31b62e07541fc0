// Package relay serves MCP on standard input and output for a gateway that runs
// elsewhere. It holds only a mandate's token, decides nothing, and never sends
// a call twice.
package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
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
	r := &remote{url: url + "/mcp", token: token, session: rand.Text(), pool: pool, agent: agent, log: o.Log, changed: make(chan struct{}), revisions: map[string]int{}}
	r.watch = sync.OnceFunc(func() {
		tried := make(chan struct{})
		go r.listen(ctx, sync.OnceFunc(func() { close(tried) }))
		<-tried // so that no later change is missed
	})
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

	watch       func()
	mu          sync.Mutex
	changed     chan struct{}
	revisions   map[string]int // by the notice of a change
	subscribers sync.Map       // the URI of each [upstream.Subscriber]
}

// Admit knows only the relay's own token.
func (r *remote) Admit(ctx context.Context, _ mandate.Token) (*mandate.Mandate, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := r.agent.Mandate(ctx)
	return &mandate.Mandate{ID: mandate.ID(m.ID)}, err
}

func (r *remote) newID() jsontext.Value { return strconv.AppendInt(nil, r.ids.Add(1), 10) }

func (r *remote) send(ctx context.Context, method string, body []byte, session string, events bool) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.GetBody = nil // with it, net/http may send a request again
	out.Header.Set("Authorization", "Bearer "+r.token)
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set(mcpwire.HeaderSession, session)
	if events {
		out.Header.Set("Accept", "application/json, text/event-stream")
	}
	return r.pool.RoundTrip(out)
}

// exchange sends a request once, and returns the gateway's response to it. What
// comes ahead of that goes to ahead, if it is set.
func (r *remote) exchange(ctx context.Context, m mcpwire.Message, session string, ahead func(mcpwire.Message)) (mcpwire.Message, error) {
	response, err := r.send(ctx, http.MethodPost, m.Append(nil), session, ahead != nil)
	if err != nil {
		return mcpwire.Message{}, err
	}
	defer response.Body.Close()
	var events *mcpwire.EventReader
	if ahead != nil && isStream(response) {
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
		default:
			ahead(answer)
		}
	}
}

func isStream(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}
