package action

// Door is a way in at which the gateway only gives leave, and someone else
// performs the effect. The ledger names no other door.
type Door string

// The doors.
const (
	Hook      Door = "hook"      // the agent's own host performs it
	AuthZEN   Door = "authzen"   // another gateway does
	Admission Door = "admission" // a Kubernetes API server does
)

// Trusted reports whether its caller's word that nothing was sent gives back what
// the action took. A hook is the agent's own, and an API server never says so.
func (d Door) Trusted() bool { return d == AuthZEN }
