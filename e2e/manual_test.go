//go:build !race

// The manual builds and compiles a Go module, which the race detector makes too slow.

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestManual checks every code block and link of the manual. CONTRIBUTING.md
// says what each kind of block must do, and how one is marked.
func TestManual(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		for _, path := range must(filepath.Glob("../" + pattern)) {
			page := readManualPage(path, string(must(os.ReadFile(path))))
			t.Run(page.name, func(t *testing.T) {
				if err := page.check(t); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestManualChecksCanFail(t *testing.T) {
	for text, want := range map[string]string{
		"[a](absent.md)":                          "absent.md",
		"[a](policy.md#absent)":                   "no heading",
		"A text.\n\n    proviso demo":             "indented",
		"```\nproviso demo\n```":                  "nothing checks",
		"<!-- unchecked: -->\n```sql\nx\n```":     "nothing checks",
		"Run `proviso review allow`.":             `no command "allow"`,
		"Run `proviso stop --force`.":             "--force",
		"Run `mandate grant --depth 1`.":          "--depth",
		"Give `--no-such-flag`.":                  "--no-such-flag",
		"```sh\nproviso stop\n```":                "argument is missing",
		"```sh\nproviso stop a --force\n```":      "--force",
		"```sh\nmake\n```":                        "nothing checks",
		"```sh\ngo test ./e2e -run TestNone\n```": "no test",
		"```yaml\nlisten_on: a\n```":              "listen_on",
		"```yaml\nrules: [{tools: [a/b]}]\n```":   "allow",
		"```json\n{\"a\": }\n```":                 "missing value",
		"```go\nverify.Absent()\n```":             "Absent",
		"<!-- excerpt: go.mod -->\n```\nzz\n```":  "is not in",

		"```console\n$ proviso policy test -p examples/bank/policy.yaml\n6 passed…\n```": "5 passed",
		"```console\n$ echo a\nb\n```":                          "want",
		"```console\n$ printf 'a\\nb'\na\n```":                  "want",
		"```console\n$ false\n```":                              "exit status 1",
		"```console\n$ echo man_1 man_2\nman_7 man_7\n```":      "man_7",
		"```console\n$ echo man_1\nact_7\n```":                  "want",
		"```console\n$ proviso review list --all-of-it\n…\n```": "exit status 2",
	} {
		t.Run(want, func(t *testing.T) {
			if err := readManualPage("../docs/wrong.md", text).check(t); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %s", text, err, want)
			}
		})
	}
}

type manualPage struct {
	path, name string
	prose      []string // by line, empty where there is a block
	blocks     []codeBlock
}

type codeBlock struct {
	line           int
	language, text string
	mark, detail   string // of the comment above it: file, excerpt or unchecked
}

var (
	codeFence = regexp.MustCompile("^( *)```(\\w*)")
	codeMark  = regexp.MustCompile(`^ *<!-- (file|excerpt|unchecked): (\S.*) -->$`)
	codeSpan  = regexp.MustCompile("`([^`]+)`")
)

func readManualPage(path, text string) *manualPage {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	p := &manualPage{path: path, name: strings.TrimPrefix(filepath.ToSlash(path), "../"), prose: make([]string, len(lines))}
	for i := 0; i < len(lines); i++ {
		fence := codeFence.FindStringSubmatch(lines[i])
		if fence == nil {
			p.prose[i] = lines[i]
			continue
		}
		b := codeBlock{line: i + 1, language: fence[2]}
		if mark := codeMark.FindStringSubmatch(lines[max(i-1, 0)]); mark != nil {
			b.mark, b.detail = mark[1], mark[2]
		}
		for i++; i < len(lines) && lines[i] != fence[1]+"```"; i++ {
			b.text += strings.TrimPrefix(lines[i], fence[1]) + "\n"
		}
		p.blocks = append(p.blocks, b)
	}
	return p
}

func (p *manualPage) at(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s:%d: %w", p.name, line, err)
}

func (p *manualPage) check(t *testing.T) error {
	dir := t.TempDir()
	for _, b := range p.blocks {
		b.save(dir)
	}
	faults := p.checkProse()
	for _, b := range p.blocks {
		faults = append(faults, p.at(b.line, b.check(t, dir)))
	}
	return errors.Join(append(faults, p.play(t))...)
}

// save writes a block that is marked as a file.
func (b codeBlock) save(dir string) {
	if b.mark == "file" {
		path := filepath.Join(dir, b.detail)
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(b.text), 0o600))
	}
}

var errUnchecked = errors.New("nothing checks this; put <!-- unchecked: the reason --> above the block")

// check takes the folder that has the page's files.
func (b codeBlock) check(t *testing.T, dir string) error {
	switch {
	case b.mark == "excerpt":
		return checkExcerpt(b.text, b.detail)
	case b.language == "sh":
		return checkCommands(b.text, b.mark == "unchecked")
	case b.mark == "unchecked", b.language == "console":
		return nil
	case b.language == "yaml":
		return checkYAML(t, b.text, dir)
	case b.language == "json":
		return checkJSON(b.text)
	case b.language == "go":
		return checkGo(b.text)
	case b.mark == "file": // for the block that names it to read
		return nil
	}
	return errUnchecked
}

var manualLink = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)

func (p *manualPage) checkProse() (faults []error) {
	for i, line := range p.prose {
		if i > 0 && p.prose[i-1] == "" && strings.HasPrefix(line, "    ") {
			faults = append(faults, p.at(i+1, errors.New("indented code is not checked; put it between fences")))
		}
		for _, span := range codeSpan.FindAllStringSubmatch(line, -1) {
			faults = append(faults, p.at(i+1, checkMention(span[1])))
		}
		for _, link := range manualLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			faults = append(faults, p.at(i+1, p.checkLink(link[1], link[2])))
		}
	}
	return faults
}

func (p *manualPage) checkLink(file, anchor string) error {
	if strings.Contains(file, "://") {
		return nil
	}
	path := p.path
	if file != "" {
		path = filepath.Join(filepath.Dir(path), file)
	}
	if _, err := os.Stat(path); err != nil || anchor == "" {
		return err
	}
	if !slices.Contains(readManualPage(path, string(must(os.ReadFile(path)))).anchors(), anchor) {
		return fmt.Errorf("%s has no heading #%s", filepath.Base(path), anchor)
	}
	return nil
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchors names the headings as GitHub does.
func (p *manualPage) anchors() (all []string) {
	for _, line := range p.prose {
		if marks, title, _ := strings.Cut(line, " "); marks != "" && strings.Trim(marks, "#") == "" {
			all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
		}
	}
	return all
}
