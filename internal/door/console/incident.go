package console

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/report"
)

func (c *console) incidentRoutes() {
	c.page("/mandates/{id}/stop", confirmStop)
	c.form("/mandates/{id}/stop", stop)
	c.page("/mandates/{id}/incident", showIncident)
	c.form("/mandates/{id}/incident/{action}/resolve", resolve)
	c.form("/mandates/{id}/incident/{action}/owner", nameOwner)
	c.page("/mandates/{id}/evidence", downloadEvidence)
}

func incidentPath(id string) string { return mandatePath(id) + "/incident" }

func confirmStop(v *visit) error {
	if err := v.need(mandate.Admin); err != nil {
		return err
	}
	s, err := v.topic()
	if err != nil {
		return err
	}
	return v.render("stop", s)
}

// stopWait lets quick outcomes into the first report. The incident's page follows the rest.
const stopWait = 2 * time.Second

// stop also makes each fresh report, since a stop that is repeated continues its incident.
func stop(v *visit) error {
	how := client.StopRequest{WaitSeconds: stopWait.Seconds(), Note: v.field("note"), Owner: v.field("owner")}
	if day := v.field("next_review"); day != "" {
		var err error
		if how.NextReview, err = time.Parse(time.DateOnly, day); err != nil {
			return problem(http.StatusBadRequest, "Nothing was done: give the next review as a date, such as 2027-01-31.")
		}
	}
	// A phone that loses its signal must not leave a stop half done.
	stopped := make(chan error, 1)
	go func() {
		made, err := v.op.Stop(context.WithoutCancel(v.ctx), v.id(), how)
		if err == nil {
			_, err = v.reports.keep(v.id(), made)
		}
		stopped <- err
	}()
	for {
		select {
		case err := <-stopped:
			if err != nil {
				return err
			}
			return v.redirect(incidentPath(v.id()))
		case <-time.After(stopWait + 2*reportWait):
			if m, err := v.op.Mandate(v.ctx, v.id()); err == nil && m.Cut != nil {
				return v.leaveStop(stopped)
			}
		}
	}
}

// leaveStop sends the visitor on once the cut stands. The request lasts until the
// report is made, so that a shutdown waits for it.
func (v *visit) leaveStop(stopped <-chan error) error {
	v.w.Header().Set("Content-Length", "0")
	v.w.Header().Set("Connection", "close") // or the next request would wait behind this one
	_ = v.finish(incidentPath(v.id()), nil, "The cut stands. Its report follows here, and takes longer for an old mandate.")
	_ = http.NewResponseController(v.w).Flush() // the stop goes on in any case
	if err := <-stopped; err != nil {
		v.Log.Error("a stop has no report", "mandate", v.id(), "error", err)
	}
	return nil
}

// incident is a stop's latest report, and what has happened since.
type incident struct {
	topic
	Report   *report.Report // nil if the mandate was revoked without one, or it is being made
	Making   bool
	Items    []incidentItem
	Next     string
	Outdated bool
	// Without a report there are only these.
	Actions []client.Action
}

// Running counts the actions whose end is still to come.
func (i incident) Running() int { return i.Open.Started + i.Open.Accepted }

func showIncident(v *visit) (err error) {
	var page incident
	if page.topic, err = v.topic(); err != nil {
		return err
	}
	if page.Cut == nil {
		return v.redirect(mandatePath(page.ID))
	}
	if page.Mandate.Report != 0 {
		if page.Report, err = v.report(page.ID, page.Mandate.Report); err != nil {
			return err
		}
		if page.Making = page.Report == nil; page.Making {
			v.size = -1 // no entry will say that it is ready, so the script must not wait for one
		}
	}
	if page.Report == nil {
		page.Actions, page.Next, err = v.openActions(page.ID, v.query("after"))
	} else {
		err = v.followItems(&page)
	}
	if err != nil {
		return err
	}
	return v.render("incident", page)
}

// backToIncident is the page of items that a form was on.
func (v *visit) backToIncident() string {
	if after := v.field("after"); after != "" {
		return incidentPath(v.id()) + "?after=" + url.QueryEscape(after)
	}
	return incidentPath(v.id())
}

func resolve(v *visit) error {
	_, err := v.op.Resolve(v.ctx, v.in.PathValue("action"), client.Resolution{Outcome: v.field("outcome"), Note: v.field("note")})
	return v.finish(v.backToIncident(), err, "Your statement is in the ledger.")
}

func nameOwner(v *visit) error {
	_, err := v.op.FollowUp(v.ctx, v.in.PathValue("action"), client.FollowUp{Owner: v.field("owner"), Reversal: v.field("reversal"), Note: v.field("note")})
	return v.finish(v.backToIncident(), err, "The owner is in the ledger.")
}

func downloadEvidence(v *visit) error {
	m, err := v.op.Mandate(v.ctx, v.id())
	if err != nil {
		return err
	}
	entry := m.Report
	if given := v.query("entry"); given != "" {
		if entry, err = strconv.ParseInt(given, 10, 64); err != nil {
			return problem(http.StatusBadRequest, "A report is named by the number of its entry.")
		}
	}
	archive, err := v.op.Evidence(v.ctx, m.ID, entry)
	if err != nil {
		return err
	}
	defer archive.Close()
	v.attach(fmt.Sprintf("stop-%s-%d.zip", m.ID, entry), "application/zip")
	_, err = io.Copy(v.w, archive)
	return v.endDownload(err)
}
