package gateway

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// doorKeys are the keys of a server at each door, besides door and disabled.
var doorKeys = map[action.Door][]string{
	action.Hook:      {},
	action.AuthZEN:   {"enforcers", "issuer", "hold"},
	action.Admission: {"enforcers", "issuer", "agents"},
}

// defaultAgents agrees with the manifests in deploy/kubernetes.
const defaultAgents = "system:serviceaccount:proviso-agents:*"

// outsideServer is one whose tools someone else runs, having asked at its door.
type outsideServer struct {
	door      action.Door
	enforcers []string
	issuer    string
	hold      time.Duration
	agents    []string
}

// readOutside reports whether the entry has a door, and reads it if so.
func (c *Config) readOutside(r *configReader, entry yamlfile.Entry) bool {
	members, _ := entry.Value.Entries() // the reader of other servers says what is wrong
	i := slices.IndexFunc(members, func(e yamlfile.Entry) bool { return e.Name == "door" })
	if i < 0 {
		return false
	}
	door, err := members[i].Value.OneOf(string(action.Hook), string(action.AuthZEN), string(action.Admission))
	if !r.ok(err) {
		return true
	}
	s := outsideServer{door: action.Door(door), agents: []string{defaultAgents}}
	keys := append([]string{"door", "disabled"}, doorKeys[s.door]...)
	for _, e := range members {
		if slices.Contains(serverKeys, e.Name) && !slices.Contains(keys, e.Name) {
			r.ok(e.Key.Errorf("%s does not apply to a server that has a door, as the gateway does not call it; remove one of the two", e.Name))
			return true
		}
	}
	fields, err := entry.Value.Fields(keys...)
	if !r.ok(err) {
		return true
	}
	var disabled bool
	if setting(r, &disabled, fields.Get("disabled"), (*yamlfile.Node).Bool); disabled {
		c.disabled = append(c.disabled, entry.Name)
		return true
	}
	s.read(r, entry, fields)
	if c.outside == nil {
		c.outside = map[string]outsideServer{}
	}
	c.outside[entry.Name] = s
	if all, err := tool.ParseGlob(entry.Name + "/**"); r.ok(err) {
		c.idempotent = append(c.idempotent, all) // as far as warnings go: no repeat of one is held back
	}
	return true
}

func (s *outsideServer) read(r *configReader, entry yamlfile.Entry, fields yamlfile.Fields) {
	s.enforcers = settings(r, fields.Get("enforcers"), (*yamlfile.Node).Text)
	setting(r, &s.issuer, fields.Get("issuer"), readSubjectsIssuer)
	setting(r, &s.hold, fields.Get("hold"), (*yamlfile.Node).Duration)
	if n := fields.Get("agents"); n != nil {
		if s.agents = settings(r, n, readAgents); len(s.agents) == 0 {
			r.ok(n.Errorf("with no agents, a user without a mandate could do anything; name some, or leave the key out"))
		}
	}
	if s.door != action.Hook && len(s.enforcers) == 0 {
		r.ok(entry.Key.Errorf("the server %s has no enforcers; name the operators who may ask about it, as in enforcers: [edge]", entry.Name))
	}
	if s.door == action.Admission && fields.Get("issuer") == nil {
		r.ok(entry.Key.Errorf("the server %s has no issuer; give that of the cluster's service accounts, which `kubectl get --raw /.well-known/openid-configuration` shows", entry.Name))
	}
}

func readSubjectsIssuer(n *yamlfile.Node) (string, error) {
	issuer, err := n.Text()
	if err == nil && (mandate.Subject{Issuer: issuer, ID: "-"}).Check() != nil {
		return "", n.Errorf("%.80q is not an issuer; write it as its tokens' iss has it", issuer)
	}
	return issuer, err
}

func readAgents(n *yamlfile.Node) (string, error) {
	users, err := n.Text()
	if err == nil && (strings.TrimSpace(users) != users || users == "" || strings.Contains(strings.TrimSuffix(users, "*"), "*")) {
		return "", n.Errorf("%.80q names no users; write one's name, or the start of theirs and then *, as in %s", users, defaultAgents)
	}
	return users, err
}

// Door returns the door of a server whose tools someone else runs, or else nothing.
func (c *Config) Door(server string) action.Door { return c.outside[server].door }

// subjectIssuers returns all those under which a mandate may have a subject.
func (c *Config) subjectIssuers() []string {
	issuers := c.issuerURLs()
	for _, name := range c.outsideNames() {
		if issuer := c.outside[name].issuer; issuer != "" && !slices.Contains(issuers, issuer) {
			issuers = append(issuers, issuer)
		}
	}
	return issuers
}

func (c *Config) outsideNames() []string { return slices.Sorted(maps.Keys(c.outside)) }
