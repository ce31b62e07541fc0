package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/setup"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

func clientIDs() (ids []string) {
	for _, c := range clientfile.Clients {
		ids = append(ids, c.ID)
	}
	return ids
}

// chooseFile finds the file that is meant. It never picks a project's by itself:
// that may have come with a repository, and init runs the commands in it.
func chooseFile(cmd *cobra.Command, args []string, mayAsk bool) (*clientfile.File, error) {
	if len(args) == 1 && !slices.Contains(clientIDs(), args[0]) {
		if _, err := os.Stat(args[0]); err != nil && !strings.ContainsAny(args[0], `./\`) {
			typed := args[0]
			if typed == "claude" { // which is as near to two
				typed = ""
			}
			return nil, fmt.Errorf("%q is no client and no file; %s", args[0], yamlfile.Suggest(typed, clientIDs()))
		}
		file, err := clientfile.Read(args[0])
		if extension := strings.ToLower(filepath.Ext(args[0])); err != nil && !strings.HasPrefix(extension, ".json") && extension != ".toml" {
			err = fmt.Errorf("%w\nif that is a server, put -- before the command that runs it", err)
		}
		return file, err
	}
	here, _ := os.Getwd()
	var found, empty []*clientfile.File
	var menu strings.Builder
	for _, place := range clientfile.Find(here) {
		if len(args) == 1 && place.Client.ID != args[0] {
			continue
		}
		var entries []clientfile.Entry
		file, err := clientfile.Read(place.Path)
		if err == nil {
			entries, err = file.Entries()
		}
		switch {
		case err != nil && len(args) == 1:
			return nil, err
		case err != nil:
			fmt.Fprintln(cmd.ErrOrStderr(), "proviso:", printable(err.Error()))
		case len(entries) > 0:
			found = append(found, file)
			fmt.Fprintf(&menu, "\n  %d. %-14s  %s (%s)", len(found), place.Client.Name, printable(place.Path), phrase.Count(len(entries), "server", "servers"))
		case len(args) == 1 && place.Project == "":
			empty = append(empty, file)
		}
	}
	switch {
	case len(found) == 0 && len(empty) > 0:
		return empty[0], nil
	case len(found) == 0:
		return nil, errors.New("found no client's file that has servers; name the file, or give one server's command, as in `proviso init -- npx -y SERVER`")
	case len(found) == 1 && found[0].Project == "":
		return found[0], nil
	case !mayAsk || !attended():
		return nil, fmt.Errorf("say which to set up, by its client's name or its path, as in `proviso init %s`:%s", shellWord(found[0].Path), &menu)
	}
	n, _ := strconv.Atoi(ask(cmd, fmt.Sprintf("These files have servers:%s\nWhich one? Its servers will be started. [1-%d] ", &menu, len(found))))
	if n < 1 || n > len(found) {
		return nil, no(errors.New("none was chosen, so nothing was changed"))
	}
	return found[n-1], nil
}

// chooseChanged finds the file whose change is to be undone.
func chooseChanged(args []string) (string, error) {
	files := setup.Changed()
	if len(args) == 1 {
		if !slices.Contains(clientIDs(), args[0]) {
			return args[0], nil
		}
		files = slices.DeleteFunc(files, func(path string) bool { return clientfile.PlaceOf(path).Client.ID != args[0] })
	}
	switch len(files) {
	case 0:
		return "", no(errors.New("there is nothing to undo: init has changed no such client's file under this account\n" +
			"after `proviso init -- COMMAND`, take the entry out of your client, and end its mandate with `proviso mandate revoke`"))
	case 1:
		return files[0], nil
	}
	return "", fmt.Errorf("say which to undo, as in `proviso init --undo %s`:\n  %s", shellWord(files[0]), strings.Join(files, "\n  "))
}
