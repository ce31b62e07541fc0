//go:build !linux

package postgres

// Elsewhere nothing shows that two processes share a machine.

func machine() string { return "" }

func ended(int) bool { return false }
