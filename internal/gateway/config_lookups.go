package gateway

import (
	"errors"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/reconcile"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// Lookups returns the declared look-ups, by the tool whose actions they settle.
func (c *Config) Lookups() map[tool.Name]*reconcile.Lookup { return c.lookups }

func (c *Config) readLookups(r *configReader, server upstream.Config, n *yamlfile.Node) {
	if n == nil {
		return
	}
	if c.lookups == nil {
		c.lookups = map[tool.Name]*reconcile.Lookup{}
	}
	entries, err := n.Entries()
	r.ok(err)
	settled := make([]tool.Name, len(entries))
	for i, entry := range entries {
		literal(r, &settled[i], entry.Key, func(n *yamlfile.Node) (tool.Name, error) { return readOwnTool(r, n, server) })
	}
	for i, entry := range entries {
		fields, err := entry.Value.Fields("tool", "args", "applied", "rejected")
		if !r.ok(err) {
			continue
		}
		l := new(reconcile.Lookup)
		literal(r, &l.Tool, need(r, fields, "tool"), func(n *yamlfile.Node) (tool.Name, error) { return readLookupTool(r, n, server, settled) })
		literal(r, &l.Arguments, fields.Get("args"), expression(reconcile.CompileArguments))
		literal(r, &l.Applied, need(r, fields, "applied"), expression(reconcile.CompileCondition))
		literal(r, &l.Rejected, fields.Get("rejected"), expression(reconcile.CompileCondition))
		c.lookups[settled[i]] = l
	}
}

// readLookupTool refuses a tool that plainly has effects. A look-up runs under
// no mandate, and even after the cut.
func readLookupTool(r *configReader, n *yamlfile.Node, server upstream.Config, settled []tool.Name) (tool.Name, error) {
	name, err := readOwnTool(r, n, server)
	if err != nil {
		return "", err
	}
	if slices.Contains(settled, name) {
		return "", n.Errorf("%s needs settling itself, so it is no read-only look-up; name a tool that only reads", name.Bare())
	}
	for _, op := range server.Operations {
		if op.Name == name.Bare() && op.Method != "" && !op.ReadOnly() && !server.Idempotent.Match(name) {
			return "", n.Errorf("a look-up must only read, and %s is a %s; name a GET or HEAD, or list %[1]s under idempotent if it changes nothing", op.Name, op.Method)
		}
	}
	return name, nil
}

// readOwnTool can check that a tool exists only where the server is an API.
func readOwnTool(r *configReader, n *yamlfile.Node, server upstream.Config) (tool.Name, error) {
	if _, err := readOwnGlob(r, n, server.Name); err != nil {
		return "", err
	}
	bare, _ := n.Text()
	var known []string
	for _, op := range server.Operations {
		known = append(known, op.Name)
	}
	switch {
	case strings.Contains(bare, "*"):
		return "", n.Errorf("a glob does not work here; name one tool")
	case known != nil && !slices.Contains(known, bare):
		return "", n.Errorf("the server %s has no operation %.80q; %s", server.Name, bare, yamlfile.Suggest(bare, known))
	}
	return tool.Join(server.Name, bare), nil
}

// expression returns a reader that reports a mistake at its place in the CEL.
func expression(compile func(string) (*reconcile.Expression, error)) func(*yamlfile.Node) (*reconcile.Expression, error) {
	return func(n *yamlfile.Node) (*reconcile.Expression, error) {
		source, err := n.Text()
		if err != nil {
			return nil, err
		}
		compiled, err := compile(source)
		if mistake, ok := errors.AsType[*expr.Error](err); ok {
			return nil, n.ErrorAt(mistake.Offset, "%w", err)
		}
		return compiled, err
	}
}
