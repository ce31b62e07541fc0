package api

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

func (s *server) executorRoutes() {
	forOperators(s, mandate.Auditor, get("/executors", "list-executors", "List the executors, and whether each is admitted"), s.listExecutors)
	forOperators(s, mandate.Admin, post("/executors/{id}/runs", "start-run", "Start a run"), s.startRun)
	forOperators(s, mandate.Admin, post("/attestations", "attest", "Attest an executor or a run"), s.attest)

	forOperators(s, mandate.Auditor, get("/runs", "list-runs", "List the runs"), s.listRuns)
	forOperators(s, mandate.Auditor, get("/runs/{id}", "get-run", "Get a run"), s.getRun)
	forOperators(s, mandate.Auditor, get("/runs/{id}/steps", "list-steps", "List a run's steps"), s.listSteps)
	forOperators(s, mandate.Auditor, post("/runs/{id}/replay", "replay-run", "Plan a run's steps again"), s.replay)
}

func (s *server) listExecutors(ctx context.Context, _ string, in *Paging) (client.Page[client.Executor], error) {
	names := pageOf(s.Executors.Names(), *in, func(name string) string { return name })
	page := client.Page[client.Executor]{Next: names.Next}
	for _, name := range names.Items {
		view := client.Executor{Name: name}
		if a, err := s.Executors.Admit(ctx, name); err != nil {
			view.Problem = err.Error()
		} else {
			view.Tier, view.Module, view.Signer, view.Expires, view.Imports = int(a.Tier), a.Code.Module, a.Signer, a.Expires, a.Imports
		}
		page.Items = append(page.Items, view)
	}
	return page, nil
}

func (s *server) startRun(ctx context.Context, by string, in *struct {
	Named
	Body client.Start
}) (none client.Run, _ error) {
	if s.Queue == nil {
		return none, errNoGateway
	}
	// The path would refuse these too, but in words for an agent.
	if _, err := s.Executors.Admit(ctx, in.ID); err != nil {
		return none, err
	}
	name := tool.Join(tool.Executors, in.ID)
	if !s.Observe && !s.Broker.Policy().Offers(name) {
		return none, fmt.Errorf("no rule of the policy lets %s run: add one, such as {tools: [%[1]s], allow: true}", name)
	}
	caller, err := s.caller(ctx, in.ID, mandate.ID(in.Body.Mandate), by)
	if err != nil {
		return none, err
	}
	if !caller.Tools.Match(name) {
		return none, fmt.Errorf("%s does not cover %s: grant a mandate for that, and for the tools that it calls", caller.ID, name)
	}
	id, _, err := s.Queue.Add(broker.Order{Mandate: &caller, Tool: name, Args: jsontext.Value(in.Body.Input)})
	if err != nil {
		return none, err
	}
	run, err := s.getRun(ctx, by, &Named{string(id)})
	if err != nil {
		return run, failed(err) // it is queued, so this must not read as a refusal
	}
	return run, nil
}

func (s *server) caller(ctx context.Context, executor string, given mandate.ID, by string) (mandate.Mandate, error) {
	if given == "" {
		// Nobody holds its token, and each run's own mandate narrows it.
		all, _ := tool.ParseGlobs("**")
		return s.Store.Standing(executor, mandate.Terms{Name: "operators' runs of " + executor, Tools: all}, by)
	}
	chain, err := s.Store.Chain(ctx, given)
	if err != nil {
		return mandate.Mandate{}, err
	}
	return chain[0].Mandate, nil
}

func (s *server) attest(ctx context.Context, _ string, in *struct{ Body client.Challenge }) (client.Attestation, error) {
	sealed, key, err := s.Executors.Attest(ctx, in.Body.Of, in.Body.Nonce, in.Body.Expires)
	return client.Attestation{Envelope: string(sealed), Key: key.String()}, err
}

func (s *server) replay(ctx context.Context, _ string, in *Named) (client.Replay, error) {
	r, err := s.Executors.Replay(ctx, action.ID(in.ID))
	return client.Replay{Same: r.Difference == "", Steps: r.Steps, Difference: r.Difference}, err
}
