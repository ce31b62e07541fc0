package keys

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/driver/disk"
)

// CopyTo adds this ring's keys to another. It overwrites none, and brings back none
// of the ledger's that the other has retired.
func (r Ring) CopyTo(other Ring) error {
	files, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	private, privateErr := r.private()
	retired, retiredErr := other.Retired()
	if err := errors.Join(err, privateErr, retiredErr); err != nil {
		return err
	}
	for _, file := range files {
		path, extension := filepath.Join(string(r), file.Name()), filepath.Ext(file.Name())
		key := private[path]
		if extension != ".pem" && extension != ".pub" ||
			key != nil && slices.ContainsFunc(retired, func(k ledger.PublicKey) bool { return k.String() == key.String() }) {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		target := filepath.Join(string(other), file.Name())
		if there, err := os.ReadFile(target); err == nil && !bytes.Equal(there, data) {
			sum := sha256.Sum256(data)
			target = fmt.Sprintf("%s-%x%s", strings.TrimSuffix(target, extension), sum[:4], extension)
		}
		if err := disk.Create(target, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
