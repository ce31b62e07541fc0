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

// Trusted reports whether the door's caller is someone other than the agent, so
// that its word that nothing was done may give back what the action took.
func (d Door) Trusted() bool { return d == AuthZEN || d == Admission }
