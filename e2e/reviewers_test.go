package e2e

import (
	"strconv"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func TestTwoReviewersSeeWhyAndReleaseACall(t *testing.T) {
	s := serveAPI(t, "    needs:", "    reviewers: 2\n    needs:")
	mentions(t, s.ok("policy", "check"), "allow (2 reviewers)")
	p := s.proposer()
	s.bank.score("credit_check", jointGap)
	p.do("credit_check", `{"customer":"acme"}`, "applied")
	id := p.queue(bankCall("pay", `{"customer":"acme","amount":40}`))
	p.reaches(id, "pending review_pending")

	// The picture is by the ledger's policy, not the file's.
	s.gateway.kill()
	s.edit("0.52", "0.9")
	mentions(t, s.ok("review", "show", id), "but not if the source was sanctions_screen and the score is over 0.06 higher",
		"risk.score is 0.46, and may be from 0.36 to 0.56", "source sanctions_screen: passes up to 0.52", "2 must approve")
	s.edit("    needs:", "    reviewers: 2\n    needs:")

	request := s.entries(ledger.Request)[0].Index
	s.no("another request", "review", "approve", id, "--request", strconv.FormatInt(request-1, 10))
	mentions(t, s.ok("review", "approve", id, "--note", "by phone"), "still waits for another reviewer")
	s.no("needs another reviewer's", "review", "approve", id)
	mentions(t, s.ok("review", "list"), "pending (1 of 2)")

	rita := s.credential("rita", "reviewer")
	gateway := s.serve()
	s.bank.want("pay", 0)
	must(must(client.NewOperator(gateway.config(rita))).Approve(s.ctx, id, client.Approval{Request: request}))
	same(t, "the action", must(gateway.holder(p.grant).Follow(s.ctx, id)).State, client.StateApplied)
	s.bank.want("pay", 1)
	same(t, "the second reviewer", s.entries(ledger.Approval)[1].By, "rita")
}
