package demo

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/demo/bank"
	"github.com/proviso-gate/proviso/verify"
)

// expected is what the stop's report must say of an action.
type expected struct{ action, name, disposition string }

func (s *story) incident(ctx context.Context) {
	s.heading("Work piles up: one payment queued, one delegated, one in flight")
	tomorrow := time.Now().Add(24 * time.Hour)
	queued := s.propose(ctx, "agent", s.mandate, `{"customer":"acme","amount":300}`, tomorrow)
	helper := s.delegate(ctx)
	delegated := s.propose(ctx, "helper", helper, `{"customer":"acme","amount":450}`, tomorrow)
	s.call(ctx, "credit_check", `{"customer":"acme"}`, "")
	flying := s.propose(ctx, "agent", s.mandate, `{"customer":"acme","amount":900,"slow":true}`, time.Time{})
	s.awaitPayment(ctx, 2)

	s.heading("One command revokes the mandate, and accounts for each")
	s.stop(ctx,
		expected{queued, "the queued payment", "prevented"},
		expected{delegated, "the helper's payment", "prevented"},
		expected{flying, "the payment in flight", "completed_after_cut"})
	s.call(ctx, "pay", `{"customer":"globex","amount":40}`, action.MandateRevoked)
	s.checkBook(2)

	s.heading("An auditor checks that, with only the public key")
	s.audit(ctx)
}

// as returns the HTTP API of a mandate's holder, or nil once the story has failed.
func (s *story) as(m client.Mandate) *client.Agent {
	if agent, err := client.NewAgent(client.Config{URL: s.url, Token: m.Token}); s.ok(err) {
		return agent
	}
	return nil
}

func (s *story) propose(ctx context.Context, speaker string, m client.Mandate, args string, at time.Time) string {
	agent := s.as(m)
	if agent == nil {
		return ""
	}
	a, err := agent.Propose(ctx, client.Proposal{Tool: "bank/pay", Args: []byte(args), At: at})
	if s.ok(err) && at.IsZero() {
		s.say(speaker, "pay %s for now → %s", args, a.ID)
	} else {
		s.say(speaker, "pay %s for tomorrow → %s", args, a.ID)
	}
	return a.ID
}

func (s *story) delegate(ctx context.Context) (child client.Mandate) {
	agent := s.as(s.mandate)
	if agent == nil {
		return child
	}
	child, err := agent.Delegate(ctx, client.Terms{
		Name: "helper", Tools: []string{"bank/*"},
		Budgets: []client.Budget{{Tools: []string{"bank/pay"}, Sum: "amount", Limit: "500"}},
	})
	if s.ok(err) {
		s.say("agent", "delegates %s to a helper, with a budget of %s", child.ID, child.Budgets[0].Limit)
	}
	return child
}

// awaitPayment returns once the bank's book has n lines.
func (s *story) awaitPayment(ctx context.Context, n int) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, fmt.Errorf("the bank never got payment %d", n))
	defer cancel()
	for s.ok(context.Cause(ctx)) {
		if payments, _ := bank.Payments(filepath.Join(s.dir, book)); len(payments) >= n { // it may be in the middle of a line
			s.say("bank", "has the order for %v, and is slow to answer", payments[n-1].Amount)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *story) stop(ctx context.Context, items ...expected) {
	if s.err != nil {
		return
	}
	r, err := s.operator.Stop(ctx, s.mandate.ID, client.StopRequest{WaitSeconds: 30})
	if s.ok(err) && r.Status != "stopped" {
		s.err = fmt.Errorf("the stop ended otherwise than in the story: %s", r.Statement)
	}
	s.say("operator", "proviso stop %s → %s, with %d started after the cut", s.mandate.ID, r.Status, r.StartedAfterCut)
	got := map[string]client.StopItem{}
	for _, item := range r.Items {
		got[item.Action] = item
	}
	for _, want := range items {
		item := got[want.action]
		if item.Disposition != want.disposition {
			s.ok(fmt.Errorf("%s is reported as %q, and the story has %q", want.name, item.Disposition, want.disposition))
		}
		s.say("proviso", "%s: %s (%s)", want.name, item.Disposition, item.State)
	}
}

func (s *story) audit(ctx context.Context) {
	dir := filepath.Join(s.dir, evidence)
	if s.err != nil || !s.ok(s.saveEvidence(ctx, dir)) {
		return
	}
	key, _, err := s.state.Key(ctx)
	if !s.ok(err) {
		return
	}
	if result, err := verify.Report(os.DirFS(dir), key.String()); s.ok(err) {
		s.say("auditor", "the report verifies: it shows the status %s", result.Status)
	}
	if summary, err := s.state.Verify(ctx, nil); s.ok(err) {
		s.say("auditor", "the ledger verifies: %d entries, signed, and no attempt after the cut", summary.Entries)
	}
}

func (s *story) saveEvidence(ctx context.Context, dir string) error {
	body, err := s.operator.Evidence(ctx, s.mandate.ID, 0)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, archive)
}
