package bank

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/verify"
)

const maxRequest = 1 << 20

// orders is the file of the calls that the bank has accepted. It outlasts a
// restart, after which "none" must still be true.
type orders string

type order struct {
	Key string `json:"key" jsonschema:"the payment's idempotency key"`
}

type status struct {
	order
	State string `json:"state" jsonschema:"none, accepted or paid"`
}

func (o orders) note(key, state string) error { return record(string(o), status{order{key}, state}) }

func (o orders) status(_ context.Context, _ *mcp.CallToolRequest, asked order) (*mcp.CallToolResult, status, error) {
	found := status{asked, "none"}
	all, err := read[status](string(o))
	for _, s := range all {
		if s.order == asked && found.State != "paid" {
			found = s
		}
	}
	return nil, found, err
}

// keyHeader takes a permit's key from the fence to the tool.
const keyHeader = "Bank-Order"

// Fenced returns the bank as an MCP server over HTTP that takes no call without
// the gateway's permit. It has one more tool, payment_status, for look-ups.
func Fenced(book string, fence *verify.Fence) http.Handler {
	accepted := orders(book + ".orders")
	server := newServer(book, func(call *mcp.CallToolRequest) {
		_ = accepted.note(call.Extra.Header.Get(keyHeader), "paid") // or it stays accepted, which settles nothing
	})
	mcp.AddTool(server, &mcp.Tool{Name: "payment_status", Description: "Say what became of a payment."}, accepted.status)
	next := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err != nil {
			http.Error(w, "the request could not be read", http.StatusBadRequest)
			return
		}
		if r.Method == http.MethodPost && !harmless(body) {
			err = fence.Accept(r, body, func(p verify.Permit) error {
				if r.Header.Set(keyHeader, p.Key); len(p.Mandates) == 0 { // a look-up, which is no order
					return nil
				}
				return accepted.note(p.Key, "accepted")
			})
		}
		if err != nil {
			verify.Refuse(w, err)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// harmless reports whether a message is one that the gateway sends with no permit.
// It reads names exactly, as the SDK does, so that "Method" hides no call.
func harmless(body []byte) bool {
	var message struct {
		Method string `json:"method"`
	}
	if json.Unmarshal(body, &message) != nil {
		return false
	}
	switch message.Method {
	case "server/discover", "initialize", "ping", "tools/list", "subscriptions/listen", "notifications/initialized", "notifications/cancelled":
		return true
	}
	return false
}
