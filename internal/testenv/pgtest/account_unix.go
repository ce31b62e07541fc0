//go:build unix

package pgtest

import (
	"errors"
	"os"
	"syscall"
)

// nobody runs the server for root, as whom it refuses to.
const nobody = 65534

// unprivileged also gives the server a session of its own. Linux shares the cores
// out by session, so in that of the tests it could be too slow to take connections.
func unprivileged() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

func handOver(paths ...string) (err error) {
	for _, path := range paths {
		if os.Geteuid() == 0 {
			err = errors.Join(err, os.Chown(path, nobody, nobody))
		}
	}
	return err
}
