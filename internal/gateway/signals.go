package gateway

import (
	"cmp"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/signal"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/door/signals"
)

// transmitter is an entry of transmitters.
type transmitter struct {
	providerSpec
	name, audience, subjectsOf string
}

func (c *Config) readTransmitters(r *configReader, n *yamlfile.Node) {
	for _, entry := range namedEntries(r, n, "transmitter") {
		fields, err := entry.Value.Fields("issuer", "jwks_url", "ca", "audience", "subjects_of")
		if !r.ok(err) {
			continue
		}
		t := transmitter{providerSpec: c.readProvider(r, entry.Value, fields), name: entry.Name}
		t.signals = true
		setting(r, &t.keys, fields.Get("jwks_url"), readProviderURL)
		setting(r, &t.audience, fields.Get("audience"), readExact)
		setting(r, &t.subjectsOf, fields.Get("subjects_of"), readIssuerURL)
		switch t.subjectsOf = cmp.Or(t.subjectsOf, t.issuer); {
		case t.issuer == "":
		case slices.ContainsFunc(c.transmitters, func(other transmitter) bool { return other.issuer == t.issuer }):
			r.ok(entry.Key.Errorf("another transmitter has this issuer; keep one of the two"))
		case !slices.Contains(c.issuerURLs(), t.subjectsOf):
			r.ok(entry.Key.Errorf("%s could revoke nothing, since agent_issuers lacks %s; add it there, or name the agents' issuer with subjects_of", t.name, t.subjectsOf))
		}
		c.transmitters = append(c.transmitters, t)
	}
}

// signalDoor asks no provider anything yet.
func (c *Config) signalDoor(state *State, options Options) (signals.Door, error) {
	door := signals.Door{Store: state.Store, URL: c.URL(), Log: options.Log}
	if len(c.signalled()) > 0 {
		door.Key = state.signalKey
	}
	for _, t := range c.transmitters {
		keys, err := t.open(options)
		if err != nil {
			return door, err
		}
		stream := signal.Stream{Issuer: t.issuer, Audience: cmp.Or(t.audience, c.URL()), SubjectsOf: t.subjectsOf}
		door.Transmitters = append(door.Transmitters, signals.Transmitter{Name: t.name, Stream: stream, Keys: keys})
	}
	return door, nil
}
