package cli

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/textfile"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var given []string
	var challenge challengeFlags
	cmd := &cobra.Command{
		Use:   "verify PATH",
		Short: "Check a stop's report, a ledger's export or an attestation, offline",
		Long: `Check the folder of a stop's report, or an export of a ledger or of one action,
offline: the signature, the ledger's proofs, that no attempt follows a cut, and
each claim.

Get the key from the gateway's operator ("proviso ledger key"), not with the evidence.
Exit status 0 means valid, and valid evidence may show that a stop is incomplete.

An executor's attestation is checked against your own trust file instead.`,
		Example: `  proviso verify incident/ --key ledger.pub
  proviso verify payroll.attestation.json --trust trust.yaml --nonce 7f3a91`,
		Args: cobra.MatchAll(arguments(1, 1), notEmpty("trust", "nonce", "module")),
		RunE: func(cmd *cobra.Command, args []string) error {
			if envelope, is, err := challenge.attestationAt(args[0]); err != nil {
				return err
			} else if is {
				return a.verifyAttestation(cmd, envelope, challenge)
			}
			keys, err := readKeys(given)
			from := "given"
			if len(given) == 0 {
				from = "state"
				keys, err = a.ownKeys(cmd)
			}
			if err != nil {
				return err
			}
			result, err := checkEvidence(args[0], keys)
			if err != nil {
				return a.invalid(cmd, err)
			}
			return a.show(cmd, struct {
				Valid bool `json:"valid"`
				verify.Result
				KeyFrom string `json:"key_from"`
			}{true, result, from}, func(p *page) {
				describeResult(p, result)
				if len(given) == 0 {
					p.line("That key is from this deployment's own state. For an independent check, pass --key.")
				}
			})
		},
	}
	cmd.Flags().StringArrayVar(&given, "key", nil, "a public `KEY` to trust, or a file of them; may be repeated")
	challenge.add(cmd)
	return cmd
}

// invalid tells evidence that is not valid from a check that could not be made.
func (a *app) invalid(cmd *cobra.Command, err error) error {
	if !errors.Is(err, verify.ErrInvalid) {
		return err
	}
	if a.json {
		err = errors.Join(err, writeJSON(cmd.OutOrStdout(), map[string]any{"valid": false, "problem": err.Error()}))
	}
	return no(err)
}

func describeResult(p *page, r verify.Result) {
	switch {
	case r.Action != "":
		p.line("The proof is valid: %s about %s, in a signed ledger of %d.", phrase.Count(len(r.Proven), "entry", "entries"), r.Action, r.Entries)
	case r.Status == "":
		p.line("The export is valid: %s, and no attempt follows a cut.", phrase.Count(r.Entries, "entry", "entries"))
	default:
		p.line("The evidence is valid. The status that it shows is %s.", headline(r.Status))
		p.line("")
		p.paragraph("", r.Statement)
		p.line("")
		p.line("It speaks as of entry %d. The signed ledger has %s, %d of them later.", r.Entry, phrase.Count(r.Entries, "entry", "entries"), r.Entries-r.Entry-1)
	}
	p.line("Signed by %s", r.Key)
}

func checkEvidence(path string, keys []string) (verify.Result, error) {
	info, err := os.Stat(path)
	_, noManifest := os.Stat(filepath.Join(filepath.Dir(path), evidence.ManifestFile))
	switch name := filepath.Base(path); {
	case err != nil:
		return verify.Result{}, fmt.Errorf("cannot read %s (%w); name a report's folder, or a ledger's export", path, errors.Unwrap(err))
	case info.IsDir():
		return checkFolder(path, keys)
	case slices.Contains([]string{evidence.ManifestFile, evidence.ReportFile, evidence.PageFile, evidence.BundleFile}, name):
		if errors.Is(noManifest, fs.ErrNotExist) {
			return verify.Result{}, fmt.Errorf("%s cannot be checked alone: the whole folder is needed, with its %s, as `proviso report ID --out DIR` saves it", path, evidence.ManifestFile)
		}
		return checkFolder(filepath.Dir(path), keys)
	case name == evidence.LedgerFile && noManifest == nil: // alone, it may be an export
		return checkFolder(filepath.Dir(path), keys)
	case namedZip(name):
		archive, err := zip.OpenReader(path)
		if _, unread := errors.AsType[syscall.Errno](err); err != nil && !unread {
			return verify.Result{}, fmt.Errorf("%w: %s is not a whole ZIP archive: %w", verify.ErrInvalid, path, err)
		}
		if err != nil {
			return verify.Result{}, fmt.Errorf("cannot open %s: %w", path, err)
		}
		defer func() { _ = archive.Close() }()
		return verify.Report(archive, keys...)
	}
	file, err := os.Open(path)
	if err != nil {
		return verify.Result{}, err
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewReader(file)
	switch start, _ := lines.Peek(512); { // a failure to read comes up again
	case evidence.IsActionProof(start[:min(len(start), 100)]):
		return verify.Action(lines, keys...)
	case isArchive(string(start)):
		return verify.Result{}, fmt.Errorf("%s is an archive, and only one named .zip is read as it is; unpack it, and name what it held", path)
	}
	return verify.Export(lines, keys...)
}

func namedZip(path string) bool { return strings.EqualFold(filepath.Ext(path), ".zip") }

// isArchive knows gzip, ZIP, 7-Zip, xz, Zstandard and tar. To call one invalid evidence would be an accusation.
func isArchive(start string) bool {
	marks := []string{"\x1f\x8b", "PK\x03\x04", "7z\xbc\xaf", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(start, mark) }) ||
		len(start) > 262 && start[0] != '{' && start[257:262] == "ustar"
}

// checkFolder says what to do about the two innocent causes of a failure.
func checkFolder(dir string, keys []string) (verify.Result, error) {
	result, err := verify.Report(os.DirFS(dir), keys...)
	if !errors.Is(err, verify.ErrInvalid) {
		return result, err
	}
	switch manifest, unread := gateway.ReadFile("manifest", filepath.Join(dir, evidence.ManifestFile)); {
	case unread != nil:
		err = fmt.Errorf("%w\nname the folder that `proviso stop --out` wrote", err)
	case bytes.ContainsRune(manifest, '\r') || !bytes.Equal(manifest, textfile.Plain(manifest)):
		err = fmt.Errorf("%w\nits line ends or its encoding have been converted, as e-mail and Git can do; ask for the folder as a ZIP archive", err)
	}
	return result, err
}
