package wasm

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// MaxEntries bounds each list in a module, and its element segments together.
// An entry can take a hundred times more room in memory than in the file.
const MaxEntries = 1 << 18

// A reader keeps its first error, and gives zeros from then on.
type reader struct {
	data []byte // up to the end of the part being read
	at   int
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("at byte %d: %s", r.at, fmt.Sprintf(format, args...))
	}
}

func (r *reader) more() bool { return r.err == nil && r.at < len(r.data) }

func (r *reader) byte() byte {
	if !r.more() {
		r.fail("the data ends too early")
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *reader) take(n int) []byte {
	if r.err != nil || n > len(r.data)-r.at {
		r.fail("the data ends too early")
		return nil
	}
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

// fixed reads a little-endian number of n bytes.
func (r *reader) fixed(n int) int64 {
	var b [8]byte
	copy(b[:], r.take(n))
	return int64(binary.LittleEndian.Uint64(b[:]))
}

func (r *reader) u32() (n uint32) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			r.fail("a number does not fit in 32 bits")
			return 0
		}
		n |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
}

func (r *reader) signed(bits int) (n int64) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		last := int64(int8(b<<1) >> 1)
		if left := bits - shift; left <= 7 {
			if sign := last >> (left - 1); b >= 0x80 || sign != 0 && sign != -1 {
				r.fail("a number does not fit in %d bits", bits)
				return 0
			}
		}
		if b < 0x80 {
			return n | last<<shift
		}
		n |= int64(b&0x7f) << shift
	}
}

// size reads a count of things that each take a byte or more.
func (r *reader) size() int {
	n := r.u32()
	if left := len(r.data) - r.at; int64(n) > int64(left) {
		r.fail("a count of %d is more than the %d bytes that remain", n, left)
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte { return r.take(r.size()) }

func (r *reader) name() string {
	b := r.bytes()
	if !utf8.Valid(b) {
		r.fail("a name is not UTF-8")
	}
	return string(b)
}

// part lets read see only the next sized part, all of which it must use.
func (r *reader) part(read func()) {
	n, whole := r.size(), r.data
	r.data = whole[:r.at+n]
	read()
	if r.more() {
		r.fail("%d bytes are left over", len(r.data)-r.at)
	}
	r.data = whole
}

func list[T any](r *reader, read func() T) []T {
	n := r.size()
	if n > MaxEntries {
		r.fail("a list has %d entries, and the limit is %d", n, MaxEntries)
	}
	if n == 0 || r.err != nil {
		return nil
	}
	items := make([]T, n)
	for i := 0; i < n && r.err == nil; i++ {
		items[i] = read()
	}
	return items
}

// choice reads a byte that must be less than n.
func (r *reader) choice(n byte, what string) byte {
	b := r.byte()
	if b >= n {
		r.fail("%#x is not %s in WebAssembly 2.0", b, what)
		return 0
	}
	return b
}

func (r *reader) valueType() Type {
	t := Type(r.byte())
	if t.String() == "" {
		r.fail("%#x is not a type in WebAssembly 2.0", byte(t))
	}
	return t
}

func (r *reader) refType() Type {
	t := r.valueType()
	if t != FuncRef && t != ExternRef {
		r.fail("%s is not a type of reference", t)
	}
	return t
}
