package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/engine/broker"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// roleVariable makes the test binary play another process. Its gateways are the
// real code, with hooks that the released binary offers no way to set.
const roleVariable = "E2E_ROLE"

func (d *deployment) play(role string, args ...string) *exec.Cmd {
	cmd := d.command(args...)
	cmd.Path, cmd.Env = must(os.Executable()), append(cmd.Environ(), roleVariable+"="+role)
	return cmd
}

func play(role string, args []string) {
	if role == "sink" {
		playSink(args[0])
	}
	if role == "library" {
		playLibrary()
	}
	var f fault
	check(json.Unmarshal([]byte(args[0]), &f))
	ctx, h := context.Background(), &hooks{fault: f}
	options := gateway.Options{Log: slog.Default(), After: h.after}
	if f.Clock != 0 || f.KillInside+f.PauseInside > 0 { // on PostgreSQL it takes the place of the database's
		options.Now = h.now
	}
	g := must(gateway.Start(ctx, must(gateway.LoadConfig("proviso.yaml")), options))
	if role == "node" {
		panic(g.Serve(ctx, announce()))
	}
	h.armed.Store(true)
	must(g.State.Revoke(ctx, mandate.ID(args[1]), "revoker", ""))
	fmt.Fprintln(os.Stderr, acknowledged)
	die()
}

const acknowledged = "the cut is acknowledged"

// fault is what goes wrong in a gateway process.
type fault struct {
	Kill, Pause broker.Step // after this step
	// These count the transactions from a call's decision, or a revocation's start.
	KillInside, PauseInside int64
	Clock                   time.Duration // how far off it is
}

func (d *deployment) node(f fault) *process {
	return d.listen(d.play("node", string(must(json.Marshal(f)))))
}

// revoker revokes a mandate, and is killed as soon as it has said so.
func (d *deployment) revoker(f fault, id string) *process {
	return d.start(d.play("revoker", string(must(json.Marshal(f))), id))
}

// acknowledges waits for a revoker's end.
func (p *process) acknowledges(want bool) {
	p.t.Helper()
	if receive(p.t, p.ended); strings.Contains(p.logged(), acknowledged) != want {
		p.t.Fatalf("the revoker logged %q; want the cut acknowledged: %v", p.logged(), want)
	}
}

type hooks struct {
	fault
	armed, paused atomic.Bool
	transactions  atomic.Int64
}

func (h *hooks) after(step broker.Step) {
	if step == broker.Decide {
		h.armed.Store(true)
	}
	h.strike(step == h.Kill, step == h.Pause)
}

// now is also the way into a transaction: the writer reads the clock once it has the lock.
func (h *hooks) now() time.Time {
	if h.armed.Load() && h.KillInside+h.PauseInside > 0 && strings.Contains(string(debug.Stack()), "store.(*writer).run") {
		n := h.transactions.Add(1)
		h.strike(n == h.KillInside, n == h.PauseInside)
	}
	return time.Now().Add(h.Clock)
}

func (h *hooks) strike(kill, pause bool) {
	if kill {
		die()
	}
	if pause && !h.paused.Swap(true) {
		awaitPause()
	}
}

func die() {
	check(must(os.FindProcess(os.Getpid())).Kill())
	select {}
}
