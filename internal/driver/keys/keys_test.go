package keys_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/proviso-gate/proviso/internal/driver/keys"
)

func TestRacersGetOnePrivateKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "ledger.pem")
	got := make([]ed25519.PrivateKey, 16)
	var racers sync.WaitGroup
	for i := range got {
		racers.Go(func() {
			var err error
			if got[i], err = keys.LoadOrCreate(path); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	for _, key := range got {
		if !key.Equal(got[0]) {
			t.Fatal("two racers got different keys")
		}
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder holds %v, want only the key", files)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key's mode is %v, want 0600", info.Mode())
	}
}

func TestADamagedKeyIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.pem")
	if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := keys.LoadOrCreate(path); err == nil {
		t.Error("a damaged key loaded")
	}
	if text, _ := os.ReadFile(path); string(text) != "damaged" {
		t.Error("the damaged key was overwritten")
	}
}

func TestAKeyThatPowerShellSavedLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.pem")
	want, err := keys.LoadOrCreate(path)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	if err := os.WriteFile(path, saved, 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := keys.Load(path); err != nil || !want.Equal(got) {
		t.Errorf("it is another key, or none: %v", err)
	}
}
