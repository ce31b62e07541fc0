package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

// Misfits returns where a policy does not fit the tools: a misspelt tool or
// argument, a wrong type, an optional argument without a guard. Each has its
// place in the file. Nothing is said of a server that has none among the tools.
func (c *Config) Misfits(rules *policy.Policy, tools []*upstream.Tool) []string {
	return c.misfits(rules, definitions(tools))
}

func definitions(tools []*upstream.Tool) map[tool.Name]jsontext.Value {
	byName := map[tool.Name]jsontext.Value{}
	for _, t := range tools {
		byName[t.Name] = t.Definition
	}
	return byName
}

func (c *Config) misfits(rules *policy.Policy, tools map[tool.Name]jsontext.Value) []string {
	for _, server := range workflow.Servers(c.executors, nil, nil) {
		for _, own := range server.Own {
			tools[tool.Join(server.Name, own.Name)] = own.Definition()
		}
	}
	names := slices.Sorted(maps.Keys(tools))
	found := rules.Misfits(c.AllServers(), names, func(t tool.Name) expr.Signature { return upstream.Signature(t, tools[t]) })
	for _, own := range c.ownTools {
		listed := slices.ContainsFunc(names, func(t tool.Name) bool { return t.Server() == own.server })
		if listed && !slices.ContainsFunc(names, own.Match) && !slices.ContainsFunc(tool.Methods(own.server), own.Match) {
			found = append(found, own.node.Errorf("%s", policy.NoSuchTool(tool.Name(own.String()), names)).Error())
		}
	}
	return found
}

// CheckTools is [Config.Misfits] with no gateway. It connects to the servers just
// to list their tools, and takes the pins of any that does not answer. The notes
// name those.
func (c *Config) CheckTools(ctx context.Context, rules *policy.Policy, version string) (misfits, notes []string) {
	var configs []upstream.Config
	unread := map[string]error{}
	for _, entry := range c.servers {
		r := c.withSecrets() // its own, so that one missing secret keeps no other server out
		server, _ := c.readServer(r, entry)
		if unread[entry.Name] = r.err(); r.err() == nil {
			server.Permits = c.Permits(rules)
			configs = append(configs, server)
		}
	}
	servers := upstream.Start(configs, version, nil)
	tools := definitions(servers.Tools(ctx))
	listed := map[string]bool{}
	over, end := context.WithCancel(ctx) // so that no server is tried again
	end()
	for _, server := range configs { // one that has only resources has answered too
		_, err := servers.Named(over, tool.Join(server.Name, ""))
		listed[server.Name] = errors.Is(err, upstream.ErrNoTool)
	}
	servers.Close()

	for t := range tools {
		listed[t.Server()] = true
	}
	for _, server := range c.ServerNames() {
		if listed[server] {
			continue
		}
		then := "its rules were checked against its pinned tools"
		if pins, err := c.pinned(ctx, server); err != nil {
			then = fmt.Sprintf("its rules were not checked, as its pins cannot be read (%v)", err)
		} else if maps.Copy(tools, pins); len(pins) == 0 {
			then = "its rules were not checked"
		}
		note := fmt.Sprintf("the server %s did not answer, so %s; `proviso doctor` says why", server, then)
		if err := unread[server]; err != nil {
			first, _, _ := strings.Cut(err.Error(), "\n")
			note = fmt.Sprintf("the server %s was not asked, so %s: %s", server, then, first)
		}
		notes = append(notes, note)
	}
	return c.misfits(rules, tools), notes
}

func (c *Config) pinned(ctx context.Context, server string) (tools map[tool.Name]jsontext.Value, err error) {
	state, err := OpenUsedState(ctx, c)
	if errors.Is(err, ErrNoState) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	names, err := state.PinnedNames(ctx)
	tools = map[tool.Name]jsontext.Value{}
	for _, bare := range names[server] {
		pin, err := state.Pin(ctx, tool.Join(server, bare))
		if err != nil {
			return nil, err
		}
		tools[pin.Tool] = jsontext.Value(pin.Pinned)
	}
	return tools, err
}

// watchMisfits logs each misfit when it first shows under a policy: at the start,
// after a reload, or when tools change. None stops the gateway, or a server could
// do so by changing a schema.
func (g *Gateway) watchMisfits(ctx context.Context, hide func(string) string) {
	var last *policy.Policy
	var said []string
	for {
		changed, rules := g.servers.Changed(), g.broker.Policy() // a reload changes the tools too
		misfits := g.config.Misfits(rules, g.servers.Tools(ctx))
		for _, misfit := range misfits {
			if rules != last || !slices.Contains(said, misfit) {
				g.options.Log.Warn(hide(misfit)) // it may quote a schema
			}
		}
		last, said = rules, misfits
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}
