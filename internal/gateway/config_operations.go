package gateway

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/lazy"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

var (
	operationName = lazy.Regexp(`^[\w.-]{1,128}$`) // as MCP would have a tool named
	// ownHeaders are those that HTTP or the gateway fills in.
	ownHeaders = strings.Fields("accept authorization connection content-length content-type host transfer-encoding user-agent")
)

// readAPI reads the keys of a server that has a base_url, once s has its headers.
func readAPI(r *configReader, s *upstream.Config, fields yamlfile.Fields) {
	setting(r, &s.URL, fields.Get("base_url"), readBaseURL)
	s.KeyHeader = "Idempotency-Key"
	literal(r, &s.KeyHeader, fields.Get("idempotency_header"), readKeyHeader)
	for name := range s.Headers {
		if strings.EqualFold(name, s.KeyHeader) {
			r.ok(fields.Get("headers").Errorf("%s carries each action's own idempotency key; remove it from headers", name))
		}
	}

	operations, err := fields.Need("operations")
	if !r.ok(err) {
		return
	}
	entries, err := operations.Entries()
	if r.ok(err) && len(entries) == 0 {
		r.ok(operations.Errorf("there are no operations; declare one, as in status: {method: GET, path: /status}"))
	}
	var fixed url.Values
	if base, err := url.Parse(s.URL); err == nil {
		fixed = base.Query()
	}
	for _, entry := range entries {
		s.Operations = append(s.Operations, readOperation(r, entry, fixed))
	}
}

// literal is [setting] for a value in which ${ is not special. What an operation
// declares is shown to agents, so nothing from the environment may enter it.
func literal[T any](r *configReader, into *T, n *yamlfile.Node, read func(*yamlfile.Node) (T, error)) {
	if n == nil {
		return
	}
	if value, err := read(n); r.ok(err) {
		*into = value
	}
}

// need is [yamlfile.Fields.Need] for a reader that carries on.
func need(r *configReader, fields yamlfile.Fields, key string) *yamlfile.Node {
	n, err := fields.Need(key)
	r.ok(err)
	return n
}

// readOperation is given the query of the base URL.
func readOperation(r *configReader, entry yamlfile.Entry, fixed url.Values) upstream.Operation {
	op := upstream.Operation{Name: entry.Name}
	if !operationName().MatchString(entry.Name) {
		r.ok(entry.Key.Errorf("%.80q cannot name an operation; use up to 128 letters, digits, _, - and .", entry.Name))
	}
	fields, err := entry.Value.Fields("method", "path", "description", "query", "schema", "final")
	if !r.ok(err) {
		return op
	}
	literal(r, &op.Method, need(r, fields, "method"), readMethod)
	literal(r, &op.Path, need(r, fields, "path"), readOperationPath)
	literal(r, &op.Description, fields.Get("description"), (*yamlfile.Node).Text)
	literal(r, &op.Schema, fields.Get("schema"), readSchema)
	literal(r, &op.Final, fields.Get("final"), readFinalStatuses)
	literal(r, &op.Query, fields.Get("query"), func(n *yamlfile.Node) ([]string, error) { return readQuery(n, op.Path, fixed) })
	return op
}

// readBaseURL never quotes the address, which may hold a secret.
func readBaseURL(n *yamlfile.Node) (string, error) {
	text, err := n.Text()
	if err == nil && (!isHTTPAddress(text) || strings.ContainsAny(text, "#{} ")) {
		return "", n.Errorf("base_url is not an http or https address without #, braces or spaces; write it as in https://api.example.com/v1")
	}
	return text, err
}

func readKeyHeader(n *yamlfile.Node) (string, error) {
	name, err := n.Text()
	if name != "" && (!headerName.MatchString(name) || slices.Contains(ownHeaders, strings.ToLower(name))) {
		return "", n.Errorf(`this header cannot carry an idempotency key; write a name such as Idempotency-Key, or "" for none`)
	}
	return name, err
}

func readMethod(n *yamlfile.Node) (string, error) {
	if text, err := n.Text(); err == nil {
		n = n.WithText(strings.ToUpper(text))
	}
	return n.OneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
}

func readOperationPath(n *yamlfile.Node) (upstream.Path, error) {
	text, err := n.Text()
	if err != nil {
		return upstream.Path{}, err
	}
	path, err := upstream.ParsePath(text)
	if err != nil {
		return path, n.Errorf("%w", err)
	}
	return path, nil
}

func readQuery(n *yamlfile.Node, path upstream.Path, fixed url.Values) (names []string, err error) {
	for _, item := range n.OneOrMany() {
		switch name, err := item.Text(); {
		case err != nil:
			return nil, err
		case name == "" || strings.ContainsAny(name, "=&, "):
			return nil, item.Errorf("%.80q is not the name of one parameter; list the names alone, as in [limit, dry_run]", name)
		case slices.Contains(names, name) || slices.Contains(path.Parameters(), name) || fixed.Has(name):
			return nil, item.Errorf("%.80q is in the URL already; remove it here", name)
		default:
			names = append(names, name)
		}
	}
	return names, nil
}

func readFinalStatuses(n *yamlfile.Node) (statuses []int, err error) {
	for _, item := range n.OneOrMany() {
		status, err := item.Int()
		if err != nil || status < 300 || status > 599 {
			return nil, item.Errorf("final lists HTTP statuses from 300 to 599; write them as in [409, 503]")
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func readSchema(n *yamlfile.Node) (jsontext.Value, error) {
	schema, err := n.JSON()
	if err != nil {
		return nil, err
	}
	if kind := mcpwire.Get(schema, "type"); n.Kind() != yamlfile.Map || kind != nil && string(kind) != `"object"` {
		return nil, n.Errorf("the schema describes all the arguments as one object; write {type: object, properties: {…}}")
	}
	if err := upstream.CheckSchema(schema); err != nil {
		return nil, n.Errorf("this is not a JSON Schema that can be enforced (%w); correct it", err)
	}
	return schema, nil
}
