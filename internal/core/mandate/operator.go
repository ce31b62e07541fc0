package mandate

import (
	"encoding/base64"
	"errors"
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

// A name in the ledger says who vouched for it. An operator's has no colon, so it
// cannot pass for one of these.
const (
	localPrefix  = "local:" // an account that can open the state
	personPrefix = "oidc:"  // a person from an identity provider
)

// LocalName returns the ledger's name for a system account.
func LocalName(account string) string { return localPrefix + account }

// IsLocal reports whether a name is one of [LocalName]'s.
func IsLocal(name string) bool { return strings.HasPrefix(name, localPrefix) }

// Check reports what is wrong with an operator's name or role.
func (o Operator) Check() error {
	if strings.TrimSpace(o.Name) == "" || !Plain(o.Name) {
		return fmt.Errorf("an operator needs a name of 1 to %d bytes, without control characters", MaxText)
	}
	if strings.Contains(o.Name, ":") || strings.HasPrefix(o.Name, "man_") || strings.HasPrefix(o.Name, "act_") {
		return errors.New("in the ledger, a name that has a colon, or starts with man_ or act_, would read as someone else's: choose another")
	}
	if _, known := included[o.Role]; !known {
		return fmt.Errorf("%.50q is not a role: choose admin, reviewer or auditor, or for a program enforcer or supplier", o.Role)
	}
	return nil
}

// NewOperatorToken makes an operator's credential from random bytes.
func NewOperatorToken(random [32]byte) Token {
	return Token(operatorPrefix + base64.RawURLEncoding.EncodeToString(random[:]))
}

const operatorPrefix = "proviso_operator_"

// IsOperators reports whether a token has the form of an operator's.
func (t Token) IsOperators() bool {
	return slices.ContainsFunc([]string{operatorPrefix, sessionPrefix, linkPrefix}, func(p string) bool { return strings.HasPrefix(string(t), p) })
}
