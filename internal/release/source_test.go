package main

import (
	"bytes"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These tests read the real source, and compile none of it.
const realSource = "../.."

func TestNoticesOfEveryTarget(t *testing.T) {
	for _, target := range allTargets {
		goos, goarch, _ := strings.Cut(target, "/")
		packages, err := toolchain{realSource, goos, goarch}.packages(t.Context())
		check(t, err)
		text, err := notices(packages)
		check(t, err)
		for _, want := range []string{": NOTICE\n", ": PATENTS\n", ": LICENSE-APACHE-2.0.txt\n", ": internal/semver/LICENSE\n", ": THIRD_PARTY_LICENSES/Cephes-LICENSE\n"} {
			if !bytes.Contains(text, []byte(want)) {
				t.Errorf("%s: no heading ends in %q", target, want)
			}
		}
		if heading := regexp.MustCompile(`=\n.*\.go\n`).Find(text); heading != nil {
			t.Errorf("%s: source code was taken for a notice: %s", target, heading)
		}
	}
}

func TestShippedPagesHaveWhatTheyLinkTo(t *testing.T) {
	files, err := readAll(os.DirFS(realSource), shipped)
	check(t, err)
	link := regexp.MustCompile(`\]\(([^):#]+\.md|[^):#]+\.png|[./]*examples/[^)]+\.yaml)[)#]`)
	for _, page := range files {
		for _, match := range link.FindAllSubmatch(page.data, -1) {
			name := path.Join(path.Dir(page.name), string(match[1]))
			if !slices.ContainsFunc(files, func(f file) bool { return f.name == name }) {
				t.Errorf("%s links to %s, which no pattern in shipped covers", page.name, name)
			}
		}
	}
}

// No test builds the image, so nothing else would notice.
func TestDockerGetsWhatAReleaseNeeds(t *testing.T) {
	ignore, err := os.ReadFile(path.Join(realSource, ".dockerignore"))
	check(t, err)
	own, err := toolchain{realSource, "linux", "amd64"}.run(t.Context(), "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}", mainPackage)
	check(t, err)
	lines := strings.Fields(string(ignore))
	for _, name := range slices.Concat(shipped, shippedLinux, strings.Fields(strings.ReplaceAll(string(own), modulePath+"/", ""))) {
		if top, _, _ := strings.Cut(name, "/"); !slices.Contains(lines, "!"+top) && !slices.Contains(lines, "!"+name) {
			t.Errorf(".dockerignore leaves out %s", name)
		}
	}
}
