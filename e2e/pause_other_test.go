//go:build !unix

package e2e

import "testing"

func needPauses(t *testing.T) { t.Skip("this system has no SIGSTOP") }

func awaitPause() { panic("unreachable") }

func (*process) pause() (resume func()) { panic("unreachable") }

func (*process) freeze() (resume func()) { panic("unreachable") }
