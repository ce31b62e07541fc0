package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"time"
)

// inherited leaves out the rest of the environment, which holds servers' credentials.
var inherited = []string{"HOME", "LANG", "PATH", "TMPDIR", "TZ", "USER", "APPDATA", "COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"}

func (s *Source) run(ctx context.Context, question []byte, out io.Writer) error {
	said := &capped{limit: 64 << 10, drain: true}
	cmd := exec.CommandContext(ctx, s.Command, s.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Dir, bytes.NewReader(question), out, said
	cmd.WaitDelay = time.Second // for a child of its own that keeps its output open
	cmd.Env = []string{}        // nil would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	endTogether(cmd)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("its command could not be started (%w)", err)
	}
	if err := cmd.Wait(); err != nil {
		if len(said.data) > 0 {
			s.warn(string(said.data))
		}
		return fmt.Errorf("its command failed (%w)", err)
	}
	return nil
}

// A redirect would take the headers, and the report's trust, somewhere undeclared.
var noRedirects = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (s *Source) post(ctx context.Context, question []byte, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(question))
	if err != nil {
		return errors.New("its url is not valid")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	for name, value := range s.Headers {
		request.Header.Set(name, value)
	}
	response, err := noRedirects.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		s.warn(failure.Err.Error()) // without the URL, which may hold a secret
	}
	if err != nil {
		return errors.New("it could not be reached")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered with HTTP status %d, and only 200 will do", response.StatusCode)
	}
	if _, err := io.Copy(out, response.Body); err != nil {
		return errors.New("its answer broke off")
	}
	return nil
}
