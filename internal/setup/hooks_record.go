package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

const tokenSuffix = ".token"

// hookRecord is what init has done for one host. The token lies beside it.
type hookRecord struct {
	Version int      `json:"version"`
	File    string   `json:"file"` // empty if init has done nothing
	Config  string   `json:"config,omitzero"`
	Gateway string   `json:"gateway,omitzero"`
	Mandate string   `json:"mandate,omitzero"` // if init granted it
	Command []string `json:"command"`
	Before  []byte   `json:"before"` // the file without the hooks
	Made    bool     `json:"made"`   // there was no file
	After   string   `json:"after"`  // the digest of the file that init wrote

	path, tokenFile string
}

func readHookRecord(host *hook.Host) (*hookRecord, error) {
	dir, err := recordsFolder()
	if err != nil {
		return nil, err
	}
	base := filepath.Join(filepath.Dir(dir), "hooks", host.ID)
	r := &hookRecord{Version: 1, path: base + ".json", tokenFile: base + tokenSuffix}
	data, err := os.ReadFile(r.path)
	if !errors.Is(err, fs.ErrNotExist) && (err != nil || json.Unmarshal(data, r) != nil || r.Version != 1 || len(r.Command) == 0) {
		return nil, fmt.Errorf("cannot read %s; delete it, and run `proviso init --hooks %s` again", r.path, host.ID)
	}
	return r, nil
}

// ReadToken reads a file that holds one token.
func ReadToken(path string) (string, error) {
	raw, err := gateway.ReadFile("token's file", path)
	if err != nil {
		return "", err
	}
	text, err := clientfile.Decode(path, raw)
	if words := strings.Fields(text.Body); err == nil && len(words) == 1 {
		return words[0], nil
	}
	return "", fmt.Errorf("%s must hold a mandate's token and nothing else", path)
}

// UndoHooks takes a host's hooks out, and revokes the mandate that init granted them.
// It keeps what has been changed in the file since. Without hooks it returns nil.
func UndoHooks(ctx context.Context, host *hook.Host, operator string) (*Undone, error) {
	r, err := readHookRecord(host)
	if err != nil || r.File == "" {
		return nil, err
	}
	file, err := clientfile.ReadHooks(r.File)
	if err != nil {
		return nil, err
	}
	info, gone := os.Stat(r.File)
	switch untouched := digest(file.Bytes()) == r.After; {
	case gone != nil:
	case untouched && r.Made:
		err = os.Remove(r.File)
	case untouched:
		err = disk.Replace(r.File, r.Before, info.Mode().Perm())
	default:
		if err = setHooks(file, host, nil); err == nil {
			err = disk.Replace(r.File, file.Bytes(), info.Mode().Perm())
		}
	}
	if err != nil {
		return nil, err
	}
	u := &Undone{File: r.File}
	if strings.Contains(file.Body, filepath.Base(r.tokenFile)) && digest(file.Bytes()) != r.After {
		u.Warnings = append(u.Warnings, "A hook of Proviso's shares its group with another, so it stays, and will refuse every call. Remove it by hand.")
	}
	if err := u.revoke(ctx, step{Config: r.Config, Doors: []*Door{{Mandate: r.Mandate}}}, operator); err != nil {
		u.Warnings = append(u.Warnings, fmt.Sprintf("The mandate %s may still be in force (%v); see `proviso mandate list`.", r.Mandate, err))
	}
	_ = os.Remove(r.tokenFile) // which may be gone already
	return u, os.Remove(r.path)
}
