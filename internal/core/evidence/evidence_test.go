package evidence

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func TestHashesStandForAnyStretch(t *testing.T) {
	const size = 37
	var whole ledger.Tree
	var entries, hashes [size][]byte
	for i := range entries {
		entries[i] = fmt.Appendf(nil, `{"index":%d}`, i)
		hashes[i] = whole.Append(entries[i])
	}
	for from := range int64(size) {
		for to := from; to <= size; to++ {
			proof := NewProof(whole.Checkpoint())
			for i := int64(0); i < size; {
				line, n := Line{Entry: entries[i]}, int64(1)
				if from <= i && i < to {
					level := Level(i, to)
					n <<= level
					line = Line{Skip: n, Hash: tlog.Hash(hashes[i+n-1][level*tlog.HashSize:])}
				}
				if _, err := proof.Add(line); err != nil {
					t.Fatal(err)
				}
				i += n
			}
			if err := proof.Finish(); err != nil {
				t.Fatalf("without %d to %d: %v", from, to, err)
			}
		}
	}
	for _, n := range []int64{0, -1, 2, 3} {
		if whole.Skip(n, tlog.Hash{}) {
			t.Errorf("%d entries were taken for a subtree at %d", n, size)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add([]byte(`{"index":0}`), []byte("text\n<\u2028"))
	f.Add(bytes.TrimSpace(Line{Skip: 4}.Append(nil)), []byte{0xff})
	f.Add(bytes.TrimSpace(Line{Entry: []byte(`{"index":0}`), Payloads: []ledger.Payload{{Name: "note", Data: []byte("x")}}}.Append(nil)), []byte{})
	f.Fuzz(func(t *testing.T, text, data []byte) {
		if line, ok := parseLine(text); ok {
			_, _ = NewProof(ledger.Checkpoint{}).Add(line)
		}
		_, _ = NewReader(bytes.NewReader(text))
		written := Line{Entry: []byte(`{}`), Payloads: []ledger.Payload{{Name: "args", Data: data}}}.Append(nil)
		if line, ok := parseLine(written[:len(written)-1]); !ok || !bytes.Equal(line.Payloads[0].Data, data) || bytes.Count(written, []byte("\n")) != 1 {
			t.Errorf("%q is not read back", written)
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(Manifest{"man_a", 7, map[string][sha256.Size]byte{"report.json": {1}, "sources/a.json": {2}}}.Text())
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseManifest(text)
		for name := range m.Files {
			if err != nil || name[0] == '/' || bytes.Contains([]byte("/"+name+"/"), []byte("/../")) {
				t.Errorf("it lists %q", name)
			}
		}
	})
}
