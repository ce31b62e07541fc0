package compat

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/proviso-gate/proviso/internal/testenv"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// TestSamples plays each script in testdata/open on a copy of each version's samples.
func TestSamples(t *testing.T) {
	if *version != "" {
		makeSamples(t, filepath.Join("testdata", *version))
		return
	}
	versions := must(filepath.Glob("testdata/v*"))
	if len(versions) == 0 {
		t.Fatal("there are no samples in testdata")
	}
	for _, samples := range versions {
		t.Run(filepath.Base(samples), func(t *testing.T) {
			play(t, samples, nil, must(filepath.Glob("testdata/open/*.txtar"))...)
			t.Run("postgres", func(t *testing.T) { play(t, samples, pgtest.Start(t), "testdata/open/state.txtar") })
		})
	}
}

func play(t *testing.T, samples string, postgres *pgtest.Server, scripts ...string) {
	if postgres != nil {
		postgres.Exec(t, "SET ROLE proviso;\n"+string(gunzip(must(os.ReadFile(filepath.Join(samples, "postgres.sql.gz"))))))
	}
	testscript.Run(t, testscript.Params{
		Files: scripts, RequireExplicitExec: true, Cmds: commands,
		Condition: func(string) (bool, error) { return postgres != nil, nil }, // [postgres]
		Setup: func(env *testscript.Env) error {
			env.Values["stage"] = new(stage)
			startPeers(env)
			unpack(samples, env)
			if postgres != nil {
				env.Setenv("DATABASE", postgres.URL())
			}
			return nil
		},
	})
}

func makeSamples(t *testing.T, samples string) {
	if _, err := os.Stat(samples); err == nil {
		t.Fatalf("%s is there already, and samples never change: name the next version", samples)
	}
	testenv.Need(t, "pg_dump")
	database := pgtest.Start(t).URL()
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/make.txtar"}, RequireExplicitExec: true, Cmds: commands,
		Setup: func(env *testscript.Env) error {
			env.Values["stage"] = new(stage)
			env.Setenv("DATABASE", database)
			env.Setenv("BIN", filepath.Dir(must(exec.LookPath("proviso"))))
			env.Setenv("ROOT", testenv.Root(t))
			env.Setenv("SAMPLES", must(filepath.Abs(samples)))
			startPeers(env)
			return nil
		},
	})
}

// places are what differs from run to run, by the marks that stand for it in the samples' text.
func places(getenv func(string) string) [][2]string {
	work, peers := getenv("WORK"), getenv("PEERS")
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	return [][2]string{
		{"@BIN@", filepath.Dir(must(exec.LookPath("proviso")))},
		{"@WORK@", work},
		{"@PEERS@", peers},
		{"@TRACKER@", digest(peers + "/tracker")}, // a login names its server so
		{"@CLIENT@", digest(work + "/home/.cursor/mcp.json")[:12]}, // and init, a client's file
	}
}

const testKey = "A test key, published with Proviso's source. It protects nothing.\n"

var (
	transient = regexp.MustCompile(`^(\.tmp|scratch|received)(/|$)|/(locks|compiled)/|(lock|-shm|\.gitignore)$`)
	packed    = regexp.MustCompile(`\.(db|sql)$`)
	psqlOnly  = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`)
)

// pack saves a script's folder as the samples.
func pack(ts *testscript.TestScript, _ bool, _ []string) {
	var marks []string
	for _, place := range places(ts.Getenv) {
		marks = append(marks, place[1], place[0])
	}
	mark := strings.NewReplacer(marks...).Replace
	copyTree(ts.Getenv("WORK"), ts.Getenv("SAMPLES"), func(name string, data []byte) (string, []byte) {
		switch path.Ext(name) {
		case ".pem":
			data = append([]byte(testKey), data...)
		case ".sql":
			data = psqlOnly.ReplaceAll(data, nil)
		}
		switch {
		case transient.MatchString(name):
			return "", nil
		case packed.MatchString(name):
			var small bytes.Buffer
			w := must(gzip.NewWriterLevel(&small, gzip.BestCompression))
			must(w.Write(data))
			check(w.Close())
			return name + ".gz", small.Bytes()
		}
		return mark(name), []byte(mark(string(data)))
	})
}

// unpack undoes [pack] in a script's folder, and sets the variables that were kept.
func unpack(samples string, env *testscript.Env) {
	var marks []string
	for _, place := range places(env.Getenv) {
		marks = append(marks, place[:]...)
	}
	fill := strings.NewReplacer(marks...).Replace
	copyTree(samples, env.WorkDir, func(name string, data []byte) (string, []byte) {
		if name, is := strings.CutSuffix(name, ".gz"); is {
			return name, gunzip(data)
		}
		return fill(name), []byte(fill(string(data)))
	})
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(samples, "variables"))))) {
		if name, value, is := strings.Cut(strings.TrimSpace(line), "="); is {
			env.Setenv(name, value)
		}
	}
}

func gunzip(data []byte) []byte { return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data))))) }

// copyTree copies each file as change gives it, unless that has no name.
func copyTree(from, to string, change func(name string, data []byte) (string, []byte)) {
	tree := os.DirFS(from)
	check(fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, data := change(name, must(fs.ReadFile(tree, name)))
		if name == "" {
			return nil
		}
		name = filepath.Join(to, name)
		check(os.MkdirAll(filepath.Dir(name), 0o700))
		return os.WriteFile(name, data, 0o600)
	}))
}

// sampleSurface has a digest of each version's samples, or one could be edited to suit the code.
func sampleSurface(*testing.T) (lines []string) {
	for _, samples := range must(filepath.Glob("testdata/v*")) {
		lines = append(lines, filepath.Base(samples)+" "+must(dirhash.HashDir(samples, "", dirhash.Hash1)))
	}
	return lines
}
