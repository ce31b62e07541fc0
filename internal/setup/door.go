package setup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

const tokenVariable = "PROVISO_TOKEN"

// Door is the entry that takes the place of the servers in one section of a
// client's file.
type Door struct {
	Name    string   `json:"name"`
	Keys    []string `json:"keys,omitempty"`
	Servers []string `json:"servers"`
	Mandate string   `json:"mandate,omitzero"`
	Digest  string   `json:"digest,omitzero"` // of the entry as it was written

	Entry       map[string]any `json:"-"` // with the token, once the plan is applied
	mandateName string
	replaces    *Door // of an earlier run
}

// Command returns the words that the client runs.
func (d *Door) Command() []string {
	args, _ := d.Entry["args"].([]string)
	return append([]string{fmt.Sprint(d.Entry["command"])}, args...)
}

func (d *Door) setToken(token string) {
	if env, ok := d.Entry["env"].(map[string]string); ok {
		env[tokenVariable] = token
	}
}

func (p *Plan) planDoors(file *clientfile.File) {
	doorFor := func(section clientfile.Section) *Door {
		if i := slices.IndexFunc(p.Doors, func(d *Door) bool { return slices.Equal(d.Keys, section.Keys) }); i >= 0 {
			return p.Doors[i]
		}
		p.Doors = append(p.Doors, p.newDoor(file, section))
		return p.Doors[len(p.Doors)-1]
	}
	for _, m := range p.Moved() {
		d := doorFor(m.entry.Section)
		if !slices.Contains(d.Servers, m.Server) {
			d.Servers = append(d.Servers, m.Server)
		}
		for key, limit := range m.server.Timeouts { // the slowest server must still be waited for
			if longest, _ := d.Entry[key].(int64); int64(limit) > longest {
				d.Entry[key] = int64(limit)
			}
		}
	}
	if p.deployment == nil && len(p.Doors) == 0 {
		doorFor(file.Main())
	}
}

func (p *Plan) newDoor(file *clientfile.File, section clientfile.Section) *Door {
	d := &Door{Keys: section.Keys, Entry: p.doorEntry(file.Client), mandateName: cmp.Or(file.Client.ID, "client")}
	// A project's entry would hide the user's own, if it had the same name.
	name := "proviso"
	if section.Project != "" {
		d.mandateName = fmt.Sprintf("%s in %.40s", d.mandateName, filepath.Base(section.Project))
		if name = "proviso-project"; file.Project == "" {
			name = "proviso-local"
		}
	}
	// An entry that init wrote, and nobody has changed, is widened.
	for _, step := range p.record.Steps {
		for _, old := range step.Doors {
			if slices.Equal(old.Keys, d.Keys) && old.Digest == digest(file.Value(old.Keys, old.Name)) && (p.deployment == nil || step.Config == p.options.Config) {
				d.Name, d.Servers, d.replaces = old.Name, slices.Clone(old.Servers), old
				return d
			}
		}
	}
	d.Name = unique(name, func(name string) bool { return file.Value(d.Keys, name) != nil })
	return d
}

// doorEntry works from any folder. It has this shell's PATH, since that of a
// desktop app lacks what nvm, Homebrew and the like have installed.
func (p *Plan) doorEntry(client *clientfile.Client) map[string]any {
	env := map[string]string{tokenVariable: p.options.Token}
	entry := map[string]any{"command": p.options.Program, "args": []string{"stdio", "--gateway", p.options.Gateway}, "env": env}
	if p.options.CA != "" {
		env["PROVISO_CA_FILE"] = p.options.CA
	}
	if p.deployment != nil {
		var path []string
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if _, err := os.Stat(dir); err == nil && filepath.IsAbs(dir) && !slices.Contains(path, dir) {
				path = append(path, dir)
			}
		}
		entry["args"], env["PATH"] = []string{"stdio", "-c", p.options.Config}, strings.Join(path, string(filepath.ListSeparator))
	}
	if client != nil {
		maps.Copy(entry, client.Extras)
	}
	return entry
}

// edit makes the plan's change to the file in memory.
func (p *Plan) edit(file *clientfile.File) error {
	for _, d := range p.Doors {
		if d.replaces != nil && d.replaces.Digest == digest(file.Value(d.Keys, d.Name)) {
			if err := file.Remove(d.Keys, d.Name); err != nil {
				return err
			}
		}
		if file.Value(d.Keys, d.Name) != nil {
			return changedMeanwhile(file.Path)
		}
		if err := file.Add(d.Keys, d.Name, d.Entry); err != nil {
			return err
		}
	}
	for _, m := range p.Moved() {
		if !clientfile.Same(file.Value(m.entry.Keys, m.Name), m.entry.Value) {
			return changedMeanwhile(file.Path)
		}
		if err := file.Remove(m.entry.Keys, m.Name); err != nil {
			return err
		}
	}
	return nil
}

func changedMeanwhile(path string) error {
	return fmt.Errorf("%s has changed since init read it, and is left as it is; run init again", path)
}
