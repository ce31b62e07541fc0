package lab

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/phrase"
)

// MaxRow is the longest row of a CSV file, in bytes.
const MaxRow = 1 << 20

const (
	headerLines = 32 // how far down the header may be
	separators  = ",;\t|"
)

var errLongRow = fmt.Errorf("a row is longer than the limit of %d MiB; look for a quote that is never closed", MaxRow>>20)

// sheet reads CSV as spreadsheets save it.
type sheet struct {
	columns []string
	comma   rune
	csv     *csv.Reader
	source  *rowSource
	above   int // lines before the header
}

// row is a sheet's cells, one for each column.
type row struct {
	line  int
	cells []string
}

// newSheet takes for the header the line near the top, and the separator, that
// give the most wanted columns. Titles and notes above it are passed over.
func newSheet(in *bufio.Reader, wanted func(column string) bool) (*sheet, error) {
	s := &sheet{source: &rowSource{in: in}}
	in = bufio.NewReaderSize(s.source, MaxRow)
	head, err := in.Peek(MaxRow)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")) || bytes.IndexByte(head, 0) >= 0 {
		return nil, errors.New("it is not text; save it as CSV or JSON Lines")
	}
	commas, most, start, offset, number := separators, -1, 0, 0, 0
	for line := range bytes.Lines(head) {
		text := strings.Trim(string(line), "\ufeff\r\n")
		if said, ok := strings.CutPrefix(strings.ToLower(strings.Trim(text, `"`)), "sep="); ok && said != "" {
			commas, text = said[:1], ""
		}
		for _, comma := range commas {
			cells, _ := newCSV(strings.NewReader(text), comma).Read()
			cells = trimCells(cells)
			// Among equals, the separator that splits the line is the right one.
			n := 2*len(slices.DeleteFunc(slices.Clone(cells), func(c string) bool { return !wanted(c) })) + min(len(cells)-1, 1)
			if len(cells) > 0 && n > most && (number == s.above || n/2 > most/2 || most < 1) {
				most, start, s.above, s.comma, s.columns = n, offset, number, comma, cells
			}
		}
		if offset, number = offset+len(line), number+1; number == headerLines {
			break
		}
	}
	if s.columns == nil {
		return nil, errors.New("it has no header; start it with the names of the columns")
	}
	_, _ = in.Discard(start) // which Peek has read
	_, _ = in.ReadSlice('\n')
	s.above++
	s.csv = newCSV(in, s.comma)
	return s, nil
}

func newCSV(r io.Reader, comma rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.ReuseRecord, c.TrimLeadingSpace = comma, -1, true, comma != '\t'
	return c
}

// trimCells removes the space around each cell, and the empty cells at the end.
func trimCells(cells []string) []string {
	for i, c := range cells {
		cells[i] = strings.TrimSpace(strings.TrimPrefix(c, "\ufeff"))
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// next returns the next row that is not blank, which lasts until the next call.
// It ends with io.EOF.
func (s *sheet) next() (row, error) {
	for {
		s.source.read = 0
		cells, err := s.csv.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return row{}, fmt.Errorf("line %d: %w; put the cell in quotes, and double each quote in it", s.above+bad.StartLine, bad.Err)
		} else if err != nil {
			return row{}, err
		}
		line, _ := s.csv.FieldPos(0)
		written := len(cells)
		cells = trimCells(cells)
		switch {
		case len(cells) == 0 || slices.Equal(cells, s.columns): // files that were joined repeat the header
			continue
		case len(cells) > len(s.columns) || written < len(s.columns):
			return row{}, fmt.Errorf("line %d has %s, and the header has %d; put a cell that holds %q in quotes, and remove notes and totals",
				s.above+line, phrase.Count(written, "cell", "cells"), len(s.columns), s.comma)
		}
		return row{s.above + line, cells[:len(s.columns)]}, nil
	}
}

// rowSource bounds what one row may take, and turns a lone carriage return,
// which Excel for the Mac ends lines with, into a line feed.
type rowSource struct {
	in   *bufio.Reader
	read int
}

func (s *rowSource) Read(p []byte) (int, error) {
	if s.read > MaxRow {
		return 0, errLongRow
	}
	n, err := s.in.Read(p[:min(len(p), 64<<10)])
	s.read += n
	for rest := p[:n]; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return n, err
		}
		after := rest[i+1:]
		if len(after) == 0 {
			after, _ = s.in.Peek(1)
		}
		if len(after) == 0 || after[0] != '\n' {
			rest[i] = '\n'
		}
		rest = rest[i+1:]
	}
}
