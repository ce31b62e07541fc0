package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/stop"
)

func (s *server) stopRoutes() {
	if s.Stopper == nil {
		s.Stopper = &stop.Stopper{Store: s.Store}
	}
	forOperators(s, mandate.Admin, post("/mandates/{id}/stop", "stop-mandate", "Revoke a mandate, wind down its work, and report"), s.stopMandate)
	forOperators(s, mandate.Auditor, get("/mandates/{id}/report", "get-report", "Get the report of a stop"), s.getReport)
	forOperators(s, mandate.Auditor, download("/mandates/{id}/evidence", "get-evidence", "Get that report's signed files", zipType), s.getEvidence)
}

func (s *server) stopMandate(ctx context.Context, by string, in *struct {
	ID   mandate.ID `path:"id"`
	Body *client.StopRequest
}) (client.StopReport, error) {
	var how client.StopRequest
	if in.Body != nil {
		how = *in.Body
	}
	request := store.StopRequest{Mandate: in.ID, By: by, Note: how.Note, Owner: how.Owner, NextReview: how.NextReview}
	wait := time.Duration(max(0, min(how.WaitSeconds, stop.MaxWait.Seconds())) * float64(time.Second))
	data, err := s.Stopper.Stop(ctx, request, wait)
	return client.StopReport{JSON: data}, err
}

type whichReport struct {
	ID    mandate.ID `path:"id"`
	Entry int64      `query:"entry" minimum:"0" doc:"The report's entry. Without it, the latest report."`
}

func (s *server) getReport(ctx context.Context, _ string, in *whichReport) (client.StopReport, error) {
	data, err := s.Stopper.Report(ctx, in.ID, in.Entry)
	return client.StopReport{JSON: data}, err
}

func (s *server) getEvidence(ctx context.Context, _ string, in *whichReport) (func(huma.Context), error) {
	write, err := s.Stopper.Evidence(ctx, in.ID, in.Entry)
	return s.stream(zipType, write), err
}
