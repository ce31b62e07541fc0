package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// key says what a fact is about: one expression, or a list of them. A fact
// without a key has the empty list.
type key struct {
	parts  []*expr.Expr
	single bool
}

func (p *parser) key(env *expr.Env, n *yamlfile.Node) (key, error) {
	k := key{single: n.Kind() != yamlfile.List}
	for _, item := range n.OneOrMany() {
		x, err := p.compile(env, item)
		if err != nil {
			return key{}, err
		}
		k.parts = append(k.parts, x)
	}
	return k, nil
}

func (k key) String() string {
	return k.join(func(x *expr.Expr) string { return strings.TrimSpace(x.Source) })
}

// canonical is the key's source in one spelling.
func (k key) canonical() string { return k.join(func(x *expr.Expr) string { return x.Canonical }) }

func (k key) join(spell func(*expr.Expr) string) string {
	sources := each(k.parts, spell)
	if k.single {
		return sources[0]
	}
	return "[" + strings.Join(sources, ", ") + "]"
}

func (k key) readsResult() bool {
	return slices.ContainsFunc(k.parts, func(x *expr.Expr) bool { return x.Reads("result") || x.Reads("text") })
}

// eval returns the key in the one spelling that is matched on, and as people
// would write it.
func (k key) eval(s *expr.Scope) (canonical string, shown []byte, err error) {
	values := make([]expr.Value, len(k.parts))
	for i, x := range k.parts {
		values[i] = x.Eval(s)
	}
	v := expr.List(values)
	if k.single {
		v = values[0]
	}
	if shown, err = expr.Marshal(v); err != nil {
		return "", nil, err
	}
	if len(shown) > MaxKey {
		return "", nil, fmt.Errorf("the key is longer than the limit of %d bytes", MaxKey)
	}
	parsed, err := strictjson.Parse(shown)
	if err != nil {
		return "", nil, err
	}
	return string(strictjson.AppendCanonical(nil, parsed)), shown, nil
}
