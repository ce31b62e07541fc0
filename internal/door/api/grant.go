package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

type grantInput struct{ Body client.Terms }

func (s *server) delegate(ctx context.Context, m *mandate.Mandate, in *grantInput) (client.Mandate, error) {
	if in.Body.Parent != "" && in.Body.Parent != string(m.ID) {
		return client.Mandate{}, forbidden("an agent delegates only from its own mandate: leave the parent out")
	}
	if in.Body.Subject != (client.Subject{}) {
		return client.Mandate{}, forbidden("only an admin gives a mandate a subject: leave it out")
	}
	in.Body.Parent = string(m.ID)
	terms, err := parseTerms(in.Body)
	if err != nil {
		return client.Mandate{}, invalid(err.Error())
	}
	if err := s.unlessFrozen(ctx, m); err != nil {
		return client.Mandate{}, err
	}
	return s.issue(ctx, terms, string(m.ID))
}

func (s *server) grant(ctx context.Context, by string, in *grantInput) (client.Mandate, error) {
	terms, err := parseTerms(in.Body)
	if err != nil {
		return client.Mandate{}, invalid(err.Error())
	}
	if err := s.checkSpelling(ctx, terms.Budgets); err != nil {
		return client.Mandate{}, err
	}
	if in.Body.Subject != (client.Subject{}) {
		if terms.Subject, err = s.subject(in.Body.Subject); err != nil {
			return client.Mandate{}, err
		}
	}
	return s.issue(ctx, terms, by)
}

// checkSpelling refuses a budget for a server or tool that is known not to exist,
// since it would leave the one that was meant without a limit.
func (s *server) checkSpelling(ctx context.Context, budgets []mandate.Budget) error {
	if len(budgets) == 0 {
		return nil
	}
	known, err := s.Store.PinnedNames(ctx)
	if err != nil {
		return err
	}
	for _, op := range s.Operations {
		known[op.Server()] = append(known[op.Server()], op.Bare())
	}
	for _, budget := range budgets {
		for _, glob := range budget.Tools {
			switch name, exact := glob.Exact(); {
			case !slices.ContainsFunc(s.Servers, glob.MatchServer):
				return invalid(fmt.Sprintf("a budget for %s would limit nothing, as there is no such server; %s", glob, yamlfile.Suggest(name.Server(), s.Servers)))
			case budget.Tokens && !slices.ContainsFunc(s.Models, glob.Match):
				return invalid(fmt.Sprintf("a budget of tokens for %s would limit nothing, as that is no model's chat; name one, as in SERVER/chat", glob))
			case exact && !name.IsMethod() && known[name.Server()] != nil && !slices.Contains(known[name.Server()], name.Bare()):
				return invalid(fmt.Sprintf("a budget for %s would limit nothing, as no such tool has been seen (for one yet to come, write %[1]s*); %s",
					glob, yamlfile.Suggest(name.Bare(), known[name.Server()])))
			}
		}
	}
	return nil
}

func (s *server) issue(ctx context.Context, terms mandate.Terms, by string) (client.Mandate, error) {
	m, token, err := s.Store.Grant(terms, by)
	if err != nil {
		return client.Mandate{}, err
	}
	view, err := s.viewMandate(ctx, m.ID)
	if m.Subject == (mandate.Subject{}) { // a token of its own would be a way around the identity provider
		view.Token = string(token)
	}
	return view, err
}

func parseTerms(t client.Terms) (terms mandate.Terms, err error) {
	terms = mandate.Terms{Name: t.Name, Parent: mandate.ID(t.Parent), Labels: t.Labels, Expires: t.Expires.UTC(), Levels: t.Levels}
	if terms.Tools, err = tool.ParseGlobs(t.Tools...); err != nil {
		return terms, err
	}
	for _, b := range t.Budgets {
		tools, err := tool.ParseGlobs(b.Tools...)
		if err != nil {
			return terms, err
		}
		terms.Budgets = append(terms.Budgets, mandate.Budget{Tools: tools, Sum: b.Sum, Tokens: b.Tokens, Reviews: b.Reviews, Limit: b.Limit, Seconds: b.Seconds})
	}
	return terms, nil
}

// subject refuses an issuer that no door would ever look up.
func (s *server) subject(asked client.Subject) (who mandate.Subject, err error) {
	who = mandate.Subject(asked)
	if who.Issuer == "" && len(s.Issuers) == 1 {
		who.Issuer = s.Issuers[0]
	}
	switch {
	case len(s.Issuers) == 0:
		return who, invalid("a subject needs an identity provider: add one to the configuration, under agent_issuers")
	case who.Issuer == "":
		return who, invalid(fmt.Sprintf("name the subject's issuer, which is one of %q", s.Issuers))
	case !slices.Contains(s.Issuers, who.Issuer):
		return who, invalid(fmt.Sprintf("the issuer %.200q is not among agent_issuers, nor a server's; %s", who.Issuer, yamlfile.Suggest(who.Issuer, s.Issuers)))
	}
	if err := who.Check(); err != nil {
		return who, invalid(err.Error())
	}
	return who, nil
}
