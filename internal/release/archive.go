package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Files keep their place in the source, so that the manual's pages find each other.
// They are named by patterns, since a whole folder could hold someone's stray keys.
var (
	shipped = []string{
		"LICENSE", "*.md", "docs/*.md", "docs/*.png", "docs/reference/*.md",
		"examples/*/policy*.yaml", "examples/*/*.rego", "examples/*/*.json",
	}
	shippedLinux = []string{"deploy/proviso.service"}
)

// archive builds for one target, and packs all in one folder of the archive's own name.
func (r release) archive(ctx context.Context, target string) (name string, data []byte, err error) {
	goos, goarch, _ := strings.Cut(target, "/")
	program, patterns, extension, pack := "proviso", shipped, ".tar.gz", packTar
	switch goos {
	case "linux":
		patterns = slices.Concat(shipped, shippedLinux)
	case "windows":
		program, extension, pack = "proviso.exe", ".zip", packZip
	}
	files, err := readAll(os.DirFS(r.source), patterns)
	if err != nil {
		return "", nil, err
	}
	tools := toolchain{source: r.source, goos: goos, goarch: goarch}
	packages, err := tools.packages(ctx)
	if err != nil {
		return "", nil, err
	}
	text, err := notices(packages)
	if err != nil {
		return "", nil, err
	}
	binary, err := tools.build(ctx, r.version)
	if err != nil {
		return "", nil, err
	}
	files = append(files, file{"THIRD_PARTY_NOTICES.txt", 0o644, text}, file{program, 0o755, binary})

	folder := strings.Join([]string{"proviso", strings.TrimPrefix(r.version, "v"), goos, goarch}, "_")
	for i := range files {
		files[i].name = path.Join(folder, files[i].name)
	}
	var packed bytes.Buffer
	err = pack(&packed, files)
	return folder + extension, packed.Bytes(), err
}

func readAll(source fs.FS, patterns []string) (files []file, _ error) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(source, pattern) // which sorts them
		// An editor's lock file, or one of macOS's, has the ending of a page.
		names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), ".") })
		if len(names) == 0 {
			return nil, fmt.Errorf("the source has no %s, which belongs in an archive; use a whole checkout", pattern)
		}
		for _, name := range names {
			data, err := fs.ReadFile(source, name)
			if err != nil {
				return nil, err
			}
			files = append(files, file{name, 0o644, data})
		}
	}
	return files, nil
}
