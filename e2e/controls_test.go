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
)

// A control is a fault test run against a gateway that lacks one guard. It
// passes only if the judge then finds a violation.
const (
	noLock        = "the chain is read without the lock"
	onlyAtEnqueue = "queued work is not checked again"
	clientRetries = "the HTTP client may retry"
)

const controlVariable = "E2E_CONTROL"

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
	"internal/driver/store/revoke.go": {
		`"fmt"`, `"fmt"; "os"`,
		`r.state.Waiting() {`, `r.state.Waiting() && !` + without(onlyAtEnqueue) + ` {`,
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
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-overlay", overlay, "-o", path, "../cmd/proviso").CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the controls: %w\n%s", err, out)
	}
	return path, nil
})

func TestTheFaultTestsCanFail(t *testing.T) {
	t.Parallel()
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
	} {
		t.Run(c.control, func(t *testing.T) {
			w := newWorld(t, c.control)
			round := c.prepare(w)
			for n := 1; n <= 10; n++ {
				round()
				if violations := w.judge(); strings.Contains(strings.Join(violations, "\n"), c.violation) {
					t.Logf("%d violations after %d rounds", len(violations), n)
					if c.control != clientRetries {
						w.no("after its cut", "ledger", "verify")
					}
					return
				}
			}
			t.Error("the judge found nothing wrong")
		})
	}
}
