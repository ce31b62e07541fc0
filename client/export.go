package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// Contents says what an export has besides the entries.
type Contents struct {
	Payloads bool // all arguments and results
}

func (c Contents) query() url.Values { return url.Values{"payloads": {strconv.FormatBool(c.Payloads)}} }

// Export streams the whole ledger as JSON Lines, which the package verify can
// check. The caller closes it.
func (o *Operator) Export(ctx context.Context, with Contents) (io.ReadCloser, error) {
	return o.open(ctx, request{method: http.MethodGet, path: "/ledger/export", query: with.query()})
}

// Proof is [Operator.Export] for the entries about one action, with the hashes that
// tie them to the signed checkpoint.
func (o *Operator) Proof(ctx context.Context, action string, with Contents) (io.ReadCloser, error) {
	return o.open(ctx, request{method: http.MethodGet, path: "/actions" + segment(action) + "/proof", query: with.query()})
}
