package setup

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// Finding is one thing that is wrong, or may be.
type Finding struct {
	Level   Level    `json:"level"`
	Check   string   `json:"check"`
	Subject string   `json:"subject"` // a server, a tool or a path
	Text    string   `json:"text"`
	Output  []string `json:"output,omitempty"` // a server's last lines
	Next    string   `json:"next"`
}

// Level says whether a finding could be meant.
type Level string

// The levels.
const (
	Problem Level = "problem" // something does not work, or is not safe
	Warning Level = "warning"
)

// Health is what [Examine] found.
type Health struct {
	OK       bool           `json:"ok"` // there is no problem
	Servers  []ServerHealth `json:"servers"`
	Findings []Finding      `json:"findings"` // problems first
}

// ServerHealth is the state of one server.
type ServerHealth struct {
	Name   string `json:"name"`
	Status string `json:"status"` // ok, needs_login or failed
	Tools  int    `json:"tools"`
}

type doctor struct {
	Health
	config *gateway.Config // nil where there are only thin hooks
	state  *gateway.State  // nil if there is none to read
	rules  *policy.Policy  // nil if no gateway would start with it
}

// Examine starts each server to list its tools, and calls none. It looks for
// projects' files in a folder.
func Examine(ctx context.Context, config *gateway.Config, folder, version string) *Health {
	d := &doctor{config: config}
	d.checkPolicy()
	switch state, err := gateway.OpenUsedState(ctx, config); {
	case err == nil:
		d.state = state
		defer func() { _ = state.Close() }() // what it wrote is durable already
		d.checkState(ctx)
	case !errors.Is(err, gateway.ErrNoState):
		d.add(Problem, "state", config.State, err.Error(), "run doctor as the account that runs the gateway, with its environment")
	}
	tools := d.checkServers(ctx, version)
	d.checkRules(tools)
	d.checkPins(ctx, tools)
	d.checkAccess()
	d.checkIdentity(ctx)
	d.checkClients(ctx, folder)
	d.checkHooks(ctx, folder)
	if config.Observe {
		d.add(Warning, "mode", config.Path, "observe mode: verdicts are recorded, but no rule holds a call back", "remove `mode: observe` when the policy is ready, and restart")
	}
	return d.health()
}

func (d *doctor) health() *Health {
	slices.SortStableFunc(d.Findings, func(a, b Finding) int { return strings.Compare(string(a.Level), string(b.Level)) })
	d.OK = len(d.Findings) == 0 || d.Findings[0].Level != Problem
	return &d.Health
}

func (d *doctor) add(level Level, check, subject, text, next string, output ...string) {
	if !slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Subject == subject && f.Text == text }) {
		d.Findings = append(d.Findings, Finding{level, check, subject, text, output, next})
	}
}

func (d *doctor) checkPolicy() {
	source, err := gateway.ReadFile("policy", d.config.Policy)
	if err == nil {
		d.rules, err = d.config.LivePolicy(source)
	}
	if err != nil {
		d.rules = nil
		d.add(Problem, "policy", d.config.Policy, err.Error(), "correct it: no gateway starts until then, and one that runs keeps its last good policy")
	}
}

func (d *doctor) checkServers(ctx context.Context, version string) (tools []*upstream.Tool) {
	names := d.config.ServerNames()
	probes := make([]upstream.Probed, len(names))
	permits := func(t tool.Name) bool { return d.rules == nil || d.config.Permits(d.rules)(t) }
	each(names, func(name string) { probes[slices.Index(names, name)] = d.config.Probe(ctx, name, version, permits) })
	for i, name := range names {
		p, status := probes[i], "failed"
		server, _, unread := d.config.Server(name)
		switch {
		case p.Err == nil:
			status = "ok"
		case unread != nil:
			d.add(Problem, "server", name, p.Err.Error(), "correct that: no gateway starts until then, unless its own environment has the variable")
		case errors.Is(p.Err, upstream.ErrLogin):
			status = "needs_login"
			d.add(Problem, "login", name, name+" needs a login", "proviso login "+name)
		case errors.Is(p.Err, exec.ErrNotFound):
			d.add(Problem, "server", name, name+" fails: "+p.Err.Error(), "install "+server.Command+", or give its whole path in "+d.config.Path)
		default:
			d.add(Problem, "server", name, name+" fails: "+p.Err.Error(), "check its entry in "+d.config.Path+", or put `disabled: true` there", p.Output...)
		}
		d.Servers, tools = append(d.Servers, ServerHealth{name, status, len(p.Tools)}), append(tools, p.Tools...)
	}
	return tools
}

func (d *doctor) checkRules(tools []*upstream.Tool) {
	if d.rules == nil {
		return
	}
	for _, warning := range slices.Concat(d.config.Warnings(d.rules), d.config.Misfits(d.rules, tools)) {
		d.add(Warning, "policy", d.config.Policy, warning, "mend that, and run `proviso policy check`")
	}
	var named tool.Globs
	for _, rule := range d.rules.Summary().Rules {
		globs, _ := tool.ParseGlobs(rule.Tools...) // as the policy has done already
		named = append(named, globs...)
	}
	unruled := map[string][]string{}
	for _, t := range tools {
		if !named.Match(t.Name) {
			unruled[t.Name.Server()] = append(unruled[t.Name.Server()], t.Name.Bare())
		}
	}
	for _, server := range d.config.ServerNames() {
		if names := unruled[server]; names != nil {
			d.add(Warning, "rules", server, fmt.Sprintf("no rule names these tools of %s, so they are denied: %s", server, strings.Join(names, ", ")),
				"add each to a rule in "+d.config.Policy+"; a deny rule says that this is meant")
		}
	}
}

func (d *doctor) checkState(ctx context.Context) {
	if err := d.state.Ready(ctx); err != nil {
		d.add(Problem, "state", d.state.Place, err.Error(), "mend that: until then, no gateway here can start an action")
	}
	if _ = d.state.KeepNow(ctx); d.state.KeepProblem() != nil {
		d.add(Problem, "state", string(d.config.KeptFolder()), d.state.KeepProblem().Error(), "check that its disk has room, and that this account can write there")
	}
	for _, warning := range d.state.Warnings {
		d.add(Warning, "state", d.state.Place, warning, "change it in postgresql.conf")
	}
}

// checkPins records a change as a gateway would, so that `tool diff` can show
// it. It pins nothing new.
func (d *doctor) checkPins(ctx context.Context, tools []*upstream.Tool) {
	for _, t := range tools {
		if d.state == nil || !t.Pinnable() {
			continue
		}
		if pin, err := d.state.Pin(ctx, t.Name); err == nil && pin.Pinned != string(t.Pin()) {
			if _, err := d.state.CheckPins(ctx, map[tool.Name][]byte{t.Name: t.Pin()}, nil); err != nil {
				d.add(Problem, "state", d.config.State, err.Error(), "check that the disk has room, and that this account can write there")
			}
			d.add(Problem, "pin", string(t.Name), fmt.Sprintf("%s has changed since it was pinned, and is out of service", t.Name), "proviso tool diff")
		}
	}
}
