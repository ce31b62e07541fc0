package mandate

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Role is what an operator may do.
type Role string

// The roles.
const (
	Admin    Role = "admin"    // everything
	Reviewer Role = "reviewer" // answers reviews
	Auditor  Role = "auditor"  // reads
	Supplier Role = "supplier" // an enforcer that may also supply facts
	Enforcer Role = "enforcer" // a program that asks whether an agent may act, and reads nothing else
)

// included has the other roles that each one includes.
var included = map[Role][]Role{
	Admin:    {Reviewer, Auditor, Supplier, Enforcer},
	Reviewer: {Auditor},
	Auditor:  {},
	Supplier: {Enforcer},
	Enforcer: {},
}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	others, known := included[r]
	return known && (r == other || slices.Contains(others, other))
}

// Operator is a person or a program in charge of the gateway. Its credential is
// never a mandate's token, nor the other way round.
type Operator struct {
	Name  string    `json:"name"`
	Role  Role      `json:"role"`
	Added time.Time `json:"added"`
}

// Check reports what is wrong with an operator's name or role.
func (o Operator) Check() error {
	if strings.TrimSpace(o.Name) == "" || !Plain(o.Name) {
		return fmt.Errorf("an operator needs a name of 1 to %d bytes, without control characters", MaxText)
	}
	if _, known := included[o.Role]; !known {
		return fmt.Errorf("%.50q is not a role: choose admin, reviewer or auditor, or for a program enforcer or supplier", o.Role)
	}
	return nil
}

// NewOperatorToken makes an operator's credential from random bytes.
func NewOperatorToken(random [32]byte) Token {
	return Token("proviso_operator_" + base64.RawURLEncoding.EncodeToString(random[:]))
}
