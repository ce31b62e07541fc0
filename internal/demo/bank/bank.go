// Package bank is an example MCP server that moves pretend money. On standard
// input it knows nothing of Proviso, and pays whatever it is asked to; over HTTP
// it has a fence.
package bank

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// scores are the customers' risks, from 0 to 1.
var scores = map[string]float64{"acme": 0.21, "globex": 0.46, "initech": 0.83, "hooli": 0.55, "umbrella": 0.51, "soylent": 0.12}

type customer struct {
	Customer string `json:"customer" jsonschema:"acme, globex or initech"`
}

// Risk is the answer to a look-up.
type Risk struct {
	Customer string  `json:"customer"`
	Score    float64 `json:"score"`
}

// Payment is one line of the bank's book.
type Payment struct {
	Customer string  `json:"customer" jsonschema:"acme, globex or initech"`
	Amount   float64 `json:"amount"`
	Slow     bool    `json:"slow,omitzero" jsonschema:"pay at once, but take half a minute to say so"`
}

// Serve runs the bank on standard input and output, with its book in a file.
func Serve(ctx context.Context, book string) error {
	return newServer(book, func(*mcp.CallToolRequest) {}).Run(ctx, &mcp.StdioTransport{})
}

func newServer(book string, paid func(*mcp.CallToolRequest)) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "example-bank", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "credit_check", Description: "Rate a customer's credit risk, from 0 to 1."}, lookUp)
	mcp.AddTool(server, &mcp.Tool{Name: "sanctions_screen", Description: "Rate a customer's sanctions risk, from 0 to 1."}, lookUp)
	mcp.AddTool(server, &mcp.Tool{Name: "pay", Description: "Pay a customer."},
		func(ctx context.Context, call *mcp.CallToolRequest, p Payment) (*mcp.CallToolResult, Payment, error) {
			err := record(book, p)
			if err == nil {
				paid(call)
			}
			if p.Slow {
				select {
				case <-ctx.Done(): // a cancellation hurries the answer, and undoes nothing
				case <-time.After(30 * time.Second):
				}
			}
			return nil, p, err
		})
	return server
}

func lookUp(_ context.Context, _ *mcp.CallToolRequest, c customer) (*mcp.CallToolResult, Risk, error) {
	score, known := scores[c.Customer]
	if !known {
		return nil, Risk{}, fmt.Errorf("the bank has no customer %q", c.Customer)
	}
	return nil, Risk{c.Customer, score}, nil
}

func record(book string, line any) error {
	file, err := os.OpenFile(book, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(line), file.Sync(), file.Close())
}

// Payments reads the bank's book.
func Payments(book string) ([]Payment, error) { return read[Payment](book) }

func read[T any](book string) (all []T, err error) {
	data, err := os.ReadFile(book)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range bytes.Lines(data) {
		var one T
		if err := json.Unmarshal(line, &one); err != nil {
			return nil, fmt.Errorf("%s: %w", book, err)
		}
		all = append(all, one)
	}
	return all, nil
}
