package pgtest

import (
	"os"
	"path/filepath"
	"testing"
)

// Backup takes a base backup now. Restoring it starts a server of its own.
func (s *Server) Backup(t testing.TB) (restore func() *Server) {
	t.Helper()
	restored := s.copy(t)
	return func() *Server { return restored.up(t) }
}

// Standby starts a standby, which streams from the server through a proxy.
func (s *Server) Standby(t testing.TB) (*Server, *Proxy) {
	t.Helper()
	standby, stream := s.copy(t), s.Proxy(t)
	standby.settings = []string{"primary_conninfo=" + stream.Via(s.url("postgres", "postgres"))}
	if err := os.WriteFile(filepath.Join(standby.Data(), "standby.signal"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	return standby.up(t), stream
}

// Promote makes a standby a primary. The old one is not told.
func (s *Server) Promote(t testing.TB) {
	t.Helper()
	s.Exec(t, `SELECT pg_promote()`)
}

func (s *Server) copy(t testing.TB) *Server {
	t.Helper()
	c, err := prepare(s.bin, s.Password, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.remove)
	backup := c.command(filepath.Join(s.bin, "pg_basebackup"), "-d", s.url("postgres", "postgres"), "-D", "data", "--checkpoint=fast", "--no-sync", "--no-manifest")
	if out, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("cannot take a backup: %v: %s", err, out)
	}
	return c
}

func (s *Server) up(t testing.TB) *Server {
	t.Helper()
	if err := s.startAnywhere(); err != nil {
		t.Fatalf("cannot start the copy: %v", err)
	}
	return s
}
