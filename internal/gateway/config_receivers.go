package gateway

import (
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/notify"
)

const (
	maxReceivers = 32 // and as many transmitters
	maxSecrets   = 4  // of one webhook
)

// receiverKeys are those that each kind of receiver has besides its URL and headers.
var receiverKeys = map[notice.Kind][]string{
	notice.Webhook: {"secret", "events"},
	notice.Slack:   {"events"},
	notice.Signals: {"audience", "enforcer"},
}

// namedEntries reads the receivers or the transmitters.
func namedEntries(r *configReader, n *yamlfile.Node, what string) []yamlfile.Entry {
	if n == nil || n.Kind() == yamlfile.Null {
		return nil
	}
	entries, err := n.Entries()
	if r.ok(err) && len(entries) > maxReceivers {
		r.ok(n.Errorf("there are more than the limit of %d %ss; remove some", maxReceivers, what))
		return nil
	}
	for _, entry := range entries {
		if !serverName().MatchString(entry.Name) {
			r.ok(entry.Key.Errorf("%.80q cannot name a %s; use up to 64 letters, digits, _, - and .", entry.Name, what))
		}
	}
	return entries
}

// checkReceivers finds the mistakes that show without the environment.
func (c *Config) checkReceivers(r *configReader, fields yamlfile.Fields) {
	dry := &configReader{dry: true}
	c.receiverEntries = namedEntries(r, fields.Get("receivers"), "receiver")
	for _, entry := range c.receiverEntries {
		receiver := c.readReceiver(dry, entry).Receiver
		if receiver.Kind == notice.Signals && fields.Get("public_url") == nil {
			r.ok(entry.Key.Errorf("signals name the gateway as their issuer, which must be the same from every process; add public_url"))
		}
		c.receivers = append(c.receivers, receiver)
	}
	r.ok(dry.err())
}

// receiver reads the environment for one.
func (c *Config) receiver(name string) (*notify.Receiver, error) {
	var names []string
	for _, entry := range c.receiverEntries {
		if names = append(names, entry.Name); entry.Name == name {
			r := c.withSecrets()
			receiver := c.readReceiver(r, entry)
			return receiver, r.err()
		}
	}
	return nil, fmt.Errorf("%s has no receiver %.80q; %s", c.Path, name, yamlfile.Suggest(name, names))
}

func (c *Config) readReceiver(r *configReader, entry yamlfile.Entry) *notify.Receiver {
	to := &notify.Receiver{Issuer: c.PublicURL}
	to.Name = entry.Name
	fields, err := entry.Value.Fields("webhook", "slack", "signals", "headers", "secret", "events", "audience", "enforcer")
	if !r.ok(err) {
		return to
	}
	kinds := slices.DeleteFunc([]notice.Kind{notice.Webhook, notice.Slack, notice.Signals}, func(k notice.Kind) bool { return fields.Get(string(k)) == nil })
	if len(kinds) != 1 {
		r.ok(entry.Key.Errorf("the receiver %s needs exactly one of webhook, slack and signals, with its URL", entry.Name))
		return to
	}
	to.Kind = kinds[0]
	for _, key := range []string{"secret", "events", "audience", "enforcer"} {
		if n := fields.Get(key); n != nil && !slices.Contains(receiverKeys[to.Kind], key) {
			r.ok(n.Errorf("%s does not apply to a receiver that has %s; remove it", key, to.Kind))
		}
	}
	setting(r, &to.URL, fields.Get(string(to.Kind)), readServerURL)
	to.Headers, to.Secrets = readHeaders(r, fields.Get("headers")), settings(r, fields.Get("secret"), readWebhookSecret)
	if to.Kind == notice.Webhook && (len(to.Secrets) == 0 || len(to.Secrets) > maxSecrets) {
		r.ok(entry.Key.Errorf("a webhook is signed, so %s needs a secret, or a list of up to %d; `echo whsec_$(openssl rand -base64 32)` makes one", entry.Name, maxSecrets))
	}
	if to.Kind != notice.Signals {
		to.Events = readEvents(r, fields.Get("events"))
		return to
	}
	if setting(r, &to.Audience, fields.Get("audience"), readExact); fields.Get("audience") == nil {
		r.ok(entry.Key.Errorf("a signal says whom it is for; add audience, with what %s expects in aud", entry.Name))
	}
	if n := fields.Get("enforcer"); n != nil { // with no variable, since a stop must know it whatever is set
		if to.Enforcer, err = n.Text(); r.ok(err) && ((mandate.Operator{Name: to.Enforcer, Role: mandate.Enforcer}).Check() != nil || variableUse.MatchString(to.Enforcer)) {
			r.ok(n.Errorf("this must spell out an operator's name; `proviso operator add NAME --role enforcer` makes one"))
		}
	}
	return to
}

func readEvents(r *configReader, n *yamlfile.Node) (events []notice.Event) {
	if n == nil {
		return notice.Events
	}
	var names []string
	for _, event := range notice.Events {
		names = append(names, string(event))
	}
	for _, item := range n.OneOrMany() {
		if name, err := item.OneOf(names...); r.ok(err) {
			events = append(events, notice.Event(name))
		}
	}
	if len(n.OneOrMany()) == 0 {
		r.ok(n.Errorf("with no events the receiver would hear nothing; list some, or leave the key out for all"))
	}
	return events
}

func readWebhookSecret(n *yamlfile.Node) (notice.Secret, error) {
	text, err := n.Text()
	if err != nil {
		return nil, err
	}
	secret, err := notice.ParseSecret(text)
	if err != nil {
		return nil, n.Errorf("%w", err)
	}
	return secret, nil
}
