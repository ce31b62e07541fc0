package gateway

import (
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/core/reconcile"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

// Config is a deployment as proviso.yaml describes it, with the defaults filled
// in. Its paths are absolute.
type Config struct {
	Path, Dir     string // the file and its folder
	Policy, State string
	Kept          string // the folder by which a rollback is noticed; empty means in State
	Secrets       string // the file of variables; empty means none
	Trust         string // the file that says which executors may run
	Listen        string
	Drain         time.Duration              // how long it goes on serving once it is told to stop
	PublicURL     string                     // how others reach the gateway, with no final slash; empty means by Listen
	TLS           struct{ Cert, Key string } // the files; empty means none
	Observe       bool                       // verdicts are recorded, and hold nothing back
	// Hosts and Origins are the values of those headers to accept besides loopback.
	Hosts, Origins []string
	Review         struct {
		Hold    time.Duration // how long a call waits for its reviewer; zero is not at all
		Expires time.Duration // how long the request stays open
	}
	Exclusions []string // what a stop's report says that it does not cover

	retention store.Retention

	database   *yamlfile.Node           // with its variables unread; nil means SQLite
	servers    []yamlfile.Entry         // the enabled ones, with their variables unread
	outside    map[string]outsideServer // the enabled ones whose tools someone else runs, which are not among those
	disabled   []string                 // the names of the others
	idempotent tool.Globs               // of all those
	operations []tool.Name              // likewise
	models     []tool.Name              // the chats among the operations
	ownTools   []ownTool                // that their entries name
	lookups    map[tool.Name]*reconcile.Lookup
	sources    []yamlfile.Entry
	scorers    []yamlfile.Entry
	executors  []workflow.Spec
	limits     sandbox.Limits

	oidc         *yamlfile.Node // with its variables unread
	agentIssuers []agentIssuer

	receivers       []notice.Receiver
	receiverEntries []yamlfile.Entry // the same, with their variables unread
	transmitters    []transmitter

	telemetrySpec

	draftSecrets map[string]string // unless nil, they stand for the file
}

// LoadConfig reads and checks a configuration. It leaves the variables in
// servers' entries to [Config.Servers], so that revoking a mandate or reading
// the ledger needs none of the servers' secrets.
func LoadConfig(path string) (*Config, error) {
	root, err := parseConfig(path)
	if err != nil {
		return nil, err
	}
	return readConfig(path, root)
}

func readConfig(path string, root *yamlfile.Node) (*Config, error) {
	fields, err := configFields(root)
	if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	dir := filepath.Dir(path)
	c := &Config{
		Path: path, Dir: dir,
		Policy: filepath.Join(dir, "policy.yaml"), State: filepath.Join(dir, ".proviso"),
		Listen: "127.0.0.1:7740",
	}
	c.Review.Hold, c.Review.Expires = 45*time.Second, 24*time.Hour

	r := &configReader{}
	setting(r, &c.Policy, fields.Get("policy"), c.readPath)
	setting(r, &c.Observe, fields.Get("mode"), readMode)
	setting(r, &c.State, fields.Get("state"), c.readPath)
	setting(r, &c.Kept, fields.Get("kept"), c.readPath)
	c.readRetention(r, fields.Get("retention"))
	c.checkDatabase(r, fields.Get("database"))
	c.readDrain(r, fields.Get("drain"))
	setting(r, &c.Secrets, fields.Get("secrets"), c.readPath)
	setting(r, &c.Listen, fields.Get("listen"), readAddress)
	c.Hosts = settings(r, fields.Get("allowed_hosts"), readHost)
	c.Origins = settings(r, fields.Get("allowed_origins"), readOrigin)
	if setting(r, &c.PublicURL, fields.Get("public_url"), readPublicURL); c.PublicURL != "" {
		_, host, _ := strings.Cut(c.PublicURL, "://")
		c.Hosts, c.Origins = append(c.Hosts, host), append(c.Origins, c.PublicURL)
	}
	if n := fields.Get("review"); n != nil {
		if review, err := n.Fields("hold", "expires"); r.ok(err) {
			setting(r, &c.Review.Hold, review.Get("hold"), (*yamlfile.Node).Duration)
			setting(r, &c.Review.Expires, review.Get("expires"), readPositiveDuration)
		}
	}
	c.readTLS(r, fields.Get("tls"))
	c.checkIdentity(r, fields)
	c.checkTelemetry(r, fields)
	c.checkReceivers(r, fields)
	c.readTransmitters(r, fields.Get("transmitters"))
	c.checkServers(r, fields.Get("servers"))
	c.checkSources(r, fields)
	c.readExecutors(r, fields)
	c.checkScorers(r, fields.Get("scorers"))
	if err := r.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// configFields checks the top level. A later version's keys are not misspelt,
// so the version comes first.
func configFields(root *yamlfile.Node) (fields yamlfile.Fields, err error) {
	entries, err := root.Entries()
	if err != nil {
		return fields, err
	}
	for _, entry := range entries {
		switch entry.Name {
		case "version":
			if version, _ := entry.Value.Int(); version != 1 {
				return fields, entry.Value.Errorf("this version of Proviso reads only version: 1; write that, or upgrade Proviso")
			}
		case "rules", "facts":
			return fields, entry.Key.Errorf("%q belongs in the policy, which is a file of its own; the configuration names that file, as in policy: policy.yaml", entry.Name)
		case "mcpServers":
			return fields, entry.Key.Errorf(`unknown key "mcpServers"; rename it to "servers", whose entries have the same shape`)
		}
	}
	fields, err = root.Fields(
		"version", "policy", "mode", "secrets",
		"state", "database", "drain", "kept", "retention",
		"review",
		"listen", "public_url", "allowed_hosts", "allowed_origins",
		"tls", "oidc", "agent_issuers",
		"servers", "scorers",
		"executors", "trust", "sandbox",
		"sources", "exclusions",
		"receivers", "transmitters",
		"log", "metrics", "traces",
	)
	if err == nil && fields.Get("version") == nil {
		err = root.Errorf("the configuration has no version; add version: 1 as its first line")
	}
	return fields, err
}

// readPath takes a path as relative to the file.
func (c *Config) readPath(n *yamlfile.Node) (string, error) {
	path, err := n.Text()
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(path) == "":
		return "", n.Errorf("the path is empty; give one, or leave the key out")
	case path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/"):
		return "", n.Errorf("only a shell expands ~; write ${HOME} in its place")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(c.Dir, path), nil
}

func readMode(n *yamlfile.Node) (observe bool, err error) {
	mode, err := n.OneOf("enforce", "observe")
	return mode == "observe", err
}

func readAddress(n *yamlfile.Node) (string, error) {
	address, err := n.Text()
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(address, "/ ") {
		return "", n.Errorf("%.80q is not an address to listen on; write host:port, as in 127.0.0.1:7740", address)
	}
	return address, nil
}

func readHost(n *yamlfile.Node) (string, error) {
	host, err := n.Text()
	if err == nil && !isHost(host) {
		return "", n.Errorf("%.80q is not a host; write one name with no scheme, path or *, as in gateway.example.com", host)
	}
	return strings.ToLower(host), err
}

func readOrigin(n *yamlfile.Node) (string, error) {
	text, err := n.Text()
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	scheme, host, _ := strings.Cut(origin, "://")
	if err == nil && (scheme == "" || !isHost(host)) {
		return "", n.Errorf("%.80q is not an origin; write a scheme and one host with no path or *, as in https://app.example.com", text)
	}
	// A browser leaves out its scheme's own port.
	return strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[scheme]), err
}

func readPublicURL(n *yamlfile.Node) (string, error) {
	origin, err := readOrigin(n)
	if text, textErr := n.Text(); textErr == nil && (err != nil || !strings.HasPrefix(origin, "http://") && !strings.HasPrefix(origin, "https://")) {
		return "", n.Errorf("%.80q is not the gateway's URL; write http or https and a host with no path, as in https://gateway.example.com", text)
	}
	return origin, err
}

// URL is where people and other programs reach the gateway, with no final slash.
// Links and discovery documents take it from here, never from a request's Host.
func (c *Config) URL() string {
	if c.PublicURL != "" {
		return c.PublicURL
	}
	host, port, _ := net.SplitHostPort(c.Listen)
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return c.Scheme() + "://" + net.JoinHostPort(host, port)
}

// isHost reports whether s is a name or address, with or without a port.
func isHost(s string) bool {
	u, err := url.Parse("//" + s)
	return err == nil && u.Host == s && u.Hostname() != "" && !strings.ContainsAny(s, "*,")
}

func readPositiveDuration(n *yamlfile.Node) (time.Duration, error) {
	d, err := n.Duration()
	if err == nil && d == 0 {
		return 0, n.Errorf("this duration cannot be zero; give a longer one, or leave it out for the default")
	}
	return d, err
}
