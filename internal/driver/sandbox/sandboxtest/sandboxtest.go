// Package sandboxtest takes a test's module through the gate.
package sandboxtest

import (
	"testing"

	"github.com/proviso-gate/proviso/internal/driver/sandbox"
)

// Admit is [sandbox.Rehearse], and ends the test if the module is refused.
func Admit(t testing.TB, config sandbox.Config, module []byte) *sandbox.Executor {
	t.Helper()
	executor, err := sandbox.Rehearse(t.Context(), config, module)
	if err != nil {
		t.Fatal(err)
	}
	return executor
}
