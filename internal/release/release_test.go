package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/proviso-gate/proviso/internal/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, errRepackagedGo) {
		testenv.Skip(t, "%v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

const smallManual = `README.md docs/policy.md docs/console.png docs/reference/install.md
	examples/a/policy.yaml examples/a/limits.rego examples/a/table.json`

// small is a release of a module that has this one's shape and compiles quickly.
// .ci/install tries the real one.
func small(t *testing.T, without string, targets ...string) release {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"go.mod":                    "module " + modulePath + "\ngo 1.26\nrequire example.com/lib v1.0.0\nreplace example.com/lib => ./lib\n",
		"cmd/proviso/main.go":       `package main; import ("` + modulePath + `/internal/cli"; _ "example.com/lib/copied/deep"); func main() { print(cli.Version()) }`,
		"internal/cli/cli.go":       `package cli; var releaseVersion string; func Version() string { return releaseVersion }`,
		"lib/go.mod":                "module example.com/lib\n",
		"lib/copied/deep/notice.go": "package deep",
		"lib/copied/License.txt":    "terms of the copied code",
		"lib/unused/LICENSE":        "terms of what is not compiled in",
		"LICENSE":                   "our own terms",
		"deploy/proviso.service":    "",
		"docs/._policy.md":          "",
		"examples/a/secrets.yaml":   "",
	} {
		if name != without {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	for name := range strings.FieldsSeq(smallManual) {
		tree[name] = &fstest.MapFile{}
	}
	r := release{version: "v1.2.3", source: t.TempDir(), out: filepath.Join(t.TempDir(), "dist"), targets: targets}
	check(t, os.CopyFS(r.source, tree))
	return r
}

func unpack(t *testing.T, name string, data []byte) map[string]file {
	t.Helper()
	files := map[string]file{}
	add := func(name string, info fs.FileInfo, content io.Reader) {
		data, err := io.ReadAll(content)
		check(t, err)
		if !info.ModTime().Equal(epoch) {
			t.Errorf("%s has the time %v", name, info.ModTime())
		}
		files[name] = file{name, info.Mode(), data}
	}
	if strings.HasSuffix(name, ".zip") {
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		check(t, err)
		for _, f := range archive.File {
			content, err := f.Open()
			check(t, err)
			add(f.Name, f.FileInfo(), content)
		}
		return files
	}
	plain, err := gzip.NewReader(bytes.NewReader(data))
	check(t, err)
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		add(header.Name, header.FileInfo(), archive)
	}
}

func TestArchives(t *testing.T) {
	r := small(t, "", allTargets...)
	check(t, r.write(t.Context(), io.Discard))

	var sums string
	for _, c := range []struct{ goos, goarch, extension, program, more string }{
		{"darwin", "amd64", ".tar.gz", "proviso", ""},
		{"darwin", "arm64", ".tar.gz", "proviso", ""},
		{"linux", "amd64", ".tar.gz", "proviso", "deploy/proviso.service"},
		{"linux", "arm64", ".tar.gz", "proviso", "deploy/proviso.service"},
		{"windows", "amd64", ".zip", "proviso.exe", ""},
		{"windows", "arm64", ".zip", "proviso.exe", ""},
	} {
		folder := "proviso_1.2.3_" + c.goos + "_" + c.goarch
		data, err := os.ReadFile(filepath.Join(r.out, folder+c.extension))
		check(t, err)
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(data), folder+c.extension)
		files := unpack(t, c.extension, data)

		want := map[string]fs.FileMode{folder + "/" + c.program: 0o755}
		for name := range strings.FieldsSeq("LICENSE THIRD_PARTY_NOTICES.txt " + smallManual + " " + c.more) {
			want[folder+"/"+name] = 0o644
		}
		if !maps.EqualFunc(files, want, func(f file, mode fs.FileMode) bool { return f.mode == mode }) {
			t.Errorf("got %v, want %v", slices.Sorted(maps.Keys(files)), want)
		}
		text := string(files[folder+"/THIRD_PARTY_NOTICES.txt"].data)
		if !strings.Contains(text, "example.com/lib v1.0.0: copied/License.txt\n\nterms of the copied code\n") || strings.Count(text, "example.com") != 1 ||
			!strings.Contains(text, "The Go Authors") || strings.Contains(text, "our own terms") {
			t.Errorf("the notices are:\n%s", text)
		}
		binary := files[folder+"/"+c.program].data
		info, err := buildinfo.Read(bytes.NewReader(binary))
		check(t, err)
		for key, value := range map[string]string{"GOOS": c.goos, "GOARCH": c.goarch, "CGO_ENABLED": "0"} {
			if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
				t.Errorf("%s was built with %v", folder, info.Settings)
			}
		}
		if c.goos == runtime.GOOS && c.goarch == runtime.GOARCH {
			path := filepath.Join(t.TempDir(), c.program)
			check(t, os.WriteFile(path, binary, 0o700))
			if out, err := exec.CommandContext(t.Context(), path).CombinedOutput(); string(out) != r.version {
				t.Errorf("its version is %q (%v)", out, err)
			}
		}
	}

	// Again, as another builder would: elsewhere, and with settings of their own.
	other := small(t, "", r.targets...)
	check(t, os.Chmod(filepath.Join(other.source, "README.md"), 0o600))
	t.Setenv("GOAMD64", "v3")
	t.Setenv("GOARM64", "v9.0")
	t.Setenv("GOENV", filepath.Join(t.TempDir(), "env"))
	check(t, os.WriteFile(os.Getenv("GOENV"), []byte("GOFLAGS=-tags=mine\nGOEXPERIMENT=fieldtrack\n"), 0o600))
	check(t, other.write(t.Context(), io.Discard))
	for _, out := range []string{r.out, other.out} {
		if got, err := os.ReadFile(filepath.Join(out, sumsFile)); string(got) != sums {
			t.Errorf("%s has the checksums\n%s(%v), want\n%s", out, got, err, sums)
		}
	}
}

func TestAFailureLeavesNoChecksums(t *testing.T) {
	for without, want := range map[string]string{
		"lib/copied/License.txt": "found no licence of example.com/lib v1.0.0",
		"deploy/proviso.service": "the source has no deploy/proviso.service",
	} {
		r := small(t, without, "linux/amd64")
		check(t, os.CopyFS(r.out, fstest.MapFS{sumsFile: {Data: []byte("of an earlier run")}}))
		if err := r.write(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			check(t, err)
			t.Errorf("without %s, it did not fail with %q", without, want)
		}
		if left, _ := os.ReadDir(r.out); len(left) != 0 {
			t.Errorf("without %s, it left %v", without, left)
		}
	}
}

func TestGoWithoutItsLicence(t *testing.T) {
	root := t.TempDir()
	check(t, os.CopyFS(root, fstest.MapFS{"src/vendor/LICENSE": {}}))
	if _, err := notices([]borrowed{{standardLibrary, root, filepath.Join(root, "src", "vendor")}}); !errors.Is(err, errRepackagedGo) {
		t.Errorf("got %v", err)
	}
}

func TestArguments(t *testing.T) {
	for args, want := range map[string]string{
		"v1.2.3": "v1.2.3 dist [darwin/amd64 darwin/arm64 linux/amd64 linux/arm64 windows/amd64 windows/arm64]",
		"-out x -targets linux/arm64,darwin/arm64,linux/arm64 v0.1.0-rc.1": "v0.1.0-rc.1 x [darwin/arm64 linux/arm64]",

		"":                          "give one version",
		"v1.2.3 -out x":             "after any flags",
		"-output x v1.2.3":          "usage:",
		"-targets linux/386 v1.2.3": `"linux/386" is not a target`,
		"-targets= v1.2.3":          `"" is not a target`,
		"1.2.3":                     "write it as v1.2.3",
		"v1.2":                      "write it as v1.2.3",
		"v2.0.0":                    "write it as v1.2.3",
		"v1.2.3+mine":               "write it as v1.2.3",
	} {
		r, err := parse(strings.Fields(args))
		if got := fmt.Sprintln(r.version, r.out, r.targets, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}
