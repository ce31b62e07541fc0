package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/gateway"
)

const freshConfig = `# The servers behind Proviso. After a change, restart the client.
# ${NAME} comes from the environment, or else from the file that "secrets" names.
version: 1
policy: policy.yaml
`

// deployment is Proviso's own files, as they will be.
type deployment struct {
	configFile, policyFile, secretsFile *draft

	config  *gateway.Config // of configFile as it is now
	secrets vault
	rules   *policy.Policy // as they were; nil if there were none
}

func openDeployment(path string) (d *deployment, err error) {
	d = new(deployment)
	if d.configFile, err = openDraft("configuration", path, freshConfig, 0o644); err != nil {
		return nil, err
	}
	if d.config, err = gateway.Draft(path, d.configFile.Bytes(), nil); err != nil {
		return nil, err
	}
	secrets := d.config.Secrets
	if secrets == "" {
		secrets = filepath.Join(d.config.State, "secrets.yaml")
	}
	if d.secrets, err = gateway.ReadSecrets(secrets); err != nil {
		return nil, err
	}
	if d.secretsFile, err = openDraft("file of secrets", secrets, "# The values of the variables in proviso.yaml. Keep this file private.\n", 0o600); err != nil {
		return nil, err
	}
	d.secretsFile.mode = 0o600
	if d.policyFile, err = openDraft("policy", d.config.Policy, freshPolicy, 0o644); err == nil && d.policyFile.before != nil {
		d.rules, err = gateway.ParsePolicy(d.config.Policy, d.policyFile.before)
	}
	return d, err
}

// take adds the plan's servers that work, and those that only lack a login.
func (d *deployment) take(ctx context.Context, p *Plan) error {
	known := maps.Clone(d.secrets)
	each(p.Moves, func(m *Move) {
		if m.Stays == "" {
			d.try(ctx, m, p.options.Version)
		}
	})
	if ctx.Err() != nil {
		return errors.New("interrupted; nothing was changed")
	}
	var added, ruled []string
	for _, m := range p.Moves {
		if m.Server == "" {
			continue
		}
		if m.Server = d.twin(m); m.Server == "" { // an earlier one may have become its twin
			if err := d.addServer(m); err != nil {
				return err
			}
			added = append(added, m.Server)
		}
		if errors.Is(m.probed.Err, upstream.ErrLogin) {
			m.Stays = fmt.Sprintf("it needs a login; run `proviso login %s`, and then init again", m.Server)
		} else if !slices.Contains(ruled, m.Server) && d.addRules(m) {
			ruled = append(ruled, m.Server)
		}
	}
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(d.secrets)) {
		if known[name] != d.secrets[name] {
			variables = append(variables, name)
			d.secretsFile.append(name + ": " + strconv.Quote(d.secrets[name]) + "\n")
		}
	}
	if d.policyFile.before == nil && len(added) > 0 && len(ruled) == 0 {
		d.policyFile.Body, d.policyFile.changed = strings.TrimSuffix(freshPolicy, "\n")+" []\n", true
	}
	for _, w := range []struct {
		file  *draft
		label string
		names []string
	}{{d.configFile, "servers", added}, {d.policyFile, "rules for", ruled}, {d.secretsFile, "secrets", variables}} {
		if w.file.changed {
			p.Writes = append(p.Writes, Write{w.file.path, w.file.before == nil, w.label + " " + cmp.Or(strings.Join(w.names, ", "), "no server yet")})
		}
	}
	return d.check()
}

// each works on several at once, as starting a server is mostly waiting.
func each[T any](items []T, work func(T)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, 8)
	for _, item := range items {
		slots <- struct{}{}
		running.Go(func() { work(item); <-slots })
	}
	running.Wait()
}

// alone returns a configuration that has only this server, read as a gateway will read it.
func (d *deployment) alone(m *Move, name string) (*gateway.Config, error) {
	secrets := vault{}
	entry, summary := writeEntry(name, m.server, m.cwd, secrets)
	m.Summary = summary
	source := "version: 1\nstate: " + scalar(literal(d.config.State)) + "\nservers:\n" + indented(entry, "  ")
	return gateway.Draft(d.config.Path, []byte(source), secrets)
}

// try starts a server, and gives it a name if it can be taken.
func (d *deployment) try(ctx context.Context, m *Move, version string) {
	name := cmp.Or(d.twin(m), d.freeName(m))
	config, err := d.alone(m, name)
	if err == nil {
		m.probed = config.Probe(ctx, name, version, func(t tool.Name) bool { return !d.names(name) || d.config.Permits(d.rules)(t) })
		err = m.probed.Err
	}
	if err == nil || errors.Is(err, upstream.ErrLogin) {
		m.Server = name
		return
	}
	m.Stays, m.Output = position.ReplaceAllString(err.Error(), ""), m.probed.Output
}

// position matches a place in a file that was never written.
var position = regexp.MustCompile(`(?m)^.*\.ya?ml:\d+:\d+: `)

// twin returns the configured server that is the same as this one, if any is.
func (d *deployment) twin(m *Move) string {
	alone, err := d.alone(m, serverName(m.Name))
	if err != nil {
		return ""
	}
	own, _, _ := alone.Server(serverName(m.Name))
	home, _ := os.UserHomeDir()
	here, _ := os.Getwd()
	for _, name := range d.config.ServerNames() {
		s, _, err := d.config.Server(name)
		// Clients differ in where they start a server that names no folder.
		sameDir := s.Dir == own.Dir || m.server.Dir == "" && (s.Dir == home || s.Dir == here)
		if err == nil && sameDir && s.Command == own.Command && s.URL == own.URL && slices.Equal(s.Args, own.Args) &&
			maps.Equal(s.Env, own.Env) && maps.Equal(s.Headers, own.Headers) {
			return name
		}
	}
	return ""
}

func (d *deployment) freeName(m *Move) string {
	taken := d.configFile.entries("servers")
	return unique(serverName(m.Name), func(name string) bool {
		return tool.OwnServer(name) || slices.ContainsFunc(taken, func(e yamlfile.Entry) bool { return strings.EqualFold(e.Name, name) })
	})
}

func unique(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = name + "-" + strconv.Itoa(n)
	}
	return free
}

func (d *deployment) addServer(m *Move) (err error) {
	m.Server, m.added = d.freeName(m), true
	entry, summary := writeEntry(m.Server, m.server, m.cwd, d.secrets)
	m.Summary = summary
	if d.config.Secrets == "" && (len(d.secrets) > 0 || d.configFile.before == nil) {
		path := d.secretsFile.path
		if near, err := filepath.Rel(d.config.Dir, path); err == nil && filepath.IsLocal(near) {
			path = filepath.ToSlash(near)
		}
		d.configFile.append("secrets: " + scalar(literal(path)) + "\n")
	}
	d.configFile.appendUnder("servers", entry)
	if d.config, err = gateway.Draft(d.configFile.path, d.configFile.Bytes(), d.secrets); err != nil {
		return cannotAdd(d.configFile)
	}
	return nil
}

// names reports whether the policy had a rule for that server in particular.
func (d *deployment) names(server string) bool {
	return d.rules != nil && slices.ContainsFunc(d.rules.Summary().Rules, func(rule policy.RuleSummary) bool {
		return slices.ContainsFunc(rule.Tools, func(glob string) bool { return strings.HasPrefix(glob, server+"/") })
	})
}

// addRules leaves a server alone if the policy names it, or offers any of its tools.
func (d *deployment) addRules(m *Move) bool {
	var names []string
	if d.rules != nil {
		for _, rule := range d.rules.Summary().Rules {
			names = append(names, rule.Name)
		}
		if d.names(m.Server) || slices.ContainsFunc(m.probed.Tools, func(t *upstream.Tool) bool { return d.rules.Offers(tool.Join(m.Server, t.Name.Bare())) }) {
			return false
		}
	}
	m.Allow, m.Review = sortTools(m.probed.Tools)
	d.policyFile.appendUnder("rules", starterRules(m, func(name string) string {
		return unique(name, func(name string) bool { return slices.Contains(names, name) })
	}))
	return true
}

// check finds out whether a gateway would start with these files.
func (d *deployment) check() error {
	if !d.policyFile.changed && d.policyFile.before == nil {
		return nil
	}
	if _, err := gateway.ParsePolicy(d.policyFile.path, d.policyFile.Bytes()); err != nil {
		return cannotAdd(d.policyFile)
	}
	if _, err := yamlfile.Parse(d.secretsFile.path, d.secretsFile.Bytes()); err != nil && d.secretsFile.changed {
		return cannotAdd(d.secretsFile)
	}
	if _, err := d.config.LivePolicy(d.policyFile.Bytes()); err != nil {
		return err
	}
	_, _, err := d.config.Servers()
	return err
}

func cannotAdd(d *draft) error {
	return fmt.Errorf("cannot add to %s as it is written; write it with one key on each line and no outer brackets, or run init in another folder", d.path)
}
