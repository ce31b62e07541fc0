// Release builds the archives of one version, and their checksums. The same
// source and the same version of Go give the same bytes.
//
//	go run ./internal/release [-out FOLDER] [-targets OS/ARCH,...] VERSION
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

const (
	modulePath = "github.com/proviso-gate/proviso"
	sumsFile   = "SHA256SUMS"
	usage      = "usage: go run ./internal/release [-out FOLDER] [-targets OS/ARCH,...] VERSION"
)

var allTargets = []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64", "windows/amd64", "windows/arm64"}

type release struct {
	version string
	source  string // the module's folder
	out     string
	targets []string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	r, err := parse(os.Args[1:])
	if err == nil {
		err = r.write(ctx, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func parse(args []string) (release, error) {
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	out := flags.String("out", "dist", "")
	targets := flags.String("targets", strings.Join(allTargets, ","), "")
	if err := flags.Parse(args); err != nil {
		return release{}, fmt.Errorf("%w\n%s", err, usage)
	}
	if flags.NArg() != 1 {
		return release{}, errors.New("give one version, after any flags\n" + usage)
	}
	r := release{version: flags.Arg(0), source: ".", out: *out}
	if module.Check(modulePath, r.version) != nil || module.CanonicalVersion(r.version) != r.version {
		return release{}, fmt.Errorf("`go install` would not take %q as a version of this module; write it as v1.2.3 or v1.2.3-rc.1", r.version)
	}
	r.targets = slices.Compact(slices.Sorted(strings.SplitSeq(*targets, ",")))
	for _, target := range r.targets {
		if !slices.Contains(allTargets, target) {
			return release{}, fmt.Errorf("%q is not a target; choose from %s", target, strings.Join(allTargets, ","))
		}
	}
	return r, nil
}

// write names each file on progress once it is whole. The checksums go first
// and come back last, so a folder that has them has every archive that they list.
func (r release) write(ctx context.Context, progress io.Writer) error {
	if _, err := os.Stat(filepath.Join(r.source, "go.mod")); err != nil {
		return fmt.Errorf("%w; run this at the top of the source", err)
	}
	if err := os.Remove(filepath.Join(r.out, sumsFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	save := func(name string, data []byte) error {
		path := filepath.Join(r.out, name)
		err := os.WriteFile(path, data, 0o644)
		if err == nil {
			fmt.Fprintln(progress, path)
		}
		return err
	}
	var sums []byte
	for _, target := range r.targets {
		name, data, err := r.archive(ctx, target)
		if err == nil {
			err = save(name, data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	return save(sumsFile, sums)
}
