package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// Undone says what [Undo] did.
type Undone struct {
	File     string   `json:"file"`
	Restored []string `json:"restored"`
	Revoked  []string `json:"revoked"`
	Warnings []string `json:"warnings"`
}

// Undo gives a client its servers back, and revokes the mandates that init
// granted it. It keeps what has been changed in the file since.
func Undo(ctx context.Context, path, operator string) (*Undone, error) {
	file, err := clientfile.Read(path)
	if err != nil {
		return nil, err
	}
	r, err := readRecord(file.Path)
	if err != nil {
		return nil, err
	}
	if len(r.Steps) == 0 {
		return nil, fmt.Errorf("init has not changed %s, so there is nothing to undo", file.Path)
	}
	info, err := os.Stat(file.Path)
	if err != nil {
		return nil, err
	}
	u, mode := &Undone{File: file.Path}, info.Mode().Perm()
	for _, s := range slices.Backward(r.Steps) {
		earlier, err := clientfile.ReadAs(file.Place, s.Backup)
		if err != nil {
			return nil, fmt.Errorf("the backup %s is gone or damaged, so init cannot undo; edit %s by hand", s.Backup, file.Path)
		}
		if digest(file.Bytes()) == s.After {
			file, mode = earlier, s.Mode
		} else if err := u.reverse(s, file, earlier); err != nil {
			return nil, err
		}
		for _, m := range slices.Backward(s.Moved) {
			if clientfile.Same(file.Value(m.Keys, m.Name), earlier.Value(m.Keys, m.Name)) {
				u.Restored = slices.Insert(u.Restored, 0, m.Name)
			}
		}
	}
	if err := disk.Replace(file.Path, file.Bytes(), mode); err != nil {
		return nil, fmt.Errorf("cannot write %s, so it is left as it is: %w", file.Path, err)
	}
	for _, s := range r.Steps {
		if err := u.revoke(ctx, s, operator); err != nil {
			u.Warnings = append(u.Warnings, fmt.Sprintf("A mandate that init granted may still be in force (%v); see `proviso mandate list`.", err))
		}
	}
	if len(u.Warnings) > 0 {
		return u, os.Remove(filepath.Join(r.dir, recordName))
	}
	return u, os.RemoveAll(r.dir) // the backups have secrets, and are of no more use
}

// reverse undoes a step entry by entry.
func (u *Undone) reverse(s step, file, earlier *clientfile.File) error {
	for _, m := range slices.Backward(s.Moved) {
		if now := file.Value(m.Keys, m.Name); now == nil {
			if err := file.Restore(earlier, m.Keys, m.Name); err != nil {
				return err
			}
		} else if !clientfile.Same(now, earlier.Value(m.Keys, m.Name)) {
			u.Warnings = append(u.Warnings, fmt.Sprintf("The file has a new %s, which stays. The old one is in %s.", m.Name, s.Backup))
		}
	}
	for _, d := range s.Doors {
		if entry := (clientfile.Entry{Value: file.Value(d.Keys, d.Name)}); entry.IsGateway("") {
			if err := file.Remove(d.Keys, d.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *Undone) revoke(ctx context.Context, s step, operator string) error {
	if s.Config == "" {
		return nil
	}
	config, err := gateway.LoadConfig(s.Config)
	if err != nil {
		return err
	}
	if state, err := gateway.OpenUsedState(ctx, config); errors.Is(err, gateway.ErrNoState) {
		return nil
	} else if err == nil {
		_ = state.Close() // it was only looked for
	}
	return asOperator(ctx, config, operator, func(op *client.Operator, _ *gateway.State) (err error) {
		for _, d := range s.Doors {
			if err = errors.Join(err, revoke(ctx, op, d.Mandate)); err == nil {
				u.Revoked = append(u.Revoked, d.Mandate)
			}
		}
		return err
	})
}
