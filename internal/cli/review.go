package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

func (a *app) reviewCommand() *cobra.Command {
	return group("review", "Answer the calls that wait for a person",
		a.reviewList(), a.reviewShow(), a.reviewApprove(), a.reviewReject())
}

func (a *app) reviewList() *cobra.Command {
	var approved bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the calls that wait for review, oldest first",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			var requests []client.Review
			for r, err := range op.Reviews(cmd.Context(), client.ReviewFilter{Approved: approved}) {
				if err != nil {
					return err
				}
				if !a.json {
					r.Args = []byte(visible.Shorten(oneLine(r.Args), 60)) // so that many large requests are never held at once
				}
				requests = append(requests, r)
			}
			return a.show(cmd, requests, func(p *page) { listRequests(p, requests) })
		}),
	}
	cmd.Flags().BoolVar(&approved, "approved", false, "also list approvals that their agents have not used")
	return cmd
}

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

func (a *app) reviewShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show ACTION",
		Short:             "Show a call's arguments, its facts, and why it was held",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeActions(client.StatePending, client.StateApproved),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			r, err := op.Review(cmd.Context(), args[0])
			if err != nil {
				return requestError(err)
			}
			return a.show(cmd, r, func(p *page) { describeRequest(p, r) })
		}),
	}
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

func (a *app) reviewApprove() *cobra.Command {
	var approval client.Approval
	cmd := a.reviewAnswer("approve", "Let a call run once, exactly as it was shown", &approval.Note,
		func(ctx context.Context, op *client.Operator, id string) (client.Action, error) {
			return op.Approve(ctx, id, approval)
		},
		"Approved %s. It runs once: now if it is queued or its agent is waiting, or else when the agent repeats the call.")
	cmd.Flags().Int64Var(&approval.Request, "request", 0, "approve only the request with this `NUMBER`, which \"review show\" gives")
	return cmd
}

func (a *app) reviewReject() *cobra.Command {
	var remark client.Remark
	return a.reviewAnswer("reject", "Refuse a call until its request expires", &remark.Note,
		func(ctx context.Context, op *client.Operator, id string) (client.Action, error) {
			return op.Reject(ctx, id, remark)
		},
		"Rejected %s. The same call is refused until the request expires.")
}

type answerFunc = func(context.Context, *client.Operator, string) (client.Action, error)

func (a *app) reviewAnswer(verb, short string, note *string, answer answerFunc, done string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               verb + " ACTION",
		Short:             short,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeActions(client.StatePending, client.StateApproved),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			id := args[0]
			after, err := answer(cmd.Context(), op, id)
			if err != nil {
				return requestError(err)
			}
			if after.State == client.StatePending {
				done = "Your approval of %s is recorded. It still waits for another reviewer."
			}
			return a.show(cmd, map[string]any{"action": id, "answer": verb, "state": after.State}, func(p *page) { p.line(done, id) })
		}),
	}
	cmd.Flags().StringVar(note, "note", "", noteUsage)
	return cmd
}

func requestError(err error) error { return hint(err, "`proviso review list` has those that wait") }
