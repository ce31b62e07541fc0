//go:build !linux && !darwin

package sqlite

import "github.com/gofrs/flock"

// latch is a lock on a file.
type latch struct{ *flock.Flock }

func openLatch(path string) (latch, error) { return latch{flock.New(path)}, nil }
