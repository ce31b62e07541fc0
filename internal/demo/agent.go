package demo

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso-gate/proviso/internal/core/action"
)

// agent is the official MCP client, with a mandate's token.
type agent struct{ *mcp.ClientSession }

func connect(ctx context.Context, url string, token string) (agent, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "example-agent", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:   url + "/mcp",
		HTTPClient: &http.Client{Transport: bearer(token)},
	}, nil)
	return agent{session}, err
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// answer is what the agent can see of a call.
type answer struct {
	IsError bool            `json:"isError"`
	Result  json.RawMessage `json:"structuredContent"`
	Meta    struct {
		Refusal action.Refusal `json:"proviso/decision"`
	} `json:"_meta"`
}

func (a agent) call(ctx context.Context, tool string, args json.RawMessage) (got answer, err error) {
	result, err := a.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return got, err
	}
	data, err := json.Marshal(result)
	if err != nil {
		return got, err
	}
	err = json.Unmarshal(data, &got)
	return got, err
}
