package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/client"
)

func listRequests(p *page, requests []client.Review) {
	if len(requests) == 0 {
		p.line("Nothing waits for review.")
		return
	}
	p.row("ACTION", "STATE", "AGE", "MANDATE", "TOOL", "ARGUMENTS")
	for _, r := range requests {
		if r.State == client.StatePending && r.Reviewers > 1 {
			r.State += fmt.Sprintf(" (%d of %d)", len(r.Answers), r.Reviewers)
		}
		p.row(r.ID, r.State, roughly(time.Since(r.Requested)), r.MandateName, r.Tool, string(r.Args))
	}
	p.line("")
	p.line("`proviso review show ACTION` says why one was held.")
}

func describeRequest(p *page, r client.Review) {
	standing := r.State
	switch {
	case r.State == client.StatePending || r.State == client.StateApproved:
		standing += ", expires in " + roughly(time.Until(r.Expires))
	case r.State == client.StateDeclined:
		standing = "rejected by a reviewer"
	case r.Code != "":
		standing += ": " + r.Code
	}
	p.row("Action", fmt.Sprintf("%s (%s)", r.ID, standing))
	p.row("Mandate", fmt.Sprintf("%s (%s)", r.MandateName, r.Mandate))
	p.row("Tool", r.Tool)
	p.block("Arguments", layOut(r.Args))
	r.Reason = r.Summary
	describeGrounds(p, r.Grounds, time.Now())
	describePicture(p, r.Picture)
	if p.row("Request", r.Request); r.Reviewers > 1 {
		p.row("Reviewers", fmt.Sprintf("%d must approve", r.Reviewers))
	}
	for _, answer := range r.Answers {
		verb := "Rejected"
		if answer.Approved {
			verb = "Approved"
		}
		p.row(verb, strings.TrimSuffix(fmt.Sprintf("by %s, %s ago: %s", answer.By, roughly(time.Since(answer.Time)), answer.Note), ": "))
	}
	if r.State == client.StatePending {
		p.line("")
		p.line("Answer with `proviso review approve %s --request %d` or `proviso review reject %[1]s`.", r.ID, r.Request)
	}
}

func describePicture(p *page, gauges []client.Gauge) {
	for _, g := range gauges {
		p.row("Drift", strings.TrimSpace(fmt.Sprintf("%s is %.12g, and may be from %.12g to %.12g. %s", g.Name, g.Observed, g.Low, g.High, g.Caveat)))
		for _, b := range g.Branches {
			var spans []string
			for _, s := range b.Passes {
				spans = append(spans, describeSpan(g, s))
			}
			p.row("", fmt.Sprintf("%s: %s", b.Name, cmp.Or(strings.Join(spans, ", and "), "no value nearby was found to pass")))
		}
	}
}

// describeSpan says nothing of what lies beyond the stretch that was examined.
func describeSpan(g client.Gauge, s client.Span) string {
	end := func(word string, x float64, isLimit bool, edge *float64, beyond string) string {
		switch {
		case isLimit:
			return fmt.Sprintf(" %s %.12g", word, x)
		case edge != nil && x == *edge:
			return ""
		}
		return fmt.Sprintf(" %s %.12g or %s", word, x, beyond)
	}
	return "passes" + cmp.Or(end("from", s.From, s.FromLimit, g.Min, "lower")+end("up to", s.To, s.ToLimit, g.Max, "higher"), " throughout")
}

// describeGrounds gives the facts' ages as of a time.
func describeGrounds(p *page, g client.Grounds, asOf time.Time) {
	for _, f := range g.Facts {
		about := f.Name
		if key := oneLine(f.Key); key != "" && key != "[]" {
			about += " of " + key
		}
		p.row("Fact", fmt.Sprintf("%s is %s, from %s, %s old", about, oneLine(f.Values), f.Tool, roughly(asOf.Sub(f.At))))
	}
	details := []string{g.Category}
	if g.Rule != "" {
		details = append(details, "rule "+g.Rule)
	}
	if g.Confidence > 0 {
		details = append(details, fmt.Sprint("about a model, with a confidence of ", g.Confidence))
	} else if g.Certified != "" {
		details = append(details, "about the "+g.Certified)
	}
	if g.Radius != nil && *g.Radius > 0 {
		details = append(details, fmt.Sprintf("certified up to a drift of %v", *g.Radius))
	}
	p.row("Verdict", fmt.Sprintf("%s (%s)", g.Verdict, strings.Join(details, "; ")))
	p.row("Reason", g.Reason)
	if g.Witness != nil {
		p.block("Witness", layOut(g.Witness))
	}
}
