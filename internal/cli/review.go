package cli

import (
	"context"
	"fmt"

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

func (a *app) reviewShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show ACTION",
		Short:             "Show a call's arguments, its facts, and why it was held",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeActions(client.StatePending, client.StateApproved),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) error {
			r, err := op.Review(cmd.Context(), args[0])
			if err != nil {
				return requestError(cmd.Context(), op, args[0], err)
			}
			return a.show(cmd, r, func(p *page) { describeRequest(p, r) })
		}),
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
				return requestError(cmd.Context(), op, id, err)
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

func requestError(ctx context.Context, op *client.Operator, id string, err error) error {
	if notFound(err) {
		if found, err := op.Action(ctx, id); err == nil {
			return no(fmt.Errorf("%s has no request for review, and is %s; `proviso action show %[1]s` says more", id, found.State))
		}
	}
	return hint(err, "`proviso review list` has those that wait")
}
