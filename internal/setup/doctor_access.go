package setup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// modeOf returns no permissions for a file that is not there, or on Windows,
// where modes say nothing.
func modeOf(path string) fs.FileMode {
	info, err := os.Stat(path)
	if err != nil || runtime.GOOS == "windows" {
		return 0
	}
	return info.Mode()
}

func (d *doctor) checkPrivate(path, holds string) {
	if modeOf(path)&0o077 != 0 {
		d.add(Problem, "access", path, fmt.Sprintf("other accounts have access to %s, which holds %s", path, holds), fmt.Sprintf("chmod go= %q", path))
	}
}

// checkAccess finds who besides the owner could read a secret, or change a rule.
func (d *doctor) checkAccess() {
	c := d.config
	d.checkPrivate(c.State, "the ledger, its key and any logins")
	d.checkPrivate(c.Secrets, "the servers' secrets")

	deciding := []string{c.Path, c.Policy, c.Trust, c.Dir, filepath.Dir(c.Policy)}
	if source, err := gateway.ReadFile("policy", c.Policy); err == nil {
		_, _ = policy.Parse(c.Policy, source, func(named string) ([]byte, error) { // only to learn which files it names
			if !filepath.IsAbs(named) {
				named = filepath.Join(filepath.Dir(c.Policy), named)
			}
			deciding = append(deciding, named)
			return gateway.ReadFile("policy", named)
		})
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(deciding))) {
		const text = "%s can write %s, and so change what agents may do"
		switch mode := modeOf(path); {
		case mode&fs.ModeSticky != 0: // as in /tmp, where nobody can replace another's file
		case mode&0o002 != 0:
			d.add(Problem, "access", path, fmt.Sprintf(text, "any account", path), fmt.Sprintf("chmod go-w %q", path))
		case mode&0o020 != 0: // on many systems each user has a group of their own
			d.add(Warning, "access", path, fmt.Sprintf(text, "its group", path), fmt.Sprintf("chmod g-w %q", path))
		}
	}

	source, _ := gateway.ReadFile("configuration", c.Path)
	for _, name := range c.ServerNames() {
		server, secrets, err := c.Server(name)
		if err != nil {
			continue
		}
		for key, value := range server.Env {
			secrets = append(secrets, secretsIn(key, value)...)
		}
		if slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= 12 && strings.Contains(string(source), s) }) {
			d.add(Warning, "secrets", name, fmt.Sprintf("%s seems to have a secret of %s written out", c.Path, name), "put it in the file that `secrets` names, and write ${NAME} in its place")
		}
		if path := reaches(server, c.Dir); path != "" {
			d.add(Warning, "access", name, fmt.Sprintf("%s is given %s, which holds Proviso's own files", name, path), "give it a narrower folder, or keep the configuration elsewhere")
		}
	}
}
