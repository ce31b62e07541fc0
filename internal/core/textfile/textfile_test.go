package textfile_test

import (
	"testing"

	"github.com/proviso-gate/proviso/internal/core/textfile"
)

func TestEachWayOfSaving(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8":                "aé😀",
		"Notepad's UTF-8":      "\uFEFFaé😀",
		"two files joined":     "\uFEFFa\uFEFFé😀",
		"PowerShell's >":       "\xff\xfea\x00\xe9\x00\x3d\xd8\x00\xde",
		"that, without a mark": "a\x00\xe9\x00\x3d\xd8\x00\xde",
		"big-endian":           "\xfe\xff\x00a\x00\xe9\xd8\x3d\xde\x00",
		"that, also unmarked":  "\x00a\x00\xe9\xd8\x3d\xde\x00",
	} {
		if got := string(textfile.Plain([]byte(saved))); got != "aé😀" {
			t.Errorf("%s: got %q", name, got)
		}
		whole, _ := textfile.Decode([]byte(saved))
		if got, err := textfile.Encoding([]byte(saved)).NewDecoder().String(saved); err != nil || got != whole {
			t.Errorf("%s: as a stream it is %q (%v), and whole %q", name, got, err, whole)
		}
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for _, saved := range []string{"a\xe9b", "a\x00b", "a\x00\x3d\xd8b\x00"} {
		if text, whole := textfile.Decode([]byte(saved)); text != "a" || whole {
			t.Errorf("%q: got %q, whole: %v", saved, text, whole)
		}
		if got := string(textfile.Plain([]byte(saved))); got != saved {
			t.Errorf("%q became %q", saved, got)
		}
	}
}
