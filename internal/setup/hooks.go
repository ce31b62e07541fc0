package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// HookPlan is all that init would do to install a host's hooks.
type HookPlan struct {
	File     string   `json:"file"`
	Events   []string `json:"events"`
	Command  []string `json:"command"`
	Writes   []Write  `json:"writes"` // none if all is in place
	Warnings []string `json:"warnings"`
	Applied  bool     `json:"applied"`

	host       *hook.Host
	handler    map[string]any
	options    Options
	deployment *deployment // nil for a thin client
	record     *hookRecord
}

// ForHooks plans a host's hooks for all of the user's projects. The starter rules let
// the agent read in one.
func ForHooks(ctx context.Context, host *hook.Host, project string, o Options) (*HookPlan, error) {
	base, err := newPlan(o)
	if err != nil {
		return nil, err
	}
	p := &HookPlan{Events: eventsOf(host), host: host, options: base.options, deployment: base.deployment}
	if p.record, err = readHookRecord(host); err != nil {
		return nil, err
	}
	if p.File, err = clientfile.HookFile(host.ID); err != nil {
		return nil, err
	}
	if p.Command = []string{o.Program, "hook", host.ID, "-c", p.options.Config}; p.deployment == nil {
		p.Command[3], p.Command[4], p.options.Config = "--gateway", o.Gateway, ""
	}
	if p.Command = append(p.Command, "--token-file", p.record.tokenFile); o.CA != "" {
		p.Command = append(p.Command, "--ca-file", o.CA)
	}
	if r := p.record; r.File != "" && (r.File != p.File || r.Config != p.options.Config || r.Gateway != o.Gateway) {
		return nil, fmt.Errorf("%s has hooks for %s; give -c or --gateway for that, or run `proviso init --hooks %s --undo` first", r.File, cmp.Or(r.Config, r.Gateway), host.ID)
	}
	if p.handler, err = hookHandler(host, runtime.GOOS, p.Command); err != nil {
		return nil, err
	}
	if p.deployment == nil {
		_, err = hooksMandate(ctx, client.Config{URL: o.Gateway, Token: o.Token})
	} else {
		err = p.planDeployment(project)
	}
	if err != nil {
		return nil, err
	}
	if token, err := ReadToken(p.record.tokenFile); err != nil || p.deployment == nil && token != o.Token || p.deployment != nil && !p.stateKnows(ctx, token) {
		p.Writes = append(p.Writes, Write{p.record.tokenFile, true, "the token of the hooks' mandate"})
	}
	file, before, err := p.edited()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(file.Bytes(), before) || p.record.File == "" {
		p.Writes = append(p.Writes, Write{p.File, before == nil, "the hooks"})
	}
	if why := hooksOff(file); why != "" {
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s has %s, so the hooks will not run until you remove that.", p.File, why))
	}
	if host == hook.Codex {
		p.Warnings = append(p.Warnings, "Codex skips a hook until you trust it: start Codex, and do that under /hooks.")
	}
	return p, nil
}

func (p *HookPlan) planDeployment(project string) (err error) {
	d := p.deployment
	if home, _ := os.UserHomeDir(); !d.names(hook.ServerName) && holds(project, home) {
		return fmt.Errorf("the agent would be let read all of %s; run this in a project's folder, with -c if the configuration is elsewhere", project)
	}
	offLimits := []string{p.options.Program, filepath.Dir(filepath.Dir(p.record.path))}
	for _, host := range hook.Hosts {
		file, _ := clientfile.HookFile(host.ID) // as it has been found for one
		offLimits = append(offLimits, file, clientfile.Above(host.ID, project)[0].Path)
	}
	if !d.names(hook.ServerName) && holds(project, d.config.Dir) {
		p.Warnings = append(p.Warnings, "Proviso's own files will be inside the project, so each search of all of it waits for a review. To avoid that, give -c a path outside it, such as ~/proviso/proviso.yaml.")
	}
	p.Warnings = append(p.Warnings, "Whatever you approve runs under the account that has the policy and the state, and could change them. To prevent that, run `proviso serve` under another account, and add --gateway URL here.")
	p.Writes, err = d.addHost(project, slices.Compact(offLimits))
	return err
}

// holds reports whether a path is in a folder.
func holds(folder, path string) bool {
	below, err := filepath.Rel(hook.Real(folder), hook.Real(path))
	return err == nil && filepath.IsLocal(below)
}

// hooksMandate returns the mandate of a thin hook, if it covers the host's tools.
func hooksMandate(ctx context.Context, config client.Config) (m client.Mandate, _ error) {
	agent, err := client.NewAgent(config)
	if err != nil {
		return m, err
	}
	if m, err = agent.Mandate(ctx); err != nil {
		return m, err
	}
	if globs, _ := tool.ParseGlobs(m.Tools...); !slices.ContainsFunc(globs, func(g tool.Glob) bool { return g.MatchServer(hook.ServerName) }) {
		return m, fmt.Errorf("the mandate %s covers no tool of the server %s, so the hooks would refuse every call; ask for one with --tools '%[2]s/*'", m.ID, hook.ServerName)
	}
	return m, nil
}

// stateKnows is true of a revoked mandate too, since init must be no way round that.
func (p *HookPlan) stateKnows(ctx context.Context, token string) bool {
	state, err := gateway.OpenUsedState(ctx, p.deployment.config)
	if err != nil {
		return !errors.Is(err, gateway.ErrNoState)
	}
	defer func() { _ = state.Close() }() // it was only read
	_, err = state.Holder(ctx, mandate.Token(token))
	return !errors.Is(err, mandate.ErrUnknown)
}

// edited returns the host's file with the hooks, and as it is, which is nil if it is not there.
func (p *HookPlan) edited() (file *clientfile.File, before []byte, err error) {
	if file, err = clientfile.ReadHooks(p.File); err != nil {
		return nil, nil, err
	}
	before, _ = os.ReadFile(p.File) // as has just been done
	return file, before, setHooks(file, p.host, p.handler)
}

// Apply writes the host's file last, so that no hook runs before it can work.
func (p *HookPlan) Apply(ctx context.Context) error {
	if p.deployment != nil {
		if err := p.deployment.save(); err != nil {
			return err
		}
	}
	r := p.record
	if slices.ContainsFunc(p.Writes, func(w Write) bool { return w.Path == r.tokenFile }) {
		if err := p.saveToken(ctx); err != nil {
			return err
		}
	}
	file, before, err := p.edited() // again, since a host that runs writes to it too
	if err != nil {
		return err
	}
	if r.File == "" {
		r.Made, r.Before, r.After = before == nil, before, digest(file.Bytes())
	}
	r.File, r.Config, r.Gateway, r.Command = p.File, p.options.Config, p.options.Gateway, p.Command
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(p.File); err == nil {
		mode = info.Mode().Perm()
	}
	data, err := json.Marshal(r)
	if err == nil {
		err = disk.Replace(r.path, data, 0o600)
	}
	if err == nil {
		err = disk.Replace(p.File, file.Bytes(), mode)
	}
	if p.Applied = err == nil; err != nil {
		return fmt.Errorf("%s is left as it is: %w", p.File, err)
	}
	return nil
}

func (p *HookPlan) saveToken(ctx context.Context) error {
	save := func(token string) error { return disk.Replace(p.record.tokenFile, []byte(token+"\n"), 0o600) }
	if p.deployment == nil {
		return save(p.options.Token)
	}
	return asOperator(ctx, p.deployment.config, p.options.Operator, func(op *client.Operator, _ *gateway.State) error {
		d := &Door{Servers: []string{hook.ServerName}, mandateName: p.host.ID + " hooks", Entry: map[string]any{"env": map[string]string{}}}
		if p.record.Mandate != "" {
			d.replaces = &Door{Mandate: p.record.Mandate}
		}
		if err := d.grant(ctx, op); err != nil {
			return err
		}
		if err := save(d.Entry["env"].(map[string]string)[tokenVariable]); err != nil {
			return errors.Join(err, revoke(ctx, op, d.Mandate))
		}
		if p.record.Mandate = d.Mandate; d.replaces != nil {
			return revoke(ctx, op, d.replaces.Mandate)
		}
		return nil
	})
}
