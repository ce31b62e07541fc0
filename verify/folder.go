package verify

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// list returns the report's own folder, and the files in it. That is one level
// down where a desktop has packed the folder itself.
func list(folder fs.FS) (_ fs.FS, names []string, err error) {
	err = fs.WalkDir(folder, ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case err != nil && zipped(folder): // its list is in memory, so this is no failure to read
			return evidence.Flaw("the archive's list of files is unsound: %q", err.Error())
		case err != nil || file.IsDir() || evidence.Litter(file.Name()):
			return err
		case !file.Type().IsRegular(): // a pipe or a device might never end
			return evidence.Flaw("%q is not a plain file", name)
		case len(names) > 1000:
			return evidence.Flaw("the folder has more files than any report")
		}
		names = append(names, name)
		return nil
	})
	if err != nil || len(names) == 0 {
		return folder, nil, err
	}
	top, _, _ := strings.Cut(names[0], "/")
	if slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, top+"/") }) {
		return folder, names, notBelow(names)
	}
	for i := range names {
		names[i] = names[i][len(top)+1:]
	}
	folder, err = fs.Sub(folder, top)
	return folder, names, err
}

// notBelow fails if the report is in a folder further down. To call that invalid would be an accusation.
func notBelow(names []string) error {
	i := slices.IndexFunc(names, func(name string) bool { return path.Base(name) == evidence.ManifestFile })
	if i < 0 || slices.Contains(names, evidence.ManifestFile) {
		return nil
	}
	return fmt.Errorf("nothing was checked: this has other files beside the report in %q; unpack it if it is an archive, and name that folder", path.Dir(names[i]))
}

func zipped(folder fs.FS) bool {
	switch folder.(type) {
	case *zip.Reader, *zip.ReadCloser:
		return true
	}
	return false
}

// damaged reports whether an error from an archive is about its bytes, and not
// about getting them. Damage takes many forms, not all of which have a name.
func damaged(err error) bool {
	_, ofSystem := errors.AsType[syscall.Errno](err)
	_, flawed := errors.AsType[*ledger.FlawError](err)
	return err != nil && !ofSystem && !flawed && !errors.Is(err, fs.ErrClosed) && !errors.Is(err, evidence.ErrNewer)
}
