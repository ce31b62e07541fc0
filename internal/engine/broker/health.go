package broker

import "github.com/proviso-gate/proviso/internal/driver/upstream"

// Health describes the servers. What it quotes of them goes through [Broker.Hide] before it is shown.
func (b *Broker) Health() []upstream.Health { return b.config.Servers.Health() }

// Hide takes the secrets out of a server's words.
func (b *Broker) Hide(text string) string { return b.secrets.Hide(text) }
