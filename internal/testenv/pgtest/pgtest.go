// Package pgtest runs PostgreSQL for tests, from the installed binaries. A server
// listens on loopback only, and ends with the test's process, however that ends.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// Variable chooses the database of the tests that can use either: sqlite or postgres.
const Variable = "PROVISO_TEST_DATABASE"

// Chosen reports whether [Variable] asks for PostgreSQL.
func Chosen() bool { return os.Getenv(Variable) == "postgres" }

var shared struct {
	sync.Mutex
	server *Server
}

// Shared returns the server that a process's tests share. None may stop it.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = launch(t, nil)
	}
	return shared.server
}

// New returns the URL of an empty database on the shared server.
func New(t testing.TB) string {
	t.Helper()
	return Shared(t).New(t)
}

// Start returns a server of the test's own, with settings such as "fsync=on".
// Without that one it outlasts being killed, but would not a power cut.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := launch(t, settings)
	t.Cleanup(s.remove)
	return s
}

func launch(t testing.TB, settings []string) *Server {
	t.Helper()
	bin, why := installed()
	if bin == "" {
		testenv.Skip(t, "%s", why)
	}
	s, err := create(bin, settings)
	if err != nil {
		t.Fatalf("cannot start PostgreSQL: %v", err)
	}
	return s
}

var schemas atomic.Int64

// New returns the URL of an empty database. It is a schema of its own, which
// takes far less to make, and belongs to a role with no special rights.
func (s *Server) New(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", schemas.Add(1))
	s.Exec(t, `CREATE SCHEMA `+name+` AUTHORIZATION proviso`)
	return s.URL() + "&search_path=" + name
}

// URL is that of the database itself, as Proviso's role.
func (s *Server) URL() string { return s.url("proviso", "proviso") }

func (s *Server) url(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, s.Password, s.Address, database)
}

// Exec runs statements in that database as the superuser.
func (s *Server) Exec(t testing.TB, script string) {
	t.Helper()
	if err := s.exec("proviso", script); err != nil {
		t.Fatal(err)
	}
}

func (s *Server) exec(database, script string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.url("postgres", database))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return conn.Exec(ctx, script).Close()
}
