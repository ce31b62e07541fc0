//go:build linux || darwin

package sqlite

import (
	"errors"
	"os"
	"syscall"
)

// latch is a lock on a file that stays open. Package flock opens it each time,
// which would be half of a transaction's system calls.
type latch struct{ *os.File }

func openLatch(path string) (latch, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	return latch{file}, err
}

func (l latch) TryLock() (bool, error) {
	err := syscall.Flock(int(l.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	return err == nil, err
}

func (l latch) Unlock() error { return syscall.Flock(int(l.Fd()), syscall.LOCK_UN) }
