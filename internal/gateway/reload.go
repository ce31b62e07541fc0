package gateway

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/internal/core/policy"
)

// reloadEvery is how often the policy file is read. Polling sees what file
// notifications miss: a replaced link, as in a Kubernetes volume, or a network disk.
const reloadEvery = 500 * time.Millisecond

// LivePolicy parses a policy, and checks that these servers can be run with it.
func (c *Config) LivePolicy(source []byte) (*policy.Policy, error) {
	rules, err := policy.Parse(c.Policy, source)
	if err != nil {
		return nil, err
	}
	return rules, rules.CheckLive(c.ServerNames())
}

// Warnings returns what is probably a mistake in a policy that runs with these servers.
func (c *Config) Warnings(rules *policy.Policy) []string {
	return append(rules.Warnings(), rules.WarnLive(c.idempotent)...)
}

// reading is the policy file at one moment.
type reading struct {
	source  []byte
	problem string
}

func (r reading) same(other reading) bool {
	return r.problem == other.problem && bytes.Equal(r.source, other.source)
}

// watchPolicy puts each new version of the file in force, until ctx ends.
func (g *Gateway) watchPolicy(ctx context.Context, source []byte) {
	handled := reading{source: source}
	for last := handled; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reloadEvery):
		}
		var now reading
		var err error
		if now.source, err = ReadFile("policy", g.config.Policy); err != nil {
			now.problem = err.Error()
		}
		// Only once it has stopped changing: half a file can be a valid policy that
		// lacks its deny rules.
		if now.same(last) && !now.same(handled) && g.reload(now) {
			handled = now
		}
		last = now
	}
}

// reload reports false if the same file is worth another try.
func (g *Gateway) reload(file reading) (handled bool) {
	log, old := g.options.Log, g.broker.Policy().Version()
	rules, err := g.config.LivePolicy(file.source)
	if file.problem != "" || err != nil {
		log.Error("the policy file cannot be used, so the last good one stays in force", "version", short(old), "error", cmp.Or(file.problem, fmt.Sprint(err)))
		return true
	}
	if err := g.State.RecordPolicy(rules.Version(), file.source, g.config.Observe); err != nil {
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
