package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/visible"
	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup"
)

// describePlan shows entries and not the file's lines, any of which may hold a secret.
func describePlan(p *page, plan *setup.Plan) {
	for _, m := range plan.Moves {
		p.line("")
		describeMove(p, m, plan.File != "")
	}
	if len(plan.Doors)+len(plan.Writes) == 0 && (plan.Already || len(plan.Moves) == 0) {
		p.line("")
		if plan.Already {
			p.line("%s has Proviso already, and no more servers that can be moved. If its calls are refused, `proviso doctor` says why.", plan.File)
		} else {
			p.line("%s has no servers, so there is nothing to do. Add one to it, or name one: proviso init -- COMMAND", plan.File)
		}
		return
	}
	if plan.File != "" && len(plan.Doors) > 0 {
		p.line("")
		p.line("The change to %s:", plan.File)
		for _, m := range plan.Moved() {
			p.row("  -", m.Name, visible.Shorten(m.Summary, 120))
		}
		for _, d := range plan.Doors {
			p.row("  +", d.Name, strings.Join(d.Command(), " "))
		}
	}
	describeWrites(p, plan.Writes, plan.Warnings)
}

func describeWrites(p *page, writes []setup.Write, warnings []string) {
	if len(writes) > 0 {
		p.line("")
	}
	for _, w := range writes {
		p.row(map[bool]string{true: "Make", false: "Add to"}[w.New], w.Path, w.What)
	}
	for _, warning := range warnings {
		p.line("")
		p.wrap("Warning: ", warning)
	}
	p.line("")
}

func describeMove(p *page, m *setup.Move, inFile bool) {
	name := m.Name
	if m.Project != "" {
		name += " (in " + m.Project + ")"
	}
	switch {
	case m.Stays != "":
		p.wrap(name+map[bool]string{true: " stays: ", false: ": "}[inFile], m.Stays)
		for _, line := range m.Output {
			p.line("  | %s", line)
		}
		return
	case m.Server != m.Name:
		name += ", as " + m.Server
	}
	if len(m.Allow)+len(m.Review) == 0 {
		p.line("%s: no new rules for its tools", name)
		return
	}
	p.line("%s: %s", name, phrase.Count(len(m.Allow)+len(m.Review), "tool", "tools"))
	p.wrap("  allow   ", listed(m.Allow))
	p.wrap("  review  ", listed(m.Review))
}

func (a *app) describeApplied(p *page, plan *setup.Plan) {
	if !plan.Applied {
		return
	}
	if len(plan.Doors) == 0 {
		p.line("The files are written. No server can be moved until you have logged in.")
		return
	}
	if plan.File == "" {
		entry, _ := json.Marshal(map[string]any{"proviso": plan.Doors[0].Entry}, json.Deterministic(true), jsontext.WithIndent("  "))
		p.line("Done. Add this to your client's servers (often \"mcpServers\"). Its token is shown only now.")
		p.line("")
		for line := range strings.Lines(string(entry)) {
			p.line("%s", strings.TrimSuffix(line, "\n"))
		}
	} else {
		p.line("Done. Restart %s. The backup of its file is %s", plan.Client.Name, plan.Backup)
	}
	p.line("")
	config := ""
	if a.configPath != gateway.ConfigName {
		config = " -c " + shellWord(a.configPath)
	}
	if !slices.Contains(plan.Doors[0].Command(), "--gateway") {
		p.row("  proviso review list"+config, "the calls that wait for you")
		p.row("  proviso ledger tail"+config, "all that has happened")
		p.row("  proviso doctor"+config, "what is wrong, and what to do")
		p.row("  proviso mandate list"+config, "the IDs that `proviso stop` takes")
	}
	if plan.File != "" && hook.Find(plan.Client.ID) != nil {
		p.row("  proviso init --hooks "+plan.Client.ID+config, "governs its own shell and file tools too")
	}
	if plan.File != "" {
		p.row("  proviso init --undo", "gives the client its servers back")
	}
}

func describeUndone(p *page, undone *setup.Undone) {
	for _, id := range undone.Revoked {
		p.line("The mandate %s is revoked.", id)
	}
	for _, warning := range undone.Warnings {
		p.wrap("Warning: ", warning)
	}
	p.line("Restart the client. Proviso's own files, with the ledger and the secrets, are still there.")
}

func listed(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
