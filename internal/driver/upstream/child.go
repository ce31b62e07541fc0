package upstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/driver/ask"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// exitGrace is how long a child has to exit after each request to do so.
const exitGrace = time.Second

// child is a server's process. Its pipes are plain files, not those of os/exec,
// so that noticing its exit never waits on a process that inherited them.
type child struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File
	exited, logged        chan struct{}
}

func startChild(config Config, output *childLog) (*child, error) {
	cmd := exec.Command(locate(config), config.Args...) //nolint:noctx // stop ends it, in steps
	cmd.Dir, cmd.Env, cmd.SysProcAttr = config.Dir, environment(config.Env), processAttributes()

	inRead, inWrite, errIn := os.Pipe()
	outRead, outWrite, errOut := os.Pipe()
	errRead, errWrite, errErr := os.Pipe()
	defer closeAll(inRead, outWrite, errWrite)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inRead, outWrite, errWrite
	c := &child{
		cmd: cmd, stdin: inWrite, stdout: outRead, stderr: errRead,
		exited: make(chan struct{}), logged: make(chan struct{}),
	}

	err := errors.Join(errIn, errOut, errErr)
	if err == nil {
		started := make(chan error)
		go c.run(started)
		err = <-started
	}
	if err != nil {
		closeAll(c.stdin, c.stdout, c.stderr)
		return nil, fmt.Errorf("it could not be started: %w", err)
	}
	go func() {
		defer close(c.logged)
		output.follow(c.stderr)
	}()
	return c, nil
}

func (c *child) run(started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends, not
	// the process, so that thread is kept for as long as the child lives.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := ask.Start(c.cmd)
	if started <- err; err != nil {
		return
	}
	_ = c.cmd.Wait()    // fate reports it
	kill(c.cmd.Process) // whatever it left behind
	close(c.exited)
}

// fate says how the child exited, or the other reason if it still runs.
func (c *child) fate(otherwise string) error {
	select {
	case <-c.exited:
		return fmt.Errorf("its process ended (%v)", c.cmd.ProcessState)
	default:
		return errors.New(otherwise)
	}
}

// stop ends the child and its own children, as gently as they allow.
func (c *child) stop() {
	closeAll(c.stdin)
	for _, insist := range []func(*os.Process){terminate, kill} {
		select {
		case <-c.exited:
		case <-time.After(exitGrace):
			insist(c.cmd.Process)
		}
	}
	sleep.OrWake(context.Background(), exitGrace, c.exited)
	sleep.OrWake(context.Background(), lastWords, c.logged)
	closeAll(c.stdout, c.stderr)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush
	}
}

// locate finds a bare command on the server's own PATH, if it is given one, as
// the client that used to start the server did.
func locate(config Config) string {
	if filepath.Base(config.Command) == config.Command {
		for _, dir := range filepath.SplitList(config.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, config.Command)); err == nil && filepath.IsAbs(dir) {
				return path
			}
		}
	}
	return config.Command
}

// environment leaves out nearly all of the gateway's own, which holds the
// credentials of other servers and of the agent.
func environment(own map[string]string) []string {
	env := []string{} // nil would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range own {
		if !strings.EqualFold(name, "PROVISO_TOKEN") {
			env = append(env, name+"="+value) // os/exec takes the later of two
		}
	}
	return env
}
