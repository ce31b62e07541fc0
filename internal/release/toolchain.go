package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	mainPackage     = "./cmd/proviso"
	versionVariable = modulePath + "/internal/cli.releaseVersion"
)

// toolchain is the go command, set for one target.
type toolchain struct{ source, goos, goarch string }

func (t toolchain) run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = t.source, os.Stderr
	// The builder's own settings must not reach the binary. An empty value
	// would not override `go env -w`.
	cmd.Env = append(cmd.Environ(),
		"GOOS="+t.goos, "GOARCH="+t.goarch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFLAGS=-mod=readonly -buildvcs=false", "GOWORK=off", "GOFIPS140=off", "GOEXPERIMENT=,")
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}

func (t toolchain) build(ctx context.Context, version string) (binary []byte, err error) {
	dir, err := os.MkdirTemp("", "proviso-release-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "proviso")
	if _, err := t.run(ctx, "build", "-trimpath", "-ldflags=-s -w -X "+versionVariable+"="+version, "-o", path, mainPackage); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// packages lists what others wrote of the binary, the standard library included.
func (t toolchain) packages(ctx context.Context) (all []borrowed, _ error) {
	out, err := t.run(ctx, "list", "-deps", "-json=Dir,Root,Module", mainPackage)
	if err != nil {
		return nil, err
	}
	for list := json.NewDecoder(bytes.NewReader(out)); list.More(); {
		var p struct {
			Dir, Root string
			Module    *struct {
				Path, Version string
				Main          bool
			}
		}
		switch err := list.Decode(&p); {
		case err != nil:
			return nil, fmt.Errorf("go list: %w", err)
		case p.Module == nil:
			all = append(all, borrowed{module: standardLibrary, root: p.Root, dir: p.Dir})
		case !p.Module.Main:
			all = append(all, borrowed{module: p.Module.Path + " " + p.Module.Version, root: p.Root, dir: p.Dir})
		}
	}
	return all, nil
}
