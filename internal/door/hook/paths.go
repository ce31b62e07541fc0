package hook

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/proviso-gate/proviso/internal/core/place"
)

const (
	maxPaths = 5000
	maxLinks = 64  // more than any system follows
	maxName  = 255 // in bytes
	slash    = string(filepath.Separator)
)

// name lists a path that a tool was given, under each reading that a host may
// have of it, and returns where those lead.
func (r *reading) name(dir, path string) (places []string) {
	odd := func(c rune) bool { return unicode.IsControl(c) || c == '\ufeff' }
	if path == "" || len(path) > place.MaxPath || path != strings.TrimSpace(path) || strings.ContainsFunc(path, odd) || strings.HasPrefix(path, "file:") {
		r.fail("%.200q is not a plain path", path)
		return nil
	}
	readings := []string{path, atHome(path)}
	if rest, marked := strings.CutPrefix(path, "@"); marked { // Gemini CLI may drop it
		readings = append(readings, rest, strings.TrimLeft(rest, `/\`))
	}
	for _, path := range slices.Compact(readings) {
		path = within(dir, path)
		// The system takes .. after a link, and Node before it.
		for _, spelt := range slices.Compact([]string{path, filepath.Clean(path)}) {
			places = append(places, r.reach(spelt))
		}
	}
	return slices.Compact(places)
}

// mention lists a word of a command, if it names something or surely is a path.
func (r *reading) mention(dir, word string, surely bool) {
	if word == "" || word == os.DevNull || len(word) > place.MaxPath {
		return
	}
	for _, path := range slices.Compact([]string{word, atHome(word)}) {
		path = within(dir, path)
		target, _ := r.resolve(path)
		// The path may be too long to look up whole, though the word is not. What
		// is under /proc or /dev differs from one process to the next.
		if surely || exists(path) || exists(target) || perProcess(target) {
			r.reach(path)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// repository lists the top of the Git repository that a folder is in, as git
// shows all of it from anywhere inside.
func (r *reading) repository(dir string) {
	for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			r.keep(dir)
			return
		}
	}
}

var homePrefix = regexp.MustCompile(`^(~|\$HOME|\$\{HOME\})(/|$)`)

func atHome(path string) string {
	if prefix := homePrefix.FindString(path); prefix != "" {
		if home, err := os.UserHomeDir(); err == nil {
			return home + slash + path[len(prefix):]
		}
	}
	return path
}

// within is [filepath.Join] that leaves .. alone.
func within(dir, path string) string {
	switch {
	case filepath.IsAbs(path) || filepath.VolumeName(path) != "":
		return path
	case os.IsPathSeparator(path[0]):
		return filepath.VolumeName(dir) + path
	}
	return dir + slash + path
}

// reach lists where a path leads, and each link that it ends in on the way: a
// tool may replace the link itself, and a rule may know a file by the link's name.
func (r *reading) reach(path string) string {
	target, links := r.resolve(path)
	r.keep(append(links, target)...)
	return target
}

func (r *reading) keep(paths ...string) {
	if r.Paths = append(r.Paths, paths...); len(r.Paths) > maxPaths {
		r.fail("the call names more than the limit of %d paths", maxPaths)
	}
}

// resolve follows links as the system would, also to what does not exist yet.
func (r *reading) resolve(path string) (target string, last []string) {
	rest := []string{}
	start := func(path string) {
		volume := filepath.VolumeName(path)
		if filepath.IsAbs(path) || volume != "" {
			target = volume + slash
		}
		names := strings.FieldsFunc(path[len(volume):], func(c rune) bool { return c == '/' || c == filepath.Separator })
		rest = append(names, rest...)
	}
	start(path)
	for followed := 0; len(rest) > 0 && r.err == nil; {
		next := filepath.Join(target, rest[0])
		if rest = rest[1:]; perProcess(next) {
			return next, last
		}
		link, err := os.Readlink(next)
		if errors.Is(err, syscall.ENAMETOOLONG) && len(filepath.Base(next)) <= maxName && exists(target) {
			r.fail("%.200q lies too deep to tell where it leads", path)
		}
		if err != nil {
			target = next
			continue
		}
		if len(rest) == 0 {
			last = append(last, next)
		}
		if followed++; followed > maxLinks {
			r.fail("%.200q leads through a loop of links", path)
		}
		start(link)
	}
	return target, last
}

// perProcess reports whether a path would lead this process elsewhere than the tool.
func perProcess(path string) bool {
	return slices.Contains([]string{"/proc/self", "/proc/thread-self", "/dev/fd"}, path)
}

// Real returns a path as the hook would list it.
func Real(path string) string {
	target, _ := new(reading).resolve(path)
	return target
}
