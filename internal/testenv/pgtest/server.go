package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// Server is one PostgreSQL, with its data in a temporary folder.
type Server struct {
	Address  string // host and port
	Password string

	bin, dir string
	settings []string
	env      []string      // besides the test's
	ended    chan struct{} // closed when the server's process has
	process  *os.Process
	keeper   *exec.Cmd
	leash    io.Closer
}

// installed returns the folder of PostgreSQL's programs, or why there is none.
func installed() (bin, why string) {
	if runtime.GOOS == "windows" {
		return "", "the tests do not start PostgreSQL on Windows"
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		if target, err := filepath.EvalSymlinks(path); err == nil { // beside which the other programs are
			found = append(found, target)
		}
	}
	if len(found) == 0 {
		return "", "PostgreSQL is not installed"
	}
	return filepath.Dir(found[len(found)-1]), ""
}

// keeper waits for the end of its input, which the system brings about if the
// test's process dies. It then ends the server, and removes its folder.
const keeper = `trap '' INT HUP; read _
pid=$(head -n 1 "$1/data/postmaster.pid") && kill -QUIT "$pid"
for _ in 1 2 3 4 5 6 7 8 9 10; do [ -e "$1/data/postmaster.pid" ] && sleep 1; done
rm -rf "$1"`

// prepare makes a server's folder, with no data yet.
func prepare(bin, password string, settings []string) (s *Server, err error) {
	s = &Server{Password: password, bin: bin, settings: settings}
	if s.dir, err = os.MkdirTemp("", "proviso-pg-"); err != nil {
		return nil, err
	}
	s.keeper = s.command("/bin/sh", "-c", keeper, "keeper", s.dir)
	if s.leash, err = s.keeper.StdinPipe(); err != nil {
		return nil, err
	}
	file := filepath.Join(s.dir, "password")
	return s, errors.Join(os.WriteFile(file, []byte(password), 0o600), handOver(s.dir, file), s.keeper.Start())
}

func create(bin string, settings []string) (*Server, error) {
	s, err := prepare(bin, rand.Text(), settings)
	if err != nil {
		return nil, err
	}
	// MD5, because SCRAM is meant to be slow, and the tests connect often.
	initdb := s.command(filepath.Join(bin, "initdb"), "-D", "data", "-U", "postgres", "--auth=md5", "--pwfile", "password", "-E", "UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	if err := s.startAnywhere(); err != nil {
		return nil, err
	}
	return s, errors.Join(
		s.exec("postgres", `CREATE ROLE proviso LOGIN PASSWORD '`+s.Password+`'`), s.exec("postgres", `CREATE DATABASE proviso OWNER proviso`))
}

func (s *Server) startAnywhere() (err error) {
	for range 3 { // another program may take the port first
		if s.Address, err = testenv.FreeAddress(); err == nil {
			err = s.start()
		}
		if err == nil {
			break
		}
	}
	return err
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, unprivileged()
	return cmd
}

func (s *Server) start() error {
	host, port, _ := net.SplitHostPort(s.Address)
	args := []string{"-D", "data"}
	for _, setting := range slices.Concat([]string{
		"listen_addresses=" + host, "port=" + port, "unix_socket_directories=", "fsync=off", "max_connections=400", "shared_buffers=64MB",
	}, s.settings) {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	cmd := s.command(filepath.Join(s.bin, "postgres"), args...)
	cmd.Stderr, cmd.Env = log, append(cmd.Environ(), s.env...)
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = cmd.Process, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case <-ended:
			return fmt.Errorf("it ended: %s", s.Log())
		case <-time.After(20 * time.Millisecond):
		}
		// Only once the port is known to be its own.
		if s.listens() && s.exec("postgres", "") == nil {
			return nil
		}
	}
	return fmt.Errorf("it did not come up: %s", s.Log())
}

// listens reads the last line of the file in which the server says how far it is.
func (s *Server) listens() bool {
	status, _ := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid"))
	return strings.HasPrefix(string(status), fmt.Sprintln(s.process.Pid)) && (strings.Contains(string(status), "\nready") || strings.Contains(string(status), "\nstandby"))
}

// Log returns what the server has said since it last started.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

// Kill ends the server and its sessions as a crash would: nothing is written first.
func (s *Server) Kill() {
	if s.process == nil { // a backup that was never restored
		return
	}
	_ = s.process.Signal(syscall.SIGQUIT) // it may have ended already
	<-s.ended
}

// Restart starts the server again at the same address, having killed it if need be.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Kill()
	if err := s.start(); err != nil {
		t.Fatalf("cannot restart PostgreSQL: %v", err)
	}
}

// Data returns the server's data folder.
func (s *Server) Data() string { return filepath.Join(s.dir, "data") }

func (s *Server) remove() {
	s.Kill()
	_ = s.leash.Close()
	_ = s.keeper.Wait()
}
