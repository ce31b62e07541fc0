package postgres

import (
	"bytes"
	"errors"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proviso-gate/proviso/internal/driver/store/schema"
	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// The store's own tests run on this package too.

func FuzzEscape(f *testing.F) {
	for _, text := range []string{"", "plain é", "\x00", "\xff\xfe", "\uFFFD", "\U0010FF00", "\U0010FEFF\x00", "\xf4\x8f", "\xed\xa0\x80"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		stored := escape(text)
		if !utf8.Valid(stored) || bytes.IndexByte(stored, 0) >= 0 || unescape(string(stored)) != string(text) {
			t.Errorf("%q is stored as %q, and comes back as %q", text, stored, unescape(string(stored)))
		}
	})
}

func TestNoErrorHoldsThePassword(t *testing.T) {
	address := pgtest.Shared(t).Address
	for url, words := range map[string]string{
		"postgres://proviso:hunter2@ADDRESS/proviso":                               "password authentication failed",
		"postgres://proviso@ADDRESS/proviso?password=hunter2":                      "password authentication failed",
		"postgres://proviso:x@hunter2@ADDRESS/proviso":                             "%40",
		"postgres://proviso:1/hunter2@ADDRESS/proviso":                             "%2F",
		"postgres://proviso:1?hunter2@ADDRESS/proviso":                             "%3F",
		"postgres://proviso:%hunter2@ADDRESS/proviso":                              "%25",
		"postgres://proviso:hunter2/proviso":                                       "cannot be read",
		"postgres://proviso:hunter2@ADDRESS/x?sslmode=verify-ca&sslrootcert=/none": "TLS settings",
		"password=hunter2": "not a PostgreSQL URL",
	} {
		_, err := Open(t.Context(), strings.Replace(url, "ADDRESS", address, 1), Options{})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: %v; want %q", url, err, words)
		}
	}
}

func TestLookingForALedgerMakesNone(t *testing.T) {
	url := pgtest.New(t)
	for range 2 {
		if _, err := Open(t.Context(), url, Options{Existing: true}); !errors.Is(err, ErrEmpty) {
			t.Errorf("Open: %v", err)
		}
	}
}

func TestTranslate(t *testing.T) {
	got := translate("CREATE TABLE t (a INTEGER, b TEXT DEFAULT 'TEXT', c BLOB DEFAULT x'00') WITHOUT ROWID; -- it's a BLOB")
	if want := `CREATE TABLE t (a BIGINT, b TEXT COLLATE "C" DEFAULT 'TEXT', c BYTEA DEFAULT '\x00') ; -- it's a BLOB`; got != want {
		t.Errorf("got %s", got)
	}
}

// [answers] knows what a statement changes by the one table that it names.
func TestNoWriteReachesASecondTable(t *testing.T) {
	hidden := regexp.MustCompile(`(?im)^[^-]*\b(VIEW|TRIGGER|REFERENCES)\b`)
	files, err := fs.Glob(schema.Migrations, "*.sql")
	for _, name := range files {
		if script, _ := fs.ReadFile(schema.Migrations, name); hidden.Match(script) {
			t.Errorf("%s has a view, a trigger or a foreign key", name)
		}
	}
	if err != nil || len(files) == 0 {
		t.Errorf("no migrations: %v", err)
	}
}
