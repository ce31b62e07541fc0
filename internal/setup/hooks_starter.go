package setup

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/place"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// hookStarter is a copy of examples/coding/policy.yaml, which has the tests.
//
//go:embed hooks_policy.yaml
var hookStarter string

// addHost gives the deployment the hosts' server, and rules for it unless it has some.
func (d *deployment) addHost(project string, offLimits []string) (writes []Write, err error) {
	if d.config.Door(hook.ServerName) != "hook" {
		if slices.ContainsFunc(d.configFile.entries("servers"), func(e yamlfile.Entry) bool { return strings.EqualFold(e.Name, hook.ServerName) }) {
			return nil, fmt.Errorf("%s has a server named %s, and the hooks need that name; rename it", d.configFile.path, hook.ServerName)
		}
		d.configFile.appendUnder("servers", hook.ServerName+": {door: hook} # the coding agents' own tools\n")
		if d.config, err = gateway.Draft(d.configFile.path, d.configFile.Bytes(), d.secrets); err != nil {
			return nil, cannotAdd(d.configFile)
		}
		writes = append(writes, Write{d.configFile.path, d.configFile.before == nil, "the server " + hook.ServerName})
	}
	if d.names(hook.ServerName) {
		return writes, d.check()
	}
	offLimits = append(offLimits, d.configFile.path, d.policyFile.path, d.config.State)
	if d.config.Secrets != "" {
		offLimits = append(offLimits, d.config.Secrets)
	}
	_, starter, _ := strings.Cut(hookStarter, "\ntables:\n")
	for example, paths := range map[string][]string{"/srv/project": {project}, "/srv/proviso": offLimits} {
		var list strings.Builder
		for _, path := range paths {
			clean, err := place.CleanPath(hook.Real(path))
			if err != nil {
				return nil, fmt.Errorf("no rule could name %s: %w; use another folder", filepath.Base(path), err)
			}
			fmt.Fprintf(&list, "    - %s\n", scalar(clean))
		}
		starter = strings.Replace(starter, "    - "+example+"\n", list.String(), 1)
	}
	tables, rules, _ := strings.Cut(strings.ReplaceAll("\n"+starter, "\n  ", "\n"), "\nrules:\n")
	d.policyFile.appendUnder("rules", rules)
	d.policyFile.appendUnder("tables", tables[1:])
	return append(writes, Write{d.policyFile.path, d.policyFile.before == nil, "rules for " + hook.ServerName}), d.check()
}
