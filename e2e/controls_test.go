package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// A control is a fault test run against a gateway that lacks one guard. It
// passes only if the judge then finds a violation.
const (
	noLock        = "the chain is read without the lock"
	onlyAtEnqueue = "queued work is not checked again"
	clientRetries = "the HTTP client may retry"
	noBudget      = "budgets are not checked"
	falseWord     = "a person's statement is false" // which takes no change to the gateway
)

const controlVariable = "E2E_CONTROL"

// clockFile, in the folder of a node of that build, says how far off its clock is.
const clockFile = "clock"

// sabotage is how the source is changed for that one build: in a file, each text
// is replaced by the next.
var sabotage = map[string][]string{
	"internal/driver/store/commit.go": {
		`"errors"`, `"context"; "errors"; "os"`,
		`args, grounds payload`, `args, grounds payload; early mandate.Chain`,
		`var ruling Ruling`, `var ruling Ruling; c.early, _ = s.Chain(context.Background(), p.Mandate.ID)`,
		`chain := c.tx.chain(c.Mandate.ID)`, `chain := c.tx.chain(c.Mandate.ID)
			if ` + without(noLock) + ` { chain = c.early }
			if ` + without(onlyAtEnqueue) + ` && c.Queued { chain[0].Cut = nil }`,
	},
	"internal/driver/store/budgets.go": {
		`"fmt"`, `"fmt"; "os"`,
		`Cmp(budget.Max()) > 0 {`, `Cmp(budget.Max()) > 0 && !` + without(noBudget) + ` {`,
	},
	"internal/driver/store/revoke.go": {
		`"fmt"`, `"fmt"; "os"`,
		`r.state.Waiting() {`, `r.state.Waiting() && !` + without(onlyAtEnqueue) + ` {`,
	},
	// No control: a Go program's clock cannot be set from outside it.
	"internal/driver/store/postgres/postgres.go": {
		`"fmt"`, `"fmt"; "os"`,
		`db.clock.own = time.Now`, `db.clock.own = func() time.Time {
			text, _ := os.ReadFile("` + clockFile + `")
			offset, _ := time.ParseDuration(string(text))
			return time.Now().Add(offset)
		}`,
	},
	"internal/driver/upstream/endpoint.go": {
		`"io"`, `"io"; "os"`,
		`response, err := e.pool.RoundTrip(`, `if ` + without(clientRetries) + ` {
				request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(t.body)), nil }
			}
			response, err := e.pool.RoundTrip(`,
	},
}

func without(guard string) string {
	return fmt.Sprintf("(os.Getenv(%q) == %q)", controlVariable, guard)
}

// unguarded returns a binary that lacks the guard which controlVariable names.
func unguarded(t *testing.T) string {
	path, err := buildUnguarded()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildUnguarded = sync.OnceValues(func() (string, error) {
	dir, replace := filepath.Dir(binary), map[string]string{}
	for file, edits := range sabotage {
		original := must(filepath.Abs(filepath.Join("..", file)))
		source := string(must(os.ReadFile(original)))
		for i := 0; i < len(edits); i += 2 {
			if strings.Count(source, edits[i]) != 1 {
				return "", fmt.Errorf("%s no longer has %q just once: bring the control up to date", file, edits[i])
			}
			source = strings.Replace(source, edits[i], edits[i+1], 1)
		}
		replace[original] = filepath.Join(dir, filepath.Base(file))
		check(os.WriteFile(replace[original], []byte(source), 0o600))
	}
	overlay, path := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "unguarded-"+filepath.Base(binary))
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace})), 0o600))
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-w", "-overlay", overlay, "-o", path, "../cmd/proviso").CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the controls: %w\n%s", err, out)
	}
	return path, nil
})

func TestTheFaultTestsCanFail(t *testing.T) {
	t.Parallel()
	failControls(t, newWorld)
}

// stopTooSoon gets a report that says stopped while the sink holds a payment.
func (w *world) stopTooSoon() {
	g, m := w.gateway(), w.grant()
	g.agent(m).begin(w.t.Context(), "pay", order("a", holdBack))
	eventually(w.t, "the sink holds it", func() bool { return w.sink.counts().Held == 1 })
	g.kill()
	w.ok("action", "resolve", string(w.entries(ledger.Intent)[0].Action), "--outcome", "rejected", "--note", "a guess")
	w.stop(m.ID, "30s", "stopped", "attested")
	w.sink.release()
	eventually(w.t, "the sink has paid", func() bool { return w.payments("a") == 1 })
}

func failControls(t *testing.T, newWorld func(t *testing.T, control string) *world) {
	for _, c := range []struct {
		control, violation string
		prepare            func(*world) (round func())
	}{
		{noLock, "started after its cut", (*world).raceThroughAPI},
		{onlyAtEnqueue, "started after its cut", func(w *world) func() {
			g := w.gateway()
			admin := w.administrator()(g)
			return func() { w.queueAndRevoke(g, admin) }
		}},
		{clientRetries, "took effect twice", func(w *world) func() {
			g := w.gateway()
			return func() { w.loseAnswer(g.agent(w.grant()), "a") }
		}},
		{noBudget, "overspent its budget", func(w *world) func() {
			a := w.gateway().agent(w.grant("--budget", "sum=amount,limit=5"))
			return func() { a.call("pay", `{"amount":3}`, "") }
		}},
		{falseWord, "that called", func(w *world) func() { return w.stopTooSoon }},
	} {
		t.Run(c.control, func(t *testing.T) {
			w := newWorld(t, c.control)
			round := c.prepare(w)
			for n := 1; n <= 10; n++ {
				round()
				if violations := w.judge().violations; strings.Contains(strings.Join(violations, "\n"), c.violation) {
					t.Logf("%d violations after %d rounds", len(violations), n)
					if c.violation == "started after its cut" {
						w.no("after its cut", "ledger", "verify")
					}
					return
				}
			}
			t.Error("the judge found nothing wrong")
		})
	}
}
