package lab

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"

	"github.com/proviso-gate/proviso/internal/core/textfile"
)

// MaxLine is the longest line of input, in bytes.
const MaxLine = 64 << 20

var errLongLine = fmt.Errorf("it is longer than the limit of %d MiB", MaxLine>>20)

// lineReader reads the lines of a text file as people save it.
type lineReader struct {
	in     *bufio.Reader
	number int // of the latest line
	buffer []byte
}

// newLineReader reads UTF-8, or the UTF-16 that PowerShell's > writes.
func newLineReader(r io.Reader) (*lineReader, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	head, err := in.Peek(2)
	switch {
	case errors.Is(err, io.EOF):
		in = bufio.NewReader(bytes.NewReader(head)) // a terminal would wait for a second end
	case err != nil:
		return nil, err
	case textfile.Encoding(head) != encoding.Nop:
		in = bufio.NewReader(textfile.Encoding(head).NewDecoder().Reader(in))
	}
	return &lineReader{in: in}, nil
}

// next returns the next line that is not blank, which lasts until the next call.
// After errLongLine the reader can go on. It ends with io.EOF.
func (l *lineReader) next() ([]byte, error) {
	for l.in != nil {
		l.number++
		l.buffer = l.buffer[:0]
		err, long := bufio.ErrBufferFull, false
		for errors.Is(err, bufio.ErrBufferFull) {
			var chunk []byte
			chunk, err = l.in.ReadSlice('\n')
			if long = long || len(l.buffer)+len(chunk) > MaxLine; !long {
				l.buffer = append(l.buffer, chunk...)
			}
		}
		if errors.Is(err, io.EOF) {
			l.in = nil
		} else if err != nil {
			return nil, err
		}
		if long {
			return nil, errLongLine
		}
		// Files that were joined have a byte order mark at each seam.
		if line := bytes.TrimSpace(bytes.TrimLeft(l.buffer, "\ufeff")); len(line) > 0 {
			return line, nil
		}
	}
	return nil, io.EOF
}

// flushingReader sends out what has been written before each read, which may
// block. So a program can ask one line and wait for its answer.
type flushingReader struct {
	io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
