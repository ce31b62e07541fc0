package gateway

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/lazy"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
)

// The defaults and the limits of a run.
const (
	runTime, maxRunTime   = 7 * 24 * time.Hour, 365 * 24 * time.Hour
	runSteps, maxRunSteps = 1000, 100_000
)

// As every MCP client takes a tool's name.
var executorName = lazy.Regexp(`^[\w-]{1,50}$`)

// AllServers is [Config.ServerNames], those that have a door and, if there are
// executors, the gateway's own.
func (c *Config) AllServers() []string {
	names := append(c.ServerNames(), c.outsideNames()...)
	if len(c.executors) == 0 {
		return names
	}
	return append(names, tool.Executors, tool.Services)
}

// reaches returns the type of directive that calls a configured server's tool.
func (c *Config) reaches(name tool.Name) string {
	switch {
	case slices.Contains(c.models, name):
		return plan.LLMCall
	case slices.Contains(c.operations, name):
		return plan.HTTPRequest
	}
	return plan.MCPCall
}

func (c *Config) newExecutors(state *State, options Options) *workflow.Executors {
	return workflow.NewExecutors(workflow.Config{
		Specs: c.executors, Trust: c.Trust, Limits: c.limits, Store: state.Store, Dir: c.State,
		Version: options.Version, Read: ReadStart, Now: state.now,
	})
}

func (c *Config) readExecutors(r *configReader, fields yamlfile.Fields) {
	c.Trust = filepath.Join(c.Dir, "trust.yaml")
	setting(r, &c.Trust, fields.Get("trust"), c.readPath)
	if n := fields.Get("sandbox"); n != nil {
		c.readLimits(r, n)
	}
	if fields.Get("executors") == nil {
		return
	}
	entries, err := fields.Get("executors").Entries()
	r.ok(err)
	for _, entry := range entries {
		if !executorName().MatchString(entry.Name) {
			r.ok(entry.Key.Errorf("%.80q cannot name an executor; use up to 50 letters, digits, _ and -", entry.Name))
		}
		spec := workflow.Spec{Name: entry.Name, Tier: plan.Certified, Timeout: runTime, Steps: runSteps}
		c.readExecutor(r, &spec, entry)
		c.executors = append(c.executors, spec)
	}
}

func (c *Config) readLimits(r *configReader, n *yamlfile.Node) {
	names := slices.Sorted(maps.Keys(c.limits.ByName()))
	fields, err := n.Fields(names...)
	if !r.ok(err) {
		return
	}
	for _, name := range names {
		if n := fields.Get(name); n != nil {
			if value, err := n.Int(); r.ok(err) {
				if err := c.limits.Set(name, int64(value)); err != nil {
					r.ok(n.Errorf("%w", err))
				}
			}
		}
	}
}

// readExecutor reads no variables: nothing in the entry is a secret, and a
// mandate must be revocable whatever the environment lacks.
func (c *Config) readExecutor(r *configReader, s *workflow.Spec, entry yamlfile.Entry) {
	fields, err := entry.Value.Fields("module", "tier", "command", "args", "description", "schema", "tools", "budgets", "timeout", "steps")
	if !r.ok(err) {
		return
	}
	literal(r, &s.Tier, fields.Get("tier"), purity.ReadTier)
	switch module, command := fields.Get("module"), fields.Get("command"); {
	case (module == nil) == (command == nil):
		r.ok(entry.Key.Errorf("the executor %s needs a module, as in module: %[1]s.wasm, or else a command", entry.Name))
	case command != nil && s.Tier == plan.Certified:
		r.ok(command.Errorf("a command runs outside the sandbox; to mean that, add tier: 2 (vetted Go) or tier: 3 (any program)"))
	case module != nil && s.Tier != plan.Certified:
		r.ok(module.Errorf("a module is of tier 1; remove tier"))
	case fields.Get("args") != nil && s.Tier != plan.Unchecked:
		r.ok(fields.Get("args").Errorf("only a program of tier 3 takes args; remove them"))
	}
	s.Program.Dir = c.Dir
	literal(r, &s.Module, fields.Get("module"), c.readPath)
	literal(r, &s.Program.Command, fields.Get("command"), c.readCommand)
	literal(r, &s.Program.Args, fields.Get("args"), func(n *yamlfile.Node) ([]string, error) {
		if _, err := n.List(); err != nil {
			return nil, err
		}
		return n.Strings()
	})
	literal(r, &s.Description, fields.Get("description"), (*yamlfile.Node).Text)
	literal(r, &s.Schema, fields.Get("schema"), readSchema)
	literal(r, &s.Tools, fields.Get("tools"), readGlobs)
	literal(r, &s.Budgets, fields.Get("budgets"), func(n *yamlfile.Node) ([]mandate.Budget, error) { return readBudgets(n, s.Tools) })
	literal(r, &s.Timeout, fields.Get("timeout"), func(n *yamlfile.Node) (time.Duration, error) {
		d, err := readPositiveDuration(n)
		if d > maxRunTime {
			return 0, n.Errorf("a run may last 365d at most")
		}
		return d, err
	})
	literal(r, &s.Steps, fields.Get("steps"), func(n *yamlfile.Node) (int, error) {
		steps, err := n.Int()
		if err != nil || steps < 1 || steps > maxRunSteps {
			return 0, n.Errorf("a run may have from 1 to %d steps", maxRunSteps)
		}
		return steps, nil
	})
}

func readGlobs(list *yamlfile.Node) (globs tool.Globs, _ error) {
	for _, n := range list.OneOrMany() {
		text, err := n.Text()
		if err != nil {
			return nil, err
		}
		glob, err := tool.ParseGlob(text)
		if err != nil {
			return nil, n.Errorf("%w", err)
		}
		globs = append(globs, glob)
	}
	if len(globs) > mandate.MaxGlobs {
		return nil, list.Errorf("an executor may have at most %d tool globs", mandate.MaxGlobs)
	}
	return globs, nil
}

func readBudgets(list *yamlfile.Node, tools tool.Globs) (budgets []mandate.Budget, _ error) {
	for _, n := range list.OneOrMany() {
		text, _ := n.Text()
		budget, err := ParseBudget(text)
		if budgets = append(budgets, budget); err == nil {
			err = mandate.CheckBudgets(budgets, tools)
		}
		if err != nil {
			return nil, n.Errorf("%w; each budget is one quoted text", err)
		}
	}
	return budgets, nil
}
