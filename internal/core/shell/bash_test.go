package shell_test

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/shell"
	"github.com/proviso-gate/proviso/internal/testenv"
)

// standIns returns a PATH on which a, b and c only record how they were called.
func standIns(t *testing.T) string {
	t.Helper()
	bin := t.TempDir()
	for name := range strings.FieldsSeq("bash sh env nice timeout xargs find") {
		if err := os.Symlink(testenv.Need(t, name), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		script := "#!/bin/sh\nIFS='\x1f'\nset -- " + name + " \"$@\"\nprintf '%s\x1e' \"$*\" >>\"$RECORD\"\n"
		if err := os.WriteFile(filepath.Join(bin, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return bin
}

// agrees runs a line in an empty folder. Unless the line is marked as unknown, each
// call that it makes and each file that it leaves must have been listed.
func agrees(t *testing.T, bin, line string) (calls int) {
	t.Helper()
	dir, record := t.TempDir(), filepath.Join(t.TempDir(), "record")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	bash := exec.CommandContext(ctx, filepath.Join(bin, "bash"), "-c", "--", line)
	bash.Dir, bash.Env = dir, []string{"PATH=" + bin, "RECORD=" + record, "HOME=" + dir}
	_, _ = bash.CombinedOutput() // which waits for what runs in the background
	commands := shell.Commands(line)
	listed := func(words ...string) bool {
		return !known(commands) || slices.ContainsFunc(commands, func(c shell.Command) bool { return c.Name == words[0] && slices.Equal(c.Args, words[1:]) })
	}
	recorded, _ := os.ReadFile(record)
	for call := range strings.FieldsFuncSeq(string(recorded), func(r rune) bool { return r == '\x1e' }) {
		if calls++; !listed(strings.Split(call, "\x1f")...) {
			t.Errorf("%q ran %q, but is read as %q", line, call, commands)
		}
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if !listed(shell.Writes, file.Name()) {
			t.Errorf("%q wrote %q, but is read as %q", line, file.Name(), commands)
		}
	}
	return calls
}

func TestBashAgreesOnTheCorpus(t *testing.T) {
	bin, calls := standIns(t), 0
	for line := range corpus {
		calls += agrees(t, bin, line)
	}
	if calls < len(corpus) {
		t.Errorf("only %d calls were recorded", calls)
	}
}

// The pieces have no slash or dot, so no line can leave its folder.
func TestBashAgreesOnRandomLines(t *testing.T) {
	pieces := []string{"a", "b", "c ", " ", " ", "\n", "\t", ";", "|", "&", "&&", "'", `"`, `\`, "\\\n", "#", "$", "`", "(", ")", "{ ", "}", ",", "=", "!",
		"<", ">", "2", "-", "~", "[", "]", "*", "é", "<<E", "<<-E", "<<'E'", "\nE\n", "E", "<<<", "sh -c ", "env ", "time "}
	bin, random, calls := standIns(t), rand.New(rand.NewPCG(1, 2)), 0
	for tried := 0; tried < 200; {
		line := "a "
		for range 2 + random.IntN(10) {
			line += pieces[random.IntN(len(pieces))]
		}
		if known(shell.Commands(line)) {
			tried++
			calls += agrees(t, bin, line)
		}
	}
	if calls < 130 {
		t.Errorf("only %d calls were recorded", calls)
	}
}
