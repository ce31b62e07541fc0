// Package tool names tools, and matches names against the globs that
// mandates and rules are written with.
package tool

import (
	"fmt"
	"strings"
)

// MaxLength is the longest name or glob, in bytes.
const MaxLength = 512

// The gateway's own servers.
const (
	Executors = "executors" // has a tool for each executor; a call of it is a run
	Services  = "proviso"   // has memory and events, for runs only
)

// OwnServer reports whether a server is the gateway's own. What such a server
// answers is an executor's word, not an outside party's.
func OwnServer(name string) bool { return name == Executors || name == Services }

// Name is a tool's full name, server/name. A server's name has no slash; the
// tool's own may.
type Name string

// Join returns the full name of a server's tool.
func Join(server, bare string) Name { return Name(server + "/" + bare) }

// ParseName checks that s has the form server/name.
func ParseName(s string) (Name, error) {
	if len(s) > MaxLength {
		return "", fmt.Errorf("a tool's name may have at most %d bytes", MaxLength)
	}
	if n := Name(s); n.Server() != "" && n.Bare() != "" {
		return n, nil
	}
	return "", fmt.Errorf("%q is not a tool: write server/name, as in bank/pay", s)
}

// Server returns the part before the first slash.
func (n Name) Server() string {
	server, _, _ := strings.Cut(string(n), "/")
	return server
}

// Bare returns the name by which the server knows the tool.
func (n Name) Bare() string {
	_, bare, _ := strings.Cut(string(n), "/")
	return bare
}
