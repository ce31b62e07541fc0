package upstream

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

func expectGone(t *testing.T, result []byte, count int) {
	t.Helper()
	for pid := range mcpwire.Elements(mcpwire.Get(result, "pids")) {
		count--
		eventually(t, "process "+string(pid)+" ends", func() bool {
			stat, err := os.ReadFile("/proc/" + string(pid) + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
	if count != 0 {
		t.Errorf("the wrong number of processes: %s", result)
	}
}

func TestCloseEndsAStubbornChildAndItsOwn(t *testing.T) {
	s, _ := start(t, childConfig("raw", "stubborn"))
	pids := send(t, s, "pids", `{"grandchild":"yes"}`).Result
	s.Close()
	expectGone(t, pids, 2)
}

func TestChildThatDiesLeavesNothing(t *testing.T) {
	s, _ := start(t, childConfig("raw", "raw"))
	pids := send(t, s, "pids", `{"grandchild":"yes"}`).Result
	expect(t, send(t, s, "exit", `{}`), action.Uncertain, "exit status 1")
	expectGone(t, pids, 2)
}

func TestChildDiesWithTheGateway(t *testing.T) {
	gateway := exec.CommandContext(t.Context(), childConfig("", "").Command)
	gateway.Env = []string{"TEST_ROLE=gateway"}
	out, err := gateway.StdoutPipe()
	if err == nil {
		err = gateway.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	pids, _ := bufio.NewReader(out).ReadBytes('\n')
	_ = gateway.Process.Kill()
	_ = gateway.Wait()
	expectGone(t, pids, 1)
}
