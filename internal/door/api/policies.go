package api

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/lab"
)

func (s *server) policyRoutes() {
	forOperators(s, mandate.Auditor, get("/policy", "get-policy", "Get the policy in force"), s.getPolicy)
	forOperators(s, mandate.Auditor, post("/policy/decide", "decide", "Try a call against it, without sending or recording anything"), s.decide)
	forOperators(s, mandate.Auditor, get("/policies", "list-policies", "List the policies that were put in force, the newest first"), s.listPolicies)
	forOperators(s, mandate.Auditor, get("/policies/{entry}", "get-policy-at", "Get one of those, and how it differs from the one before"), s.getPolicyAt)
}

func (s *server) listPolicies(ctx context.Context, _ string, in *struct {
	Paging
	Version string `query:"version" doc:"Only the times that this one was."`
}) (page client.Page[client.Policy], _ error) {
	before, err := in.before()
	if err != nil {
		return page, err
	}
	entries, err := s.Store.Policies(ctx, in.Version, before, in.Limit+1)
	if len(entries) > in.Limit {
		entries = entries[:in.Limit]
		page.Next = strconv.FormatInt(entries[in.Limit-1].Index, 10)
	}
	for _, e := range entries {
		page.Items = append(page.Items, viewPolicy(e))
	}
	return page, err
}

func viewPolicy(e ledger.Entry) client.Policy {
	return client.Policy{Entry: e.Index, Time: e.Time, Version: e.Policy, Observe: e.Observe}
}

// recorded returns a policy with its source and files.
func (s *server) recorded(ctx context.Context, e ledger.Entry) (client.Policy, error) {
	view := viewPolicy(e)
	payloads, err := s.Store.Payloads(ctx, e)
	if view.Source = string(payloads[ledger.Source]); payloads[ledger.Files] != nil {
		err = json.Unmarshal(payloads[ledger.Files], &view.Files)
	}
	return view, err
}

// inForce is this gateway's policy, which need not be the last that any gateway recorded.
func (s *server) inForce(ctx context.Context) (view client.Policy, rules *policy.Policy, _ error) {
	var version string
	if s.Broker != nil {
		rules = s.Broker.Policy()
		version = rules.Version()
	}
	entries, err := s.Store.Policies(ctx, version, math.MaxInt64, 1)
	if err != nil {
		return view, nil, err
	}
	if len(entries) == 0 {
		return view, nil, notFound("no gateway has put a policy in force yet: `proviso serve` does")
	}
	if view, err = s.recorded(ctx, entries[0]); err == nil && rules == nil {
		rules, err = policy.Parse("the policy", []byte(view.Source), policy.Files(view.Files).Read)
	}
	return view, rules, err
}

func (s *server) getPolicy(ctx context.Context, _ string, _ *struct{}) (client.Policy, error) {
	view, rules, err := s.inForce(ctx)
	if err == nil {
		view.Rules, err = recast[[]client.Rule](rules.Summary().Rules)
	}
	return view, err
}

func (s *server) getPolicyAt(ctx context.Context, _ string, in *struct {
	Entry int64 `path:"entry"`
}) (view client.Policy, _ error) {
	entries, err := s.Store.Policies(ctx, "", in.Entry+1, 2)
	if err != nil {
		return view, err
	}
	if len(entries) == 0 || entries[0].Index != in.Entry {
		return view, notFound(fmt.Sprintf("entry %d of the ledger put no policy in force", in.Entry))
	}
	if view, err = s.recorded(ctx, entries[0]); err != nil || len(entries) == 1 {
		return view, err
	}
	old, err := s.recorded(ctx, entries[1])
	view.Diff = policyDiff(old, view)
	return view, err
}

func policyDiff(old, next client.Policy) string {
	var all strings.Builder
	add := func(name, before, after string) {
		all.Write(diff.Diff("before/"+name, []byte(before), "after/"+name, []byte(after)))
	}
	add("policy", old.Source, next.Source)
	paths := slices.AppendSeq(slices.Collect(maps.Keys(old.Files)), maps.Keys(next.Files))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		add(path, old.Files[path], next.Files[path])
	}
	return all.String()
}

func (s *server) decide(ctx context.Context, _ string, in *struct{ Body client.Question }) (none client.Grounds, _ error) {
	_, rules, err := s.inForce(ctx)
	if err != nil {
		return none, err
	}
	if in.Body.Now.IsZero() {
		in.Body.Now = s.Now().UTC()
	}
	line, err := json.Marshal(in.Body, verbatim)
	if err != nil {
		return none, invalid(err.Error())
	}
	decision, err := lab.DecideOne(rules, line, in.Body.Now)
	if err != nil {
		return none, invalid("the call cannot be judged: " + err.Error())
	}
	grounds, err := recast[client.Grounds](decision)
	grounds.Now = in.Body.Now
	return grounds, err
}
