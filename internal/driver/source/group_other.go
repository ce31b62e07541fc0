//go:build !unix

package source

import "os/exec"

func endTogether(*exec.Cmd) {}
