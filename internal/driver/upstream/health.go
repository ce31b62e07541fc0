package upstream

import "errors"

// Condition is how a server stands, as far as this process can tell without asking it.
type Condition string

// The conditions.
const (
	Up        Condition = "up"
	Down      Condition = "down"
	Starting  Condition = "starting"
	Unchecked Condition = "unchecked" // nothing connects to it until it is called
)

// Health is what is known of one server.
type Health struct {
	Name      string
	Condition Condition
	Problem   error  // why it is down; it may quote the server, and so a secret
	Protocol  string // MCP's revision, while it is up
	Tools     []*Tool
}

// Health describes the configured servers, in order. It sends nothing, and does not wait.
func (s *Servers) Health() (all []Health) {
	for _, srv := range s.servers {
		h := Health{Name: srv.Name, Tools: srv.tools()}
		switch session, trouble := srv.connected(), srv.trouble(); {
		case srv.Own != nil:
			continue
		case session != nil:
			h.Condition, h.Protocol = Up, session.version()
		case srv.up() || errors.Is(trouble, errDormant):
			h.Condition = Unchecked
		case errors.Is(trouble, errStarting):
			h.Condition = Starting
		default:
			h.Condition, h.Problem = Down, trouble
		}
		all = append(all, h)
	}
	return all
}
