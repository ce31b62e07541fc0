package gateway

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/proviso-gate/proviso/internal/core/lazy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

var (
	// The keys of each kind of server. The first is the one that it must have.
	stdioKeys  = []string{"command", "args", "env", "cwd", "type", "final_errors", "pinned"}
	httpKeys   = []string{"url", "headers", "oauth", "fence", "type", "final_errors", "pinned"}
	apiKeys    = []string{"base_url", "headers", "operations", "idempotency_header", "fence"}
	modelKeys  = []string{"model", "api", "base_url", "headers", "max_tokens_as"}
	kindKeys   = slices.Compact(slices.Sorted(slices.Values(slices.Concat(stdioKeys, httpKeys, apiKeys, modelKeys))))
	serverKeys = slices.Concat(kindKeys, []string{"disabled", "timeout", "idempotent", "settled_by", "door"})

	serverName = lazy.Regexp(`^[\w.-]{1,64}$`)
	envName    = regexp.MustCompile(`^[^=\s\x00]+$`)
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

	credentialName = regexp.MustCompile(`(?i)authorization|cookie|(auth|token|secret|password|key)\b`)
)

// ServerNames returns the servers that the gateway calls, in the file's order.
func (c *Config) ServerNames() []string {
	names := make([]string, len(c.servers))
	for i, entry := range c.servers {
		names[i] = entry.Name
	}
	return names
}

// Servers reads the environment and returns the servers of [Config.ServerNames],
// and the texts in their entries that must be kept out of logs and the ledger.
func (c *Config) Servers() (servers []upstream.Config, secrets []string, err error) {
	r := c.withSecrets()
	for _, entry := range c.servers {
		server, own := c.readServer(r, entry)
		servers, secrets = append(servers, server), append(secrets, own...)
	}
	if err := r.err(); err != nil {
		return nil, nil, err
	}
	slices.Sort(secrets)
	return servers, slices.DeleteFunc(slices.Compact(secrets), func(s string) bool { return s == "" }), nil
}

// checkServers finds the mistakes that show without the environment, and keeps
// the entries that are not disabled.
func (c *Config) checkServers(r *configReader, servers *yamlfile.Node) {
	if servers == nil {
		return
	}
	entries, err := servers.Entries()
	r.ok(err)
	dry := &configReader{dry: true}
	for _, entry := range entries {
		if !serverName().MatchString(entry.Name) {
			r.ok(entry.Key.Errorf("%.80q cannot name a server; use up to 64 letters, digits, _, - and .", entry.Name))
			continue
		}
		if tool.OwnServer(entry.Name) {
			r.ok(entry.Key.Errorf("%s is the name of one of the gateway's own servers; choose another", entry.Name))
			continue
		}
		if c.readOutside(r, entry) {
			continue
		}
		fields, err := entry.Value.Fields(serverKeys...)
		if !r.ok(err) {
			continue
		}
		var disabled bool
		if setting(r, &disabled, fields.Get("disabled"), (*yamlfile.Node).Bool); disabled {
			c.disabled = append(c.disabled, entry.Name)
		} else {
			server, _ := c.readServer(dry, entry)
			c.readLookups(dry, server, fields.Get("settled_by"))
			c.servers, c.idempotent = append(c.servers, entry), append(c.idempotent, server.Idempotent...)
			for _, op := range server.Operations {
				c.operations = append(c.operations, tool.Join(entry.Name, op.Name))
				if op.Model != nil {
					c.models = append(c.models, tool.Join(entry.Name, op.Name))
				}
			}
		}
	}
	c.ownTools = dry.ownTools
	r.ok(dry.err())
}

func (c *Config) readServer(r *configReader, entry yamlfile.Entry) (s upstream.Config, secrets []string) {
	s.Name = entry.Name
	fields, err := entry.Value.Fields(serverKeys...)
	if !r.ok(err) || !r.ok(checkTransport(r, entry, fields)) {
		return s, nil
	}
	readGlob := func(n *yamlfile.Node) (tool.Glob, error) { return readOwnGlob(r, n, entry.Name) }
	s.Idempotent = settings(r, fields.Get("idempotent"), readGlob)
	s.FinalErrors = settings(r, fields.Get("final_errors"), readGlob)
	var transport string
	setting(r, &transport, fields.Get("type"), readTransport)
	s.SSE = transport == "sse"
	readFence(r, &s, fields.Get("fence"))
	s.Pinned = fields.Get("command") != nil || fields.Get("url") != nil
	setting(r, &s.Pinned, fields.Get("pinned"), (*yamlfile.Node).Bool)
	setting(r, &s.Timeout, fields.Get("timeout"), readPositiveDuration)
	if command := fields.Get("command"); command != nil {
		s.Dir = c.Dir
		setting(r, &s.Dir, fields.Get("cwd"), c.readPath)
		setting(r, &s.Command, command, c.readCommand)
	}
	if args := fields.Get("args"); args != nil {
		// One text would be one argument, whatever its writer meant by its spaces.
		if _, err := args.List(); r.ok(err) {
			s.Args = settings(r, args, (*yamlfile.Node).Text)
		}
	}

	r.expanded = nil // only what follows counts as secret
	s.Env = readEnv(r, fields.Get("env"))
	s.Headers = readHeaders(r, fields.Get("headers"))
	setting(r, &s.URL, fields.Get("url"), readServerURL)
	if isModel(fields) {
		readModel(r, &s, fields)
	} else if fields.Get("base_url") != nil {
		readAPI(r, &s, fields)
	}
	if fields.Get("url") != nil {
		c.readLogin(r, &s, fields.Get("oauth"))
	}
	return s, slices.Concat(r.expanded, r.private, credentials(s))
}

// checkTransport checks that an entry's keys all describe one kind of server.
func checkTransport(r *configReader, entry yamlfile.Entry, fields yamlfile.Fields) error {
	var transport string
	setting(r, &transport, fields.Get("type"), readTransport)
	own := stdioKeys
	switch {
	case isModel(fields):
		own = modelKeys
		if key := missingModelKey(fields); key != "" {
			return entry.Key.Errorf("the server %s has no %s; a model server needs api (anthropic or openai), base_url and model", entry.Name, key)
		}
	case fields.Get("base_url") != nil || fields.Get("operations") != nil:
		own = apiKeys
	case strings.HasSuffix(transport, "http") || transport == "sse" || transport == "" && fields.Get("url") != nil:
		own = httpKeys
	}
	if fields.Get(own[0]) == nil {
		return entry.Key.Errorf("the server %s has no %s; give an MCP server a command or a url, or an HTTP API a base_url", entry.Name, own[0])
	}
	for _, key := range kindKeys {
		if n := fields.Get(key); n != nil && !slices.Contains(own, key) {
			return n.Errorf("%s does not apply to a server that has a %s; remove one of the two", key, own[0])
		}
	}
	return nil
}

func readTransport(n *yamlfile.Node) (string, error) {
	return n.OneOf("stdio", "http", "streamable-http", "sse")
}

func (c *Config) readCommand(n *yamlfile.Node) (string, error) {
	command, err := n.Text()
	program, _, spaced := strings.Cut(command, " ")
	switch {
	case strings.ContainsAny(program, "/"+string(os.PathSeparator)): // a path, which may have spaces
		return c.readPath(n)
	case n.Kind() == yamlfile.List || spaced || err == nil && command == "":
		return "", n.Errorf("command must be one program; put its arguments in args, as in {command: python3, args: [bank.py]}")
	}
	return command, err
}

// readServerURL never quotes the address, which may hold a secret.
func readServerURL(n *yamlfile.Node) (string, error) {
	text, err := n.Text()
	if err != nil {
		return "", err
	}
	if !isHTTPAddress(text) {
		return "", n.Errorf("url is not an http or https address; write it whole, as in http://127.0.0.1:9000/mcp")
	}
	return text, nil
}

func isHTTPAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func readOwnGlob(r *configReader, n *yamlfile.Node, server string) (tool.Glob, error) {
	bare, err := n.Text()
	if err != nil {
		return tool.Glob{}, err
	}
	if rest, prefixed := strings.CutPrefix(bare, server+"/"); prefixed {
		return tool.Glob{}, n.Errorf("tools are named here without their server; write %.80q", rest)
	}
	glob, err := tool.ParseGlob(server + "/" + bare)
	if err != nil {
		return glob, n.Errorf("%w", err)
	}
	r.ownTools = append(r.ownTools, ownTool{glob, server, n})
	return glob, nil
}

// ownTool is a place where a server's entry names its tools.
type ownTool struct {
	tool.Glob
	server string
	node   *yamlfile.Node
}

func readEnv(r *configReader, n *yamlfile.Node) map[string]string {
	return readTexts(r, n, (*yamlfile.Node).Text, func(entry yamlfile.Entry) error {
		if !envName.MatchString(entry.Name) {
			name, _, _ := strings.Cut(entry.Name, "=") // the rest may be a secret
			return entry.Key.Errorf("a variable's name cannot be empty or hold = or a space; write %.80s: value", name)
		}
		return nil
	})
}

func readHeaders(r *configReader, n *yamlfile.Node) map[string]string {
	seen := map[string]bool{}
	return readTexts(r, n, readHeaderValue, func(entry yamlfile.Entry) error {
		name := strings.ToLower(entry.Name)
		switch {
		case !headerName.MatchString(name):
			return entry.Key.Errorf("this is not a header's name; write Name: value, with no space in the name and one after the colon")
		case seen[name]:
			return entry.Key.Errorf("the header %s is given twice, in different case; keep one of the two", entry.Name)
		}
		seen[name] = true
		return nil
	})
}

func readHeaderValue(n *yamlfile.Node) (string, error) {
	value, err := n.Text()
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return "", n.Errorf("this header has a line break or control character; remove it, here or from the end of its variable")
	}
	return value, err
}

// readTexts reads a map whose keys the user chooses.
func readTexts(r *configReader, n *yamlfile.Node, read func(*yamlfile.Node) (string, error), checkKey func(yamlfile.Entry) error) map[string]string {
	if n == nil {
		return nil
	}
	// Not the error of Entries, which would quote what may be a secret.
	entries, err := n.Entries()
	if err != nil {
		r.ok(n.Errorf("this must be a map; write NAME: value, with a space after the colon"))
	}
	texts := map[string]string{}
	for _, entry := range entries {
		if r.ok(checkKey(entry)) {
			var text string
			setting(r, &text, entry.Value, read)
			texts[entry.Name] = text
		}
	}
	return texts
}

// credentials returns what is a secret by its place, even if written out in the file.
func credentials(s upstream.Config) (secrets []string) {
	for name, value := range s.Headers {
		if words := strings.Fields(value); len(words) > 0 && credentialName.MatchString(name) {
			secrets = append(secrets, value, words[len(words)-1]) // the token without its "Bearer"
		}
	}
	if u, err := url.Parse(s.URL); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, password)
		for name, values := range u.Query() {
			if credentialName.MatchString(name) {
				secrets = append(secrets, values...)
			}
		}
	}
	return secrets
}
