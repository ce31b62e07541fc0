package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// ErrNoPin means that no gateway has seen a tool of that name.
var ErrNoPin = errors.New("no such tool has been seen")

// Pin is the definition that a tool was first seen with, or last accepted with.
type Pin struct {
	Tool    tool.Name
	Pinned  string
	Changed string    // what its server now says instead, if anything
	Since   time.Time // it has been so
}

// Change names the changed definition, so that accepting it accepts no later one.
func (p Pin) Change() string {
	if p.Changed == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(p.Changed))
	return fmt.Sprintf("%x", digest[:16])
}

func (q *session) pin(name tool.Name) (p Pin, found bool) {
	var since instant
	found = q.row(`SELECT pinned, changed, since FROM pins WHERE tool = $1`, args{string(name)}, &p.Pinned, &p.Changed, &since)
	p.Tool, p.Since = name, since.time()
	return p, found
}

// CheckPins returns the tools whose definitions differ from their pins. It
// records those that were just listed, and only compares those asked about again,
// or two gateways that see different versions would overwrite each other for ever.
func (s *Store) CheckPins(ctx context.Context, listed, again map[tool.Name][]byte) (changed map[tool.Name]bool, err error) {
	changed = map[tool.Name]bool{}
	var news []tool.Name
	err = s.read(ctx, func(q *session) error {
		for name, definition := range again {
			p, _ := q.pin(name)
			changed[name] = p.Pinned != string(definition)
		}
		for _, name := range slices.Sorted(maps.Keys(listed)) {
			if p, _ := q.pin(name); p.Pinned != string(listed[name]) || p.Changed != "" {
				news = append(news, name)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return changed, writeEach(s, news, func(t *tx, name tool.Name) { changed[name] = t.see(name, string(listed[name])) })
}

func (t *tx) see(name tool.Name, definition string) (changed bool) {
	p, found := t.pin(name)
	if !found {
		p.Pinned = definition
		t.savePin(p)
	}
	if definition == p.Pinned {
		definition = ""
	}
	if definition != p.Changed {
		p.Changed = definition
		t.savePin(p)
		t.append(ledger.Entry{Kind: ledger.Change, Tool: name, ID: p.Change()}, seal(ledger.Source, []byte(definition)))
	}
	return definition != ""
}

func (t *tx) savePin(p Pin) {
	t.exec(`INSERT INTO pins (tool, pinned, changed, since) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tool) DO UPDATE SET pinned = $2, changed = $3, since = $4`, string(p.Tool), p.Pinned, p.Changed, int64(at(t.now)))
}

// Pin returns one tool's pin, or [ErrNoPin].
func (s *Store) Pin(ctx context.Context, name tool.Name) (p Pin, err error) {
	err = s.read(ctx, func(q *session) error {
		var found bool
		if p, found = q.pin(name); !found {
			return fmt.Errorf("%w: %.80q", ErrNoPin, name)
		}
		return nil
	})
	return p, err
}

// Pins returns up to limit pins, by name, after the given one.
func (s *Store) Pins(ctx context.Context, after tool.Name, limit int) (pins []Pin, err error) {
	err = s.read(ctx, func(q *session) error {
		var p Pin
		var since instant
		q.each(`SELECT tool, pinned, changed, since FROM pins WHERE tool > $1 ORDER BY tool LIMIT $2`,
			args{string(after), limit}, []any{&p.Tool, &p.Pinned, &p.Changed, &since}, func() {
				p.Since = since.time()
				pins = append(pins, p)
			})
		return nil
	})
	return pins, err
}

// PinnedNames returns, by server, the bare names of the tools that have a pin.
func (s *Store) PinnedNames(ctx context.Context) (map[string][]string, error) {
	names := map[string][]string{}
	return names, s.read(ctx, func(q *session) error {
		var name tool.Name
		q.each(`SELECT tool FROM pins`, nil, []any{&name}, func() { names[name.Server()] = append(names[name.Server()], name.Bare()) })
		return nil
	})
}

// AcceptChange pins a tool's changed definition, if that is still the one named.
func (s *Store) AcceptChange(name tool.Name, change, by, note string) error {
	words := sealNote(note)
	return s.write(func(t *tx) error {
		if err := t.mayGive(); err != nil {
			return err
		}
		p, found := t.pin(name)
		switch {
		case !found:
			return fmt.Errorf("%w: %.80q", ErrNoPin, name)
		case p.Changed == "":
			return fmt.Errorf("%s is as it was pinned, so there is nothing to accept", name)
		case p.Change() != change:
			return fmt.Errorf("the change to %s is %s, not %.40q: read its diff again", name, p.Change(), change)
		}
		t.savePin(Pin{Tool: name, Pinned: p.Changed})
		t.append(ledger.Entry{Kind: ledger.Pin, Tool: name, ID: change, By: by}, words)
		return nil
	})
}
