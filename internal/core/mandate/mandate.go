// Package mandate describes the authority given to an agent. Mandates form a
// tree in which a child only narrows.
package mandate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/proviso-gate/proviso/internal/core/tool"
)

// The limits of one mandate.
const (
	MaxDepth  = 64
	MaxGlobs  = 1000
	MaxLabels = 64
	MaxText   = 200 // bytes in a name, or in a label's key or value
)

// ID names a mandate. It is no secret.
type ID string

// Terms are what a mandate allows. They never change after the grant.
type Terms struct {
	Name    string            `json:"name"`
	Parent  ID                `json:"parent,omitzero"`
	Tools   tool.Globs        `json:"tools"`
	Labels  map[string]string `json:"labels,omitempty"`
	Expires time.Time         `json:"expires,omitzero"`  // zero means never
	Budgets []Budget          `json:"budgets,omitempty"` // besides those of its ancestors
	// Levels is how many levels of mandates may lie below it. Nil means as many
	// as its parent and [MaxDepth] leave.
	Levels *int `json:"levels,omitzero"`
	// Subject, if set, holds the mandate by an identity provider's tokens.
	Subject Subject `json:"subject,omitzero"`
}

// Mandate is a grant of terms, and its place in the tree.
type Mandate struct {
	ID ID `json:"id"`
	Terms
	Root    ID        `json:"root"`
	Depth   int       `json:"depth"` // 0 at the root
	Granted time.Time `json:"granted"`
}

// New checks terms and returns the mandate that they describe. Its parent's
// chain is empty for a root. A child inherits the expiry and labels that it
// does not state.
func New(id ID, terms Terms, parent Chain, now time.Time) (Mandate, error) {
	if err := terms.check(now); err != nil {
		return Mandate{}, err
	}
	terms.Tools, terms.Labels = slices.Clone(terms.Tools), maps.Clone(terms.Labels)
	terms.Budgets = slices.Clone(terms.Budgets)
	m := Mandate{ID: id, Terms: terms, Root: id, Granted: now}
	if len(parent) > 0 {
		m.Parent = parent[0].ID
	} else if m.Parent == "" {
		return m, nil
	}
	if err := parent.Active(now); err != nil {
		return Mandate{}, fmt.Errorf("the parent %s cannot delegate: %w", m.Parent, err)
	}
	if err := cmp.Or(m.narrow(parent[0].Mandate), m.narrowLevels(parent[0].Mandate), m.narrowBudgets(parent)); err != nil {
		return Mandate{}, err
	}
	return m, nil
}

func (m *Mandate) narrow(parent Mandate) error {
	m.Root, m.Depth = parent.Root, parent.Depth+1
	if m.Depth > MaxDepth {
		return fmt.Errorf("mandates may be nested at most %d deep", MaxDepth)
	}
	for _, glob := range m.Tools {
		if !parent.Tools.Contains(glob) {
			return fmt.Errorf("a child can only narrow its parent: %s is not within %s", glob, parent.Tools)
		}
	}
	if m.Expires.IsZero() {
		m.Expires = parent.Expires
	} else if !parent.Expires.IsZero() && m.Expires.After(parent.Expires) {
		return fmt.Errorf("a child can only narrow its parent, which expires at %s: ask for no later, or leave the expiry out",
			parent.Expires.UTC().Format(time.RFC3339))
	}
	// Rules grant by label, so a label that a child could add or change would widen it.
	for key, value := range m.Labels {
		if inherited, ok := parent.Labels[key]; !ok || inherited != value {
			return fmt.Errorf("a child has its parent's labels and no others: leave out %q", key)
		}
	}
	m.Labels = maps.Clone(parent.Labels)
	return nil
}

func (m *Mandate) narrowLevels(parent Mandate) error {
	switch {
	case parent.Levels == nil:
	case *parent.Levels == 0:
		return fmt.Errorf("%s may not delegate: it allows no level below it", parent.ID)
	case m.Levels == nil:
		m.Levels = new(*parent.Levels - 1)
	case *m.Levels >= *parent.Levels:
		return fmt.Errorf("a child can only narrow its parent: it may allow at most %d levels below it", *parent.Levels-1)
	}
	return nil
}

func (m *Mandate) narrowBudgets(ancestors Chain) error {
	for _, ancestor := range ancestors {
		outers := slices.Clone(ancestor.Budgets)
		for _, quota := range ancestor.Quotas() { // for the default
			outers = append(outers, quota)
		}
		for _, outer := range outers {
			if i := slices.IndexFunc(m.Budgets, func(b Budget) bool { return b.widens(outer) }); i >= 0 {
				return fmt.Errorf("a child can only narrow its parent: %s is more than %s", m.Budgets[i], outer)
			}
		}
	}
	return nil
}

func (t Terms) check(now time.Time) error {
	switch {
	case strings.TrimSpace(t.Name) == "" || !Plain(t.Name):
		return fmt.Errorf("a mandate needs a name of 1 to %d bytes, without control characters", MaxText)
	case len(t.Tools) == 0 || slices.Contains(t.Tools, tool.Glob{}):
		return errors.New("a mandate needs at least one tool glob, such as bank/*")
	case len(t.Tools) > MaxGlobs:
		return fmt.Errorf("a mandate may have at most %d tool globs", MaxGlobs)
	case len(t.Labels) > MaxLabels:
		return fmt.Errorf("a mandate may have at most %d labels", MaxLabels)
	case t.Levels != nil && (*t.Levels < 0 || *t.Levels > MaxDepth):
		return fmt.Errorf("a mandate may allow from 0 to %d levels below it", MaxDepth)
	case !t.Expires.IsZero() && !t.Expires.After(now):
		return errors.New("the mandate would have expired already: give a time in the future")
	case t.Expires.UTC().Year() > 9999:
		return errors.New("the expiry is too far away: leave it out for a mandate that never expires")
	}
	for key, value := range t.Labels {
		if key == "" || !Plain(key) || !Plain(value) {
			return fmt.Errorf("a label needs a key, and its key and value may have %d bytes each, without control characters", MaxText)
		}
	}
	if t.Subject != (Subject{}) {
		if err := t.Subject.Check(); err != nil {
			return err
		}
	}
	return CheckBudgets(t.Budgets, t.Tools)
}

// CheckBudgets checks those of a mandate that covers the tools.
func CheckBudgets(budgets []Budget, tools tool.Globs) error {
	if len(budgets) > MaxBudgets {
		return fmt.Errorf("a mandate may have at most %d budgets", MaxBudgets)
	}
	for _, b := range budgets {
		if err := b.check(); err != nil {
			return err
		}
		for _, glob := range b.Tools {
			if !slices.ContainsFunc(tools, glob.Overlaps) {
				return fmt.Errorf("a budget for %s would limit nothing, as the mandate covers no such tool: check its spelling", glob)
			}
		}
	}
	return nil
}

// Plain reports whether a text is fit for a name: UTF-8 of up to [MaxText] bytes,
// without control characters.
func Plain(s string) bool {
	return len(s) <= MaxText && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}
