package gateway

import (
	"context"

	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/login"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// secretsOf returns the configuration's secrets, which logins then add theirs to.
func secretsOf(values []string, servers ...upstream.Config) *broker.Secrets {
	secrets := new(broker.Secrets)
	secrets.Set("", values)
	for _, server := range servers {
		if l, ok := server.Login.(*login.Login); ok {
			l.Hide = func(tokens []string) { secrets.Set(server.Name, tokens) }
		}
	}
	return secrets
}

// hiddenError is an error whose words have had the secrets taken out.
type hiddenError struct {
	error
	text string
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.error }

// Probe tries one server, with no gateway. Its error and output hold no secret.
// A server's tools may depend on what the rules permit; see [upstream.Config].
func (c *Config) Probe(ctx context.Context, name, version string, permits func(tool.Name) bool) upstream.Probed {
	server, values, err := c.Server(name)
	if err != nil {
		return upstream.Probed{Err: err}
	}
	server.Permits = permits
	secrets := secretsOf(values, server)
	p := upstream.Probe(ctx, server, version)
	if p.Err != nil {
		p.Err = hiddenError{p.Err, secrets.Hide(p.Err.Error())}
	}
	for i, line := range p.Output {
		p.Output[i] = secrets.Hide(line)
	}
	return p
}
