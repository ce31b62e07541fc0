package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// Export streams the whole ledger as JSON Lines, which the package verify can
// check. Payloads hold all arguments and results. The caller closes it.
func (o *Operator) Export(ctx context.Context, payloads bool) (io.ReadCloser, error) {
	return o.open(ctx, request{method: http.MethodGet, path: "/ledger/export", query: url.Values{"payloads": {strconv.FormatBool(payloads)}}})
}

// Proof is [Operator.Export] for the entries about one action, with the hashes that
// tie them to the signed checkpoint.
func (o *Operator) Proof(ctx context.Context, action string, payloads bool) (io.ReadCloser, error) {
	return o.open(ctx, request{method: http.MethodGet, path: "/actions" + segment(action) + "/proof", query: url.Values{"payloads": {strconv.FormatBool(payloads)}}})
}
