package verify

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/report"
)

// Report checks the folder that `proviso stop --out` wrote, given as an
// [os.DirFS] or an [archive/zip.Reader]. It checks the signature over every
// file, proves the ledger's entries, and makes the report and its closure bundle
// again from those, so it takes none of their claims on trust.
func Report(folder fs.FS, keys ...string) (Result, error) {
	return check(keys, func(trusted []ledger.PublicKey) (Result, error) {
		own, names, err := list(folder)
		if err != nil {
			return Result{}, err
		}
		manifest, signer, err := signedFiles(own, names, trusted)
		if zipped(folder) && damaged(err) {
			err = evidence.Flaw("the archive was changed or damaged: %v", err)
		}
		if err != nil {
			return Result{}, err
		}
		var r *report.Report
		var result Result
		err = read(own, evidence.LedgerFile, func(from io.Reader) error {
			lines, err := evidence.NewReader(from, signer)
			if err != nil {
				return err
			}
			result = Result{Key: signer.String(), Entries: lines.Checkpoint.Size, Entry: manifest.Entry}
			r, err = remake(lines, manifest)
			return err
		})
		switch {
		case err != nil:
			return Result{}, err
		case !r.Audit.Passed:
			return Result{}, evidence.Flaw("%s", r.Audit.Problem)
		}
		result.Mandate, result.Status, result.Statement = string(r.Mandate), string(r.Status), r.Statement
		return result, nil
	})
}

// signedFiles checks that the folder holds what its manifest lists, and no more.
func signedFiles(folder fs.FS, present []string, trusted []ledger.PublicKey) (m evidence.Manifest, signer ledger.PublicKey, err error) {
	err = read(folder, evidence.ManifestFile, func(from io.Reader) error {
		signed, err := io.ReadAll(io.LimitReader(from, evidence.MaxManifest))
		if err == nil {
			m, signer, err = evidence.OpenManifest(signed, trusted...)
		}
		return err
	})
	if err != nil {
		return m, signer, err
	}
	for _, name := range present {
		if _, listed := m.Files[name]; !listed && name != evidence.ManifestFile {
			return m, signer, evidence.Flaw("%q is in the folder, but was not signed; if it is yours, move it out", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		hash := sha256.New()
		if err := read(folder, name, func(from io.Reader) error { _, err := io.Copy(hash, from); return err }); err != nil {
			return m, signer, err
		}
		if [sha256.Size]byte(hash.Sum(nil)) != m.Files[name] {
			return m, signer, evidence.Flaw("%s was changed after it was signed (any change counts, even of line ends)", name)
		}
	}
	return m, signer, nil
}

// remake makes the report from the ledger, and compares its files with those that were signed.
func remake(lines *evidence.Reader, manifest evidence.Manifest) (*report.Report, error) {
	fold := report.NewFold(lines.Checkpoint, manifest.Mandate, manifest.Entry)
	if err := lines.Each(fold.Add); err != nil {
		return nil, err
	}
	r, files, err := fold.Finish()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if sha256.Sum256(files[name]) != manifest.Files[name] {
			return nil, evidence.Flaw("%s is not what the ledger shows, which is this. %s", name, r.Statement)
		}
	}
	for name := range manifest.Files {
		if files[name] == nil && name != evidence.LedgerFile && name != evidence.PageFile {
			return nil, evidence.Flaw("%q is signed, but is no part of a report", name)
		}
	}
	return r, nil
}

func read(folder fs.FS, name string, use func(io.Reader) error) error {
	file, err := folder.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return evidence.Flaw("%s is missing", name)
	}
	if err != nil {
		return fmt.Errorf("cannot read the report: %w", err)
	}
	return errors.Join(use(file), file.Close())
}
