package mandate

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Role is what an operator may do. Each includes those after it.
type Role string

// The roles.
const (
	Admin    Role = "admin"    // everything
	Reviewer Role = "reviewer" // answers reviews
	Auditor  Role = "auditor"  // reads
)

var roles = []Role{Admin, Reviewer, Auditor}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	i := slices.Index(roles, r)
	return i >= 0 && slices.Contains(roles[i:], other)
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
	if !slices.Contains(roles, o.Role) {
		return fmt.Errorf("%.50q is not a role: choose admin, reviewer or auditor", o.Role)
	}
	return nil
}

// NewOperatorToken makes an operator's credential from random bytes.
func NewOperatorToken(random [32]byte) Token {
	return Token("proviso_operator_" + base64.RawURLEncoding.EncodeToString(random[:]))
}
