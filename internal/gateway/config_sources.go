package gateway

import (
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

const (
	maxSources = 32
	maxLag     = 10 * time.Minute // a stop waits for it before each scan
)

// checkSources finds the mistakes that show without the environment.
func (c *Config) checkSources(r *configReader, fields yamlfile.Fields) {
	c.Exclusions = settings(r, fields.Get("exclusions"), readWords)
	n := fields.Get("sources")
	if n == nil {
		return
	}
	var err error
	if c.sources, err = n.Entries(); r.ok(err) && len(c.sources) > maxSources {
		r.ok(n.Errorf("there are more than %d sources; let one command answer for several", maxSources))
	}
	dry := &configReader{dry: true}
	taken := map[string]bool{report.GatewaySource: true}
	for _, entry := range c.sources {
		switch name := strings.ToLower(entry.Name); { // it names files, on any file system
		case !serverName().MatchString(name) || name[0] == '.':
			r.ok(entry.Key.Errorf("%.80q cannot name a source; use up to 64 letters, digits, _, - and ., with no . first", entry.Name))
		case taken[name]:
			r.ok(entry.Key.Errorf("the name %s is taken, by the gateway itself or in other case; choose another", entry.Name))
		default:
			taken[name] = true
			c.readSource(dry, entry)
		}
	}
	r.ok(dry.err())
}

// Sources reads the environment and returns the sources in the file's order.
// One that lacks a variable is kept, as broken: leaving it out would narrow a stop's scope.
func (c *Config) Sources() []source.Source {
	sources := make([]source.Source, len(c.sources))
	for i, entry := range c.sources {
		r := c.withSecrets()
		sources[i] = c.readSource(r, entry)
		sources[i].Broken = r.err()
	}
	return sources
}

func (c *Config) readSource(r *configReader, entry yamlfile.Entry) source.Source {
	s := source.Source{Timeout: 10 * time.Second}
	s.Dir = c.Dir
	s.Name, s.Contract.Type = entry.Name, closure.Unbounded
	fields, err := entry.Value.Fields("command", "args", "env", "cwd", "url", "headers", "timeout", "lag", "barrier", "owner")
	if !r.ok(err) {
		return s
	}
	kind, foreign := "command", []string{"url", "headers"}
	if fields.Get(kind) == nil {
		kind, foreign = "url", []string{"args", "env", "cwd"}
	}
	if fields.Get(kind) == nil {
		r.ok(entry.Key.Errorf("the source %s has no way to be asked; give it a command or a url", entry.Name))
		return s
	}
	for _, key := range foreign {
		if n := fields.Get(key); n != nil {
			r.ok(n.Errorf("%s does not apply to a source that has a %s; remove one of the two", key, kind))
		}
	}

	var barrier bool
	setting(r, &barrier, fields.Get("barrier"), (*yamlfile.Node).Bool)
	switch setting(r, &s.Contract, fields.Get("lag"), readLag); {
	case barrier && fields.Get("lag") != nil:
		r.ok(fields.Get("lag").Errorf("a source with a barrier has no lag; remove one of the two"))
	case barrier:
		s.Contract.Type = closure.MonotonicBarrier
	}
	setting(r, &s.Owner, fields.Get("owner"), readWords)
	setting(r, &s.Timeout, fields.Get("timeout"), readPositiveDuration)
	setting(r, &s.Dir, fields.Get("cwd"), c.readPath)
	setting(r, &s.Command, fields.Get("command"), c.readCommand)

	r.expanded = nil // only what follows counts as secret
	if args := fields.Get("args"); args != nil {
		if _, err := args.List(); r.ok(err) {
			s.Args = settings(r, args, (*yamlfile.Node).Text)
		}
	}
	s.Env, s.Headers = readEnv(r, fields.Get("env")), readHeaders(r, fields.Get("headers"))
	setting(r, &s.URL, fields.Get("url"), readServerURL)
	s.Secrets = append(credentials(upstream.Config{URL: s.URL, Headers: s.Headers}), r.expanded...)
	s.Secrets = append(s.Secrets, credentials(upstream.Config{Headers: s.Env})...)
	return s
}

func readLag(n *yamlfile.Node) (closure.Contract, error) {
	lag, err := n.Duration()
	if err == nil && lag > maxLag {
		err = n.Errorf("a stop would wait this long before each scan, and the limit is %s; give the source a barrier instead", maxLag)
	}
	return closure.Contract{Type: closure.BoundedLag, MaxLag: new((lag + time.Millisecond - 1).Milliseconds())}, err
}

// readWords reads text for a report.
func readWords(n *yamlfile.Node) (string, error) {
	text, err := n.Text()
	switch text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD")); {
	case n.Kind() == yamlfile.Map:
		return "", n.Errorf("this must be text; if it has a colon in it, put it in quotes")
	case err == nil && (text == "" || len(text) > 1000):
		return "", n.Errorf("this takes 1 to 1000 bytes of text; write that, or leave it out")
	}
	return text, err
}
