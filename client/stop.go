package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// StopRequest is how to stop a mandate. The zero value waits for nothing.
type StopRequest struct {
	WaitSeconds float64   `json:"wait_seconds,omitzero" doc:"How long to wait for the outcomes of work under way, up to an hour."`
	Note        string    `json:"note,omitzero"`
	Owner       string    `json:"owner,omitzero" doc:"Who answers for the incident. At first, that is whoever asks."`
	NextReview  time.Time `json:"next_review,omitzero"`
}

// StopReport is what programs most often need of a stop's report. The manual's
// page on evidence describes the whole, which is in JSON.
type StopReport struct {
	_ struct{} `additionalProperties:"true"`

	Status          string     `json:"status" enum:"stopped,incomplete,unknown" doc:"Whatever it is, the mandate is revoked."`
	Statement       string     `json:"statement"`
	Incident        string     `json:"incident"`
	Entry           int64      `json:"entry" doc:"The ledger entry that names this report."`
	StartedAfterCut int        `json:"started_after_cut"`
	OpenAtCut       int        `json:"open_at_cut"`
	Applied         int        `json:"applied"`
	StillUncertain  int        `json:"still_uncertain"`
	Items           []StopItem `json:"items"`

	JSON json.RawMessage `json:"-"`
}

// StopItem is what became of one action.
type StopItem struct {
	_ struct{} `additionalProperties:"true"`

	Action      string `json:"action"`
	Disposition string `json:"disposition" enum:"prevented,completed_earlier,completed_after_cut,transferred,attested,pending,unknown"`
	Mandate     string `json:"mandate"`
	Tool        string `json:"tool"`
	State       string `json:"state"`
}

type stopFields StopReport

// UnmarshalJSON also keeps the whole report.
func (r *StopReport) UnmarshalJSON(data []byte) error {
	r.JSON = slices.Clone(data)
	return json.Unmarshal(data, (*stopFields)(r))
}

// MarshalJSON gives the whole report, if that was kept.
func (r StopReport) MarshalJSON() ([]byte, error) {
	if r.JSON != nil {
		return r.JSON, nil
	}
	return json.Marshal(stopFields(r))
}

// Stop revokes a mandate, winds down its work and reports on that. A status
// other than "stopped" is no error. Calling it again continues the same incident.
func (o *Operator) Stop(ctx context.Context, mandate string, how StopRequest) (StopReport, error) {
	return post[StopReport](ctx, o.conn, "/mandates"+segment(mandate)+"/stop", how)
}

// Report returns a mandate's report with the given Entry, or with zero, its latest.
func (o *Operator) Report(ctx context.Context, mandate string, entry int64) (StopReport, error) {
	return call[StopReport](ctx, o.conn, reportRequest(mandate, "/report", entry))
}

// Evidence streams that report's signed files as a ZIP archive, which the
// package verify can check. The caller closes it.
func (o *Operator) Evidence(ctx context.Context, mandate string, entry int64) (io.ReadCloser, error) {
	return o.open(ctx, reportRequest(mandate, "/evidence", entry))
}

func reportRequest(mandate, what string, entry int64) request {
	return request{method: http.MethodGet, path: "/mandates" + segment(mandate) + what, query: url.Values{"entry": {strconv.FormatInt(entry, 10)}}}
}
