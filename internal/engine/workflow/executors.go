// Package workflow runs executors: it has one plan, hands its directives to the
// queue, and has it plan again with their results.
//
// It keeps nothing of a run in memory. Each move is read from the store and
// written to it, so any process can make the next one.
package workflow

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/plan"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/ask"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Spec is an executor as the configuration declares it.
type Spec struct {
	Name, Description string
	Schema            jsontext.Value // of its input; nil allows any object
	Tier              plan.Tier
	Module            string      // the file, in tier 1
	Program           ask.Program // in the others

	Tools   tool.Globs // the most that a run may call
	Budgets []mandate.Budget
	Timeout time.Duration // of a whole run
	Steps   int
}

// Config is what a deployment's executors are admitted by.
type Config struct {
	Specs   []Spec
	Trust   string // the file
	Limits  sandbox.Limits
	Store   *store.Store
	Dir     string // private, for keys and machine code
	Version string // the gateway's
	// Read returns the first bytes of a file. Kind names it in an error.
	Read func(kind, path string, size int64) ([]byte, error)
	Now  func() time.Time // nil means the system's clock
}

func (c Config) sandbox() sandbox.Config {
	return sandbox.Config{Limits: c.Limits, CacheDir: filepath.Join(c.Dir, "compiled"), Now: c.Now}
}

// Executors admits a deployment's executors. It reads their files and the trust
// file at each use, so a revoked key binds a running gateway from its next move.
type Executors struct {
	config Config
	gate   func() (*sandbox.Gate, error)

	trusting sync.Mutex
}

// NewExecutors reads nothing yet.
func NewExecutors(config Config) *Executors {
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Executors{config: config, gate: sync.OnceValues(func() (*sandbox.Gate, error) { return sandbox.NewGate(config.sandbox()) })}
}

// ErrNoExecutor means that the configuration has none of that name.
var ErrNoExecutor = errors.New("no such executor")

// Names returns those that are configured.
func (e *Executors) Names() (names []string) {
	for _, spec := range e.config.Specs {
		names = append(names, spec.Name)
	}
	return names
}

func (e *Executors) spec(name string) (Spec, error) {
	if i := slices.Index(e.Names(), name); i >= 0 {
		return e.config.Specs[i], nil
	}
	return Spec{}, fmt.Errorf("%w in the configuration: %.80q; %s", ErrNoExecutor, name, yamlfile.Suggest(name, e.Names()))
}

// Launch admits an executor for a new run.
func (e *Executors) Launch(ctx context.Context, name string) (*store.Launch, error) {
	a, err := e.Admit(ctx, name)
	if err == nil && a.module != nil {
		err = e.config.Store.KeepModule(ctx, a.Code.Module, a.module)
	}
	if err != nil {
		return nil, err
	}
	return &store.Launch{Code: a.Code, Certificate: a.Certificate, Terms: mandate.Terms{
		Name: "run of " + name, Tools: a.Tools, Budgets: a.Budgets, Expires: e.config.Now().Add(a.Timeout).UTC().Truncate(time.Millisecond),
	}}, nil
}
