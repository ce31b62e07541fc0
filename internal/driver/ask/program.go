// Package ask puts one question to a program or to an HTTP endpoint that the
// operator has declared, and reads its answer within a limit.
package ask

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// Program is a command, which is started without a shell.
type Program struct {
	Command string
	Args    []string
	Env     map[string]string
	Dir     string
}

// inherited leaves out the rest of the environment, which holds servers' credentials.
var inherited = []string{"HOME", "LANG", "PATH", "TMPDIR", "TZ", "USER", "APPDATA", "COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"}

// Why there is no answer.
var (
	ErrNotStarted = errors.New("its command could not be started")
	ErrTooLong    = errors.New("its answer is past the limit")
)

func tooLong(limit int) error {
	return fmt.Errorf("%w of %.4g MiB", ErrTooLong, float64(limit)/(1<<20))
}

// Ask runs it with the question as its input. It returns up to limit bytes of
// output, and the start of its standard error.
// The end of ctx ends the program, and on Unix its children too.
func (p Program) Ask(ctx context.Context, question []byte, limit int) (answer, said []byte, _ error) {
	out, errs := &capped{limit: limit}, &capped{limit: 64 << 10, drain: true}
	cmd := exec.CommandContext(ctx, p.Command, p.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Dir, bytes.NewReader(question), out, errs
	cmd.WaitDelay = time.Second // for a child of its own that keeps its output open
	cmd.Env = []string{}        // nil would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	endTogether(cmd)
	if err := Start(cmd); err != nil {
		return nil, nil, fmt.Errorf("%w (%w)", ErrNotStarted, err)
	}
	switch err := cmd.Wait(); {
	case out.over:
		return nil, errs.data, tooLong(limit)
	case err != nil:
		return nil, errs.data, fmt.Errorf("its command failed (%w)", err)
	}
	return out.data, errs.data, nil
}

// Start starts a command, and names a folder that is missing. The system blames the program for that.
func Start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if err != nil && cmd.Dir != "" {
		if _, absent := os.Stat(cmd.Dir); errors.Is(absent, os.ErrNotExist) {
			return fmt.Errorf("the folder %s, which is its cwd, does not exist", cmd.Dir)
		}
	}
	return err
}

// capped keeps the start of what is written to it.
type capped struct {
	data  []byte
	limit int
	drain bool // take the rest without an error
	over  bool
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - len(c.data)
	c.data = append(c.data, p[:min(room, len(p))]...)
	if c.over = c.over || len(p) > room; c.over && !c.drain {
		return 0, ErrTooLong
	}
	return len(p), nil
}
