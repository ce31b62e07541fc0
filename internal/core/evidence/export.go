// Package evidence is the form in which a ledger leaves the gateway to be
// checked: an export in JSON Lines, and a signed manifest of a report's files.
package evidence

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

const (
	exportFormat  = "proviso-ledger"
	actionFormat  = "proviso-action" // the same, with only the entries about one action
	exportVersion = 1
	// MaxLine is the most bytes in a line of an export, payloads included.
	MaxLine = 512 << 20
)

// ErrNewer means that evidence is of a version that this program cannot judge.
var ErrNewer = errors.New("a newer Proviso wrote this: upgrade Proviso to check it")

// Flaw says that evidence is not what was signed, or does not show what it claims.
func Flaw(format string, args ...any) error {
	return &ledger.FlawError{Problem: fmt.Sprintf(format, args...)}
}

type header struct {
	Format     string `json:"format"`
	Version    int    `json:"version"`
	Checkpoint string `json:"checkpoint"`
}

// Header returns the first line of an export of the ledger up to a signed checkpoint.
func Header(checkpoint []byte) []byte { return firstLine(exportFormat, checkpoint) }

func firstLine(format string, checkpoint []byte) []byte {
	line, _ := json.Marshal(header{format, exportVersion, string(checkpoint)}, jsontext.AllowInvalidUTF8(true)) // it cannot fail
	return append(line, '\n')
}

// Line is an entry, or else the joint hash of Skip entries that are left out.
// An export's lines cover the ledger from left to right, so together they are
// the proof of every entry among them.
type Line struct {
	Entry    []byte
	Payloads []ledger.Payload
	Skip     int64
	Hash     tlog.Hash
}

type payload struct {
	Name   ledger.PayloadName `json:"name"`
	Salt   string             `json:"salt"`
	Text   string             `json:"text,omitzero"`
	Base64 []byte             `json:"base64,omitzero"` // for what is not UTF-8
}

// Append adds the line, with its line break.
func (l Line) Append(to []byte) []byte {
	if l.Entry == nil {
		return fmt.Appendf(to, `{"skip":%d,"hash":"%s"}`+"\n", l.Skip, l.Hash)
	}
	to = append(append(to, `{"entry":`...), l.Entry...) // by hand, since these very bytes are hashed
	payloads := make([]payload, len(l.Payloads))
	for i, p := range l.Payloads {
		if payloads[i] = (payload{Name: p.Name, Salt: hex.EncodeToString(p.Salt[:]), Base64: p.Data}); utf8.Valid(p.Data) {
			payloads[i].Text, payloads[i].Base64 = string(p.Data), nil
		}
	}
	if len(payloads) > 0 {
		encoded, _ := json.Marshal(payloads, jsontext.AllowInvalidUTF8(true)) // it cannot fail
		to = append(append(to, `,"payloads":`...), encoded...)
	}
	return append(to, "}\n"...)
}

// parseLine accepts only the one spelling that [Line.Append] gives.
func parseLine(text []byte) (l Line, ok bool) {
	var read struct {
		Entry    jsontext.Value `json:"entry"`
		Payloads []payload      `json:"payloads"`
		Skip     int64          `json:"skip"`
		Hash     tlog.Hash      `json:"hash"`
	}
	if json.Unmarshal(text, &read) != nil {
		return l, false
	}
	l = Line{Entry: read.Entry, Skip: read.Skip, Hash: read.Hash}
	for _, p := range read.Payloads {
		whole := ledger.Payload{Name: p.Name, Data: append(p.Base64, p.Text...)}
		salt, _ := hex.DecodeString(p.Salt) // a wrong one is not spelt back
		copy(whole.Salt[:], salt)
		l.Payloads = append(l.Payloads, whole)
	}
	return l, spelt(text, l.Append(nil))
}

func spelt(text, line []byte) bool { return bytes.Equal(text, line[:len(line)-1]) }

// Reader reads an export. What is wrong with the export itself is a [*ledger.FlawError].
type Reader struct {
	Checkpoint ledger.Checkpoint
	Signer     ledger.PublicKey

	lines  *bufio.Scanner
	number int
}

// NewReader reads the first line, whose checkpoint one of the keys must have signed.
func NewReader(from io.Reader, keys ...ledger.PublicKey) (*Reader, error) {
	return newReader(exportFormat, from, keys)
}

func newReader(format string, from io.Reader, keys []ledger.PublicKey) (*Reader, error) {
	r := &Reader{lines: bufio.NewScanner(from)}
	r.lines.Buffer(make([]byte, 64<<10), MaxLine)
	text, err := r.text()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var h header
	switch {
	case bytes.IndexByte(text, 0) >= 0 && bytes.IndexByte(text, 0) < 4:
		return nil, Flaw("it is not in UTF-8, as when PowerShell's > has saved it as UTF-16: export it again with --out FILE")
	case IsActionProof(text) != (format == actionFormat):
		return nil, Flaw("an export of a ledger and the proof of one action are checked in different ways, and this is not a %s file", format)
	case json.Unmarshal(text, &h) != nil || h.Format != format:
		return nil, Flaw("its first line is not that of a ledger's export; if it is one file of a report, the whole folder is needed")
	}
	if _, r.Signer, err = ledger.OpenExact("checkpoint", []byte(h.Checkpoint), keys...); err == nil {
		r.Checkpoint, err = r.Signer.Open([]byte(h.Checkpoint))
	}
	switch {
	case err != nil:
		return nil, untrusted("its checkpoint", []byte(h.Checkpoint), keys, err)
	case h.Version > exportVersion:
		return nil, ErrNewer
	case !spelt(text, firstLine(format, []byte(h.Checkpoint))):
		return nil, Flaw("its first line was changed")
	}
	return r, nil
}

// Each visits the remaining lines, and ends at the first error.
func (r *Reader) Each(visit func(Line) error) error {
	for {
		text, err := r.text()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, ok := parseLine(text)
		if !ok {
			return Flaw("line %d was changed, reformatted or cut short", r.number)
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

// text passes over what an editor adds: a byte order mark, \r and empty lines.
func (r *Reader) text() ([]byte, error) {
	for r.lines.Scan() {
		text := r.lines.Bytes()
		if r.number++; r.number == 1 {
			text = bytes.TrimPrefix(text, []byte("\uFEFF"))
		}
		if len(text) > 0 {
			return text, nil
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, Flaw("line %d is past the limit of %d MiB", r.number+1, MaxLine>>20)
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}
