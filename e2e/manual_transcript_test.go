//go:build !race

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// play runs a page's transcripts in order, in one shell, and writes its files as they come.
func (p *manualPage) play(t *testing.T) error {
	played := func(b codeBlock) bool { return b.language == "console" && b.mark == "" }
	if !slices.ContainsFunc(p.blocks, played) {
		return nil
	}
	term := openTerminal(t)
	for _, b := range p.blocks {
		if b.mark == "file" {
			dir, _ := term.enter("pwd")
			b.text = term.real(b.text)
			b.save(strings.TrimSpace(dir))
		} else if played(b) {
			if err := term.play(b.text); err != nil {
				return p.at(b.line, err)
			}
		}
	}
	return nil
}

// terminal is a reader's shell. It starts in a folder that has the project's examples.
type terminal struct {
	t       *testing.T
	in      io.Writer
	out     *bufio.Reader
	address string
	// names has what stands in this run for each thing that the page shows: the home
	// folder, the gateway's address, and each ID and token since it was first printed.
	names map[string]string
}

func openTerminal(t *testing.T) *terminal {
	if runtime.GOOS == "windows" {
		testenv.Skip(t, "the manual's transcripts are those of a Unix shell")
	}
	home := must(filepath.EvalSymlinks(t.TempDir()))
	check(os.CopyFS(filepath.Join(home, "proviso", "examples"), os.DirFS("../examples")))
	ctx, cancel := context.WithTimeout(context.Background(), 10*patience)
	bash := exec.CommandContext(ctx, testenv.Need(t, "bash"), "--norc")
	bash.Dir = filepath.Join(home, "proviso")
	bash.Env = []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} { // or an executor's build starts from nothing
		bash.Env = append(bash.Env, name+"="+strings.TrimSpace(string(must(exec.CommandContext(ctx, "go", "env", name).Output()))))
	}
	in := must(bash.StdinPipe())
	term := &terminal{t: t, in: in, out: bufio.NewReader(must(bash.StdoutPipe())), address: must(testenv.FreeAddress())}
	term.names = map[string]string{"/home/ada": home, "127.0.0.1:7740": term.address}
	check(bash.Start())
	t.Cleanup(func() {
		fmt.Fprintln(in, "kill $(jobs -p); wait; exit")
		_ = bash.Wait()
		cancel()
	})
	term.enter("go telemetry off") // or the go command leaves a child that writes to the home folder
	return term
}

// enter returns what a command printed, and its exit status, which the next one also finds in $?.
func (term *terminal) enter(command string) (out, status string) {
	fmt.Fprintf(term.in, "{ %s\n} </dev/null 2>&1; last=$?; printf '\\0%%s\\n' $last; (exit $last)\n", command)
	out, _ = term.out.ReadString(0)
	status, err := term.out.ReadString('\n')
	if err != nil {
		term.t.Fatalf("the shell ended at %s: %s", command, out)
	}
	return strings.TrimSuffix(out, "\x00"), strings.TrimSpace(status)
}

// typedCommand takes in the lines that follow a backslash, or begin with "> ".
var typedCommand = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*(?:\n> .*)*)\n`)

func (term *terminal) play(transcript string) error {
	commands, outputs := typedCommand.FindAllStringSubmatch(transcript, -1), typedCommand.Split(transcript, -1)
	if outputs[0] != "" {
		return fmt.Errorf("a transcript begins with $, not %q", outputs[0])
	}
	for i, typed := range commands {
		command := term.real(strings.ReplaceAll(typed[1], "\n> ", "\n"))
		for _, program := range []string{"curl", "jq"} {
			if strings.Contains(command, program+" ") {
				testenv.Need(term.t, program)
			}
		}
		if command == "proviso serve 2>serve.log &" {
			term.serve()
			continue
		}
		got, status := term.enter(command)
		if shown := i+1 < len(commands) && commands[i+1][1] == "echo $?"; status != "0" && !shown {
			return fmt.Errorf("$ %s\n%sexit status %s, which the page does not show with echo $?", command, got, status)
		}
		if err := term.match(got, outputs[i+1]); err != nil {
			return fmt.Errorf("$ %s\n%s%w", command, got, err)
		}
	}
	return nil
}

// serve starts a gateway on this run's address, and waits for it as a reader would.
func (term *terminal) serve() {
	term.enter("proviso serve --listen " + term.address + " >serve.log 2>&1 &")
	eventually(term.t, "the gateway listens", func() bool {
		if log, status := term.enter("cat serve.log; kill -0 $!"); status != "0" {
			term.t.Fatalf("the gateway ended: %s", log)
		}
		conn, err := new(net.Dialer).DialContext(term.t.Context(), "tcp", term.address)
		return err == nil && conn.Close() == nil
	})
}

// real puts this run's names in place of the page's.
func (term *terminal) real(text string) string {
	var pairs []string
	for shown, name := range term.names {
		pairs = append(pairs, shown, name)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

var (
	// varying matches what differs from run to run: an ID, token or key, which is
	// remembered; a time, an age or an account; or an ellipsis, which is any text.
	varying = regexp.MustCompile(`(\b(?:man_|act_|inc_|proviso_|ed25519:)[\w-]+)|\d{4}-\d\d-\d\d[ T][\d:.]+Z|\b\d+s\b|local:\w+|(?m:^…\n)|…`)
	spaces  = regexp.MustCompile(` +`)
)

// match compares an output with the page's. Empty lines and the widths of columns do not count.
func (term *terminal) match(got, want string) error {
	tidy := func(text string) (tidied string) {
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" {
				tidied += spaces.ReplaceAllString(line, " ") + "\n"
			}
		}
		return tidied
	}
	want = strings.NewReplacer("/home/ada", term.names["/home/ada"], "127.0.0.1:7740", term.address).Replace(want)
	pattern, shown := outputPattern(tidy(want))
	found := regexp.MustCompile(`\A` + pattern + `\z`).FindStringSubmatch(tidy(got))
	if found == nil {
		return fmt.Errorf("want\n%s", want)
	}
	for i, name := range shown {
		if earlier, ok := term.names[name]; ok && earlier != found[i+1] {
			return fmt.Errorf("%s stands for both %s and %s", name, earlier, found[i+1])
		}
		term.names[name] = found[i+1]
	}
	return nil
}

// outputPattern has a group for each name that is shown.
func outputPattern(want string) (pattern string, shown []string) {
	end := 0
	for _, at := range varying.FindAllStringSubmatchIndex(want, -1) {
		pattern += regexp.QuoteMeta(want[end:at[0]])
		end = at[1]
		switch text := want[at[0]:end]; {
		case at[2] >= 0:
			pattern += "(" + text[:strings.IndexAny(text, "_:")+1] + `[\w-]+)`
			shown = append(shown, text)
		case text == "…\n":
			pattern += `(?:.*\n)*?`
		case text == "…":
			pattern += `.*`
		case strings.HasPrefix(text, "local:"):
			pattern += `local:[^\s:]+`
		default:
			pattern += `\d[\d :.TZhms-]*`
		}
	}
	return pattern + regexp.QuoteMeta(want[end:]), shown
}
