package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// reloadEvery is how often the policy's files are read. Polling sees what file
// notifications miss: a replaced link, as in a Kubernetes volume, or a network disk.
const reloadEvery = 500 * time.Millisecond

// LivePolicy parses a policy, and checks that these servers can be run with it.
func (c *Config) LivePolicy(source []byte) (*policy.Policy, error) {
	return c.livePolicy(source, func(path string) ([]byte, error) { return ReadFile("policy", beside(c.Policy, path)) })
}

func (c *Config) livePolicy(source []byte, read policy.Reader) (*policy.Policy, error) {
	rules, err := policy.Parse(c.Policy, source, read)
	if err != nil {
		return nil, err
	}
	return rules, c.CheckLive(rules)
}

// CheckLive checks that these servers can be run with a policy. Its rules may
// name a disabled one, or turning one server off would stop them all.
func (c *Config) CheckLive(rules *policy.Policy) error {
	return cmp.Or(rules.CheckLive(append(c.AllServers(), c.disabled...)), rules.CheckOutside(c.outsideNames()), rules.CheckScorers(c.scorerNames()))
}

// Warnings returns what is probably a mistake in a policy that runs with these servers.
func (c *Config) Warnings(rules *policy.Policy) []string {
	return append(rules.Warnings(), rules.WarnLive(c.idempotent)...)
}

// Permits reports whether any call of a tool could get past a policy, in this mode.
func (c *Config) Permits(rules *policy.Policy) func(tool.Name) bool {
	return func(t tool.Name) bool { return c.Observe || rules != nil && rules.Offers(t) }
}

// reading is the policy's files at one moment, by path.
type reading map[string]content

type content struct{ data, problem string }

// read returns a file, from the disk only if it is new to the reading.
func (r reading) read(path string) ([]byte, error) {
	file, known := r[path]
	if !known {
		data, err := ReadFile("policy", path)
		if file.data = string(data); err != nil {
			file.problem = err.Error()
		}
		r[path] = file
	}
	if file.problem != "" {
		return nil, errors.New(file.problem)
	}
	return []byte(file.data), nil
}

// watchPolicy puts each new version of the files in force, until ctx ends.
func (g *Gateway) watchPolicy(ctx context.Context, handled reading) {
	for last := handled; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reloadEvery):
		}
		now := reading{}
		for path := range last {
			_, _ = now.read(path) // the reading keeps the error
		}
		// Only once they have stopped changing: half a file can be a valid policy
		// that lacks its deny rules.
		if maps.Equal(now, last) && !maps.Equal(now, handled) && g.reload(now) {
			handled = now
		}
		last = now
	}
}

// reload reports false if the same files are worth another try. It leaves in
// the reading those that the policy now names.
func (g *Gateway) reload(files reading) (handled bool) {
	log, old, watched := g.options.Log, g.broker.Policy().Version(), len(files)
	named := map[string]bool{g.config.Policy: true}
	var rules *policy.Policy
	source, err := files.read(g.config.Policy)
	if err == nil {
		rules, err = g.config.livePolicy(source, func(path string) ([]byte, error) {
			named[beside(g.config.Policy, path)] = true
			return files.read(beside(g.config.Policy, path))
		})
	}
	if len(files) > watched { // a new one has not been seen to stand still
		return false
	}
	maps.DeleteFunc(files, func(path string, _ content) bool { return !named[path] })
	if err != nil {
		log.Error("the policy file cannot be used, so the last good one stays in force", "version", short(old), "error", err)
		return true
	}
	if err := g.State.RecordPolicy(rules.Version(), source, rules.Files(), g.config.Observe); err != nil {
		log.Error("the new policy cannot be recorded, so the last one stays in force", "version", short(old), "error", err)
		return false
	}
	for _, warning := range g.config.Warnings(rules) {
		log.Warn(warning)
	}
	g.broker.SetPolicy(rules)
	log.Info("the policy is reloaded", "version", short(rules.Version()))
	return true
}

func short(version string) string { return version[:12] }
