package setup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/disk"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// Apply carries the plan out. The client's file comes last, so that after any
// failure the client still has its servers.
func (p *Plan) Apply(ctx context.Context) (err error) {
	if p.deployment == nil {
		err = p.rewrite()
	} else if err = p.deployment.save(); err == nil && len(p.Doors) > 0 {
		err = asOperator(ctx, p.deployment.config, p.options.Operator, func(op *client.Operator, state *gateway.State) error {
			return errors.Join(p.admit(ctx, op), p.pin(ctx, state))
		})
	}
	p.Applied = err == nil
	return err
}

func (d *deployment) save() error {
	files := []*draft{d.secretsFile, d.configFile, d.policyFile} // each is of use without those after it
	for _, file := range files {
		if file.changed && file.stale() {
			return changedMeanwhile(file.path)
		}
	}
	if _, err := os.Stat(d.config.State); err != nil {
		if err := disk.Replace(filepath.Join(d.config.State, ".gitignore"), []byte("*\n"), 0o600); err != nil {
			return fmt.Errorf("cannot make the state (%w); run init in a folder that you can write", err)
		}
	}
	for _, file := range files {
		if file.changed {
			if err := file.save(); err != nil {
				return fmt.Errorf("cannot write %s: %w", file.path, err)
			}
		}
	}
	return nil
}

func asOperator(ctx context.Context, config *gateway.Config, name string, use func(*client.Operator, *gateway.State) error) error {
	state, err := gateway.OpenState(ctx, config)
	if err != nil {
		return err
	}
	op, err := client.NewOperator(gateway.Local(config, state, gateway.Options{Log: slog.New(slog.DiscardHandler)}, name))
	if err == nil {
		err = use(op, state)
	}
	return errors.Join(err, state.Close())
}

// admit grants the mandates and hands them to the client. It leaves none in
// force that no entry has.
func (p *Plan) admit(ctx context.Context, op *client.Operator) (err error) {
	for i := 0; i < len(p.Doors) && err == nil; i++ {
		err = p.Doors[i].grant(ctx, op)
	}
	if err == nil && p.File != "" {
		err = p.rewrite()
	}
	failed := err != nil
	for _, d := range p.Doors {
		unused := d.replaces
		if failed {
			unused = d
		}
		if unused != nil && unused.Mandate != "" {
			err = errors.Join(err, revoke(ctx, op, unused.Mandate))
		}
	}
	return err
}

func revoke(ctx context.Context, op *client.Operator, id string) error {
	if _, err := op.Revoke(ctx, id, client.Remark{Note: "init: no client's entry has it now"}); !isUnknown(err) {
		return err
	}
	return nil
}

func isUnknown(err error) bool {
	e, ok := errors.AsType[*client.Error](err)
	return ok && e.Code == client.CodeNotFound
}

func (d *Door) grant(ctx context.Context, op *client.Operator) error {
	if d.replaces != nil {
		// A wider mandate must not be a way round a freeze or a revocation.
		switch old, err := op.Mandate(ctx, d.replaces.Mandate); {
		case isUnknown(err): // the state is a new one
		case err != nil:
			return err
		case old.Status != "active":
			return fmt.Errorf("the client's mandate %s is %s, and init will not replace it; to start afresh, run `proviso init --undo` first", old.ID, old.Status)
		}
	}
	terms := client.Terms{Name: d.mandateName}
	for _, server := range d.Servers {
		terms.Tools = append(terms.Tools, server+"/**")
	}
	m, err := op.Grant(ctx, terms)
	d.Mandate = m.ID
	d.setToken(m.Token)
	return err
}

// pin holds each tool to the definition that its starter rule was chosen by.
func (p *Plan) pin(ctx context.Context, state *gateway.State) error {
	definitions := map[tool.Name][]byte{}
	for _, m := range p.Moved() {
		server, _, _ := p.deployment.config.Server(m.Server)
		for _, t := range m.probed.Tools {
			if server.Pinned {
				definitions[tool.Join(m.Server, t.Name.Bare())] = t.Pin()
			}
		}
	}
	_, err := state.CheckPins(ctx, definitions, nil)
	return err
}

// rewrite reads the client's file again, since a client that runs writes to it too.
func (p *Plan) rewrite() error {
	file, err := clientfile.Read(p.File)
	if err != nil {
		return err
	}
	info, err := os.Stat(p.File)
	if err != nil {
		return err
	}
	before := file.Bytes()
	if err := p.edit(file); err != nil {
		return err
	}
	s := step{Config: p.options.Config, Mode: info.Mode().Perm(), After: digest(file.Bytes()), Doors: p.Doors}
	if p.deployment == nil {
		s.Config = ""
	}
	for _, d := range p.Doors {
		d.Digest = digest(file.Value(d.Keys, d.Name))
	}
	for _, m := range p.Moved() {
		s.Moved = append(s.Moved, movedEntry{m.entry.Keys, m.Name})
	}
	if p.Backup, err = p.record.add(s, before); err != nil {
		return fmt.Errorf("cannot back up %s, so it is left as it is: %w", p.File, err)
	}
	if err := disk.Replace(p.File, file.Bytes(), s.Mode&0o700); err != nil { // it now holds a token
		return fmt.Errorf("cannot write %s, so it is left as it is: %w", p.File, err)
	}
	return nil
}
