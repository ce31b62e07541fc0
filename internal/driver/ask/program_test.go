package ask

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMissingFolderIsNotBlamedOnTheProgram(t *testing.T) {
	p := Program{Command: os.Args[0], Dir: filepath.Join(t.TempDir(), "gone")}
	if _, _, err := p.Ask(t.Context(), nil, 1); !errors.Is(err, ErrNotStarted) || !strings.Contains(err.Error(), "gone, which is its cwd") {
		t.Errorf("got %v", err)
	}
}
