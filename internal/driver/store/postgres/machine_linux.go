package postgres

import (
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
)

// machine is equal for two processes only if a pid means the same to both: they
// share one boot of one kernel, and one namespace of it.
var machine = sync.OnceValue(func() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if err != nil || namespaceErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
})

// ended sends no signal. A pid that is in use again only hides that its first process has ended.
func ended(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
