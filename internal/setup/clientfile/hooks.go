package clientfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Above returns the places from which a client that works in a folder may take
// servers, whether or not they exist.
func Above(id, folder string) []Place {
	places := slices.DeleteFunc(userPlaces(runtime.GOOS), func(p Place) bool { return p.Client.ID != id })
	for below := ""; len(places) > 0 && folder != below; below, folder = folder, filepath.Dir(folder) {
		places = append(places, Place{places[0].Client, filepath.Join(folder, places[0].Client.project), folder})
	}
	return places
}

// HookFile returns the user's file that has a client's hooks, which is JSON for all.
func HookFile(id string) (string, error) {
	home, err := os.UserHomeDir()
	return map[string]string{
		claudeCode.ID: filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json"),
		codex.ID:      filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "hooks.json"),
		gemini.ID:     filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), gemini.project),
	}[id], err
}

// ReadHooks reads a copy of such a file. One that is not there is empty.
func ReadHooks(path string) (*File, error) {
	place := Place{Client: unknown, Path: path}
	f, err := ReadAs(place, path)
	if errors.Is(err, fs.ErrNotExist) {
		return parse(place, []byte("{\n}\n"))
	}
	if err == nil && strings.TrimSpace(f.Body) == "" {
		f.Body = "{\n}\n"
	}
	return f, err
}

var hooksKey = []string{"hooks"}

// Hooks returns an event's groups.
func (f *File) Hooks(event string) []any {
	groups, _ := f.Value(hooksKey, event).([]any)
	return groups
}

// AddHook puts a group last among an event's, since Codex knows those that it trusts by their places.
func (f *File) AddHook(event string, group any) error {
	if f.Value(hooksKey, event) == nil {
		return f.Add(hooksKey, event, []any{group})
	}
	list, items, err := f.list(event)
	if err != nil {
		return err
	}
	outer := indentAt(f.Body, list.StartOffset)
	at, lead, indent := list.StartOffset+1, "", outer+"  "
	if len(items) > 0 {
		at, lead, indent = items[len(items)-1].EndOffset, ",", indentAt(f.Body, items[0].StartOffset)
	}
	source, err := spellJSON(group, indent, cmp.Or(strings.TrimPrefix(indent, outer), "  "))
	return f.accept(f.Body[:at]+WithLineEnds(lead+"\n"+indent+source, f.Body)+f.Body[at:], err, hooksKey, event, true)
}

// RemoveHook takes out the group at an index, and the event if that was its last.
func (f *File) RemoveHook(event string, i int) error {
	list, items, err := f.list(event)
	if err != nil {
		return err
	}
	if len(items) == 1 {
		return f.Remove(hooksKey, event)
	}
	// Comments around it stay.
	comma := items[max(0, i-1)].EndOffset + len(items[max(0, i-1)].AfterExtra)
	before, after := f.Body[:items[i].StartOffset], f.Body[items[i].EndOffset:]
	if i == 0 {
		after = strings.TrimLeft(f.Body[items[i].EndOffset:comma]+f.Body[comma+1:list.EndOffset], " \t\r\n") + f.Body[list.EndOffset:]
	} else if between := f.Body[comma+1 : items[i].StartOffset]; strings.TrimSpace(between) == "" {
		before = f.Body[:comma]
	} else {
		before = f.Body[:comma] + between
	}
	return f.accept(before+after, nil, hooksKey, event, true)
}

func (f *File) list(event string) (list hujson.Value, items []hujson.Value, err error) {
	_, members, _, err := objectAt(f.Body, hooksKey)
	if err != nil {
		return list, nil, f.mistake(err)
	}
	for _, m := range members {
		if array, is := m.Value.Value.(*hujson.Array); is && nameOf(m) == event {
			return m.Value, array.Elements, nil
		}
	}
	return list, nil, f.mistake(fmt.Errorf("hooks.%s is not a list", event))
}
