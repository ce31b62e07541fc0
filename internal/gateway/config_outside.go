package gateway

import (
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// readOutside reads a server whose tools someone else runs, having asked at its door.
func (c *Config) readOutside(r *configReader, entry yamlfile.Entry, fields yamlfile.Fields) {
	door, err := fields.Get("door").OneOf(string(action.Hook), string(action.AuthZEN), string(action.Admission))
	if !r.ok(err) {
		return
	}
	for _, key := range serverKeys {
		if n := fields.Get(key); n != nil && key != "door" && key != "disabled" {
			r.ok(n.Errorf("%s does not apply to a server that has a door, as the gateway does not call it; remove one of the two", key))
		}
	}
	if c.outside == nil {
		c.outside = map[string]action.Door{}
	}
	c.outside[entry.Name] = action.Door(door)
	if all, err := tool.ParseGlob(entry.Name + "/**"); r.ok(err) {
		c.idempotent = append(c.idempotent, all) // as far as warnings go: no repeat of one is held back
	}
}

// Door returns the door of a server whose tools someone else runs, or else nothing.
func (c *Config) Door(server string) action.Door { return c.outside[server] }

func (c *Config) outsideNames() []string { return slices.Sorted(maps.Keys(c.outside)) }
