package pgtest

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/testenv"
)

//go:embed testdata/machine.c
var machineSource string

// Machine is the clock and the disk as a server's processes see them. To change
// the real ones would take root, and disturb every other program.
type Machine struct {
	t    testing.TB
	file *os.File
}

// Machine restarts the server with a library that stands between it and the system.
func (s *Server) Machine(t testing.TB) Machine {
	t.Helper()
	if runtime.GOOS != "linux" {
		testenv.Skip(t, "the database's clock and disk can be changed only on Linux")
	}
	library, settings := filepath.Join(s.dir, "machine.so"), filepath.Join(s.dir, "machine")
	gcc := exec.CommandContext(context.Background(), testenv.Need(t, "gcc"), "-shared", "-fPIC", "-o", library, "-x", "c", "-")
	gcc.Stdin = strings.NewReader(machineSource)
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v: %s", err, out)
	}
	file, err := os.Create(settings)
	if err = errors.Join(err, file.Truncate(16), handOver(library, settings)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	s.env = []string{"LD_PRELOAD=" + library, "PGTEST_MACHINE=" + settings}
	s.Restart(t)
	return Machine{t, file}
}

// StepClock sets how far off the clock is, in whole seconds.
func (m Machine) StepClock(offset time.Duration) { m.set(0, int64(offset.Seconds())) }

// FillDisk has every write to a table or to the log fail for lack of space.
func (m Machine) FillDisk() (free func()) {
	m.set(8, 1)
	return func() { m.set(8, 0) }
}

func (m Machine) set(at, value int64) {
	if _, err := m.file.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(value)), at); err != nil {
		m.t.Fatal(err)
	}
}
