package gateway

import (
	"context"
	"errors"
	"sync"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/api"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// Own asks and reports for one agent on the local state, in a process that lasts
// for one call. It starts a gateway only when a fact must be fetched or a scorer
// asked, and then only the server in question.
type Own struct {
	api.Own
	state   *State
	started *Gateway
}

// OpenOwn returns [mandate.ErrUnknown] if the token is no mandate's.
func OpenOwn(ctx context.Context, config *Config, options Options, token mandate.Token) (_ *Own, err error) {
	source, err := ReadFile("policy", config.Policy)
	if err != nil {
		return nil, err
	}
	rules, err := config.livePolicy(source, func(path string) ([]byte, error) { return ReadFile("policy", beside(config.Policy, path)) })
	if err != nil {
		return nil, err
	}
	options.Brief, options.dormant = true, true
	options.Log, _ = config.hiding(options.Log)
	o := new(Own)
	if o.state, err = config.openState(ctx, options.Now, false); err != nil {
		return nil, err
	}
	o.Store = o.state.Store
	if o.Mandate, err = o.Store.Holder(ctx, token); err == nil {
		err = o.Store.RecordPolicy(rules.Version(), source, rules.Files(), config.Observe)
	}
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}

	full := sync.OnceValues(func() (b *broker.Broker, err error) {
		if o.started, err = Start(ctx, config, options); err != nil {
			return nil, err
		}
		return o.started.broker, nil
	})
	o.Broker = broker.NewBrief(broker.Config{
		Store: o.Store, Policy: rules, Observe: config.Observe, Door: config.Door, Secrets: secretsOf(config.readableSecrets()),
		Hold: config.Review.Hold, Expires: config.Review.Expires, Log: options.Log, Now: o.state.now, After: options.After,
	}, full)
	return o, nil
}

// readableSecrets passes over those that are missing, which a hook has no use for.
func (c *Config) readableSecrets() (secrets []string) {
	r := c.withSecrets()
	for _, entry := range c.servers {
		_, own := c.readServer(r, entry)
		secrets = append(secrets, own...)
	}
	return secrets
}

// Close ends what was started, and closes the state.
func (o *Own) Close() (err error) {
	if o.started != nil {
		err = o.started.Close()
	}
	return errors.Join(err, o.state.Close())
}
