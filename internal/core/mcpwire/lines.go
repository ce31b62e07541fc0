package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

var byteOrderMark = []byte("\uFEFF")

// LineReader splits a stream into messages, one on each line.
type LineReader struct {
	in    *bufio.Reader
	limit int
}

// NewLineReader returns a reader of the lines in r.
func NewLineReader(r io.Reader) *LineReader {
	return &LineReader{in: bufio.NewReaderSize(r, 64<<10), limit: MaxMessage}
}

// Line is one line of a stream.
type Line struct {
	Text    []byte // the caller's to keep; nil if the line was past the limit
	skipped *outline
}

// Parse parses the line with [FromClient] or [FromServer]. A line past the
// limit gives [ErrTooLong], with the ID and Method that it had.
func (l Line) Parse(from func([]byte) (Message, *Error)) (Message, *Error) {
	if l.skipped != nil {
		return l.skipped.message(), ErrTooLong
	}
	return from(l.Text)
}

// Next returns the next line that is not blank. The last line needs no line
// break. A line past the limit is read to its end but not kept, so the stream
// stays usable.
func (r *LineReader) Next() (Line, error) {
	for {
		line, err := r.read()
		if err != nil && !errors.Is(err, io.EOF) {
			return Line{}, err
		}
		if line.skipped != nil || len(skipSpace(line.Text)) > 0 {
			return line, nil
		}
		if err != nil {
			return Line{}, err
		}
	}
}

func (r *LineReader) read() (Line, error) {
	var text pieces
	var skipped *outline
	for {
		piece, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if !more {
			piece = bytes.TrimRight(piece, "\r\n")
		}
		if skipped == nil && text.size+len(piece) > r.limit {
			skipped = new(outline)
			for _, earlier := range text.list {
				skipped.write(earlier)
			}
			text = pieces{}
		}
		switch {
		case skipped != nil:
			if skipped.write(piece); !more {
				return Line{skipped: skipped}, err
			}
		case more:
			text.add(piece)
		default:
			return Line{Text: bytes.TrimPrefix(text.finish(piece), byteOrderMark)}, err
		}
	}
}

// pieces gathers text of unknown length at twice its size, where a slice that
// grows would allocate five times as much.
type pieces struct {
	list [][]byte
	size int
}

func (p *pieces) add(piece []byte) {
	p.list = append(p.list, bytes.Clone(piece))
	p.size += len(piece)
}

func (p *pieces) finish(last []byte) []byte {
	if p.list == nil {
		return bytes.Clone(last)
	}
	return bytes.Join(append(p.list, last), nil)
}

// ReadBody reads an HTTP body that holds one message. Its length is negative
// if unknown. A body past the limit gives [ErrTooLong], and is not read on.
func ReadBody(body io.Reader, length int64) ([]byte, error) {
	var data []byte
	var err error
	switch {
	case length > MaxMessage:
		return nil, ErrTooLong
	case length >= 0:
		data = make([]byte, length)
		_, err = io.ReadFull(body, data)
	default:
		if data, err = io.ReadAll(io.LimitReader(body, MaxMessage+1)); len(data) > MaxMessage {
			return nil, ErrTooLong
		}
	}
	return bytes.TrimPrefix(data, byteOrderMark), err
}
