package verify_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/verify"
)

// pack archives a report's files under a prefix, and then empty ones with more names.
func pack(prefix string, more ...string) []byte {
	var data bytes.Buffer
	w, files := zip.NewWriter(&data), must(folder(export(story()), nil))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(must(w.Create(prefix + name)).Write(files[name].Data))
	}
	for _, name := range more {
		must(w.Create(name))
	}
	must(0, w.Close())
	return data.Bytes()
}

func checkArchive(data []byte) error {
	return errorOf(verify.Report(must(zip.NewReader(bytes.NewReader(data), int64(len(data)))), key.String()))
}

func TestArchiveAsADesktopPacksIt(t *testing.T) {
	if err := checkArchive(pack("incident/", "incident/", "__MACOSX/incident/._report.json")); err != nil {
		t.Error(err)
	}
	if err := checkArchive(pack("incident/", "ledger.pub")); err == nil || errors.Is(err, verify.ErrInvalid) || !strings.Contains(err.Error(), `the report in "incident"`) {
		t.Errorf("with a key beside the folder: %v", err)
	}
	invalid(t, checkArchive(pack("incident/", "incident/summary.html")), "was not signed")
}

func TestDamagedArchiveIsInvalid(t *testing.T) {
	invalid(t, checkArchive(pack("", "report.json")), "duplicate")
	data, caught := pack(""), 0
	for i := 0; i < len(data); i += 3 {
		changed := bytes.Clone(data)
		changed[i] ^= 1 << (i % 8)
		archive, err := zip.NewReader(bytes.NewReader(changed), int64(len(changed)))
		if err != nil {
			continue
		}
		// Some bytes, such as dates, are no part of any file.
		if _, err := verify.Report(archive, key.String()); errors.Is(err, verify.ErrInvalid) {
			caught++
		} else if err != nil {
			t.Fatalf("with byte %d changed: %v", i, err)
		}
	}
	if caught < len(data)/6 {
		t.Errorf("only %d changes were caught", caught)
	}
}
