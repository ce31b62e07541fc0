package wasm

import (
	"encoding/binary"
	"iter"
)

// Instr is one instruction. A and B are its immediates in the order of the
// format: indexes, an alignment and an offset, a [Type], or a constant (a
// float as its bits).
//
// A block's type is an index of Types, or Void, or a [Type] minus 128.
type Instr struct {
	Op     Op
	Lane   byte
	A, B   int64
	Labels []uint32 // of br_table, the default last
}

// Void is the type of a block that takes and gives nothing.
const Void = -0x40

// Instrs walks code that [Parse] or [Module.Check] accepted. In other code it
// stops at the first fault.
func Instrs(code []byte) iter.Seq[Instr] {
	return func(yield func(Instr) bool) {
		r := reader{data: code}
		for r.more() {
			if in := r.instr(); r.err != nil || !yield(in) {
				return
			}
		}
	}
}

func (r *reader) instr() (in Instr) {
	in.Op = Op(r.byte())
	if in.Op == 0xfc || in.Op == 0xfd {
		n := r.u32()
		if n > 0xff {
			r.fail("instruction %#x %d is not in WebAssembly 2.0", in.Op, n)
		}
		in.Op = in.Op<<8 | Op(n&0xff)
	}
	switch in.Op.form() {
	case formUnknown:
		r.fail("instruction %#x is not in WebAssembly 2.0 (threads, tail calls and exceptions came later)", in.Op)
	case formPlain:
	case formBlock:
		from := r.at
		in.A = r.signed(33)
		if in.A < 0 && (r.at != from+1 || in.A != Void && Type(in.A+0x80).String() == "") {
			r.fail("a block has an unknown type")
		}
	case formIndex:
		in.A = int64(r.u32())
	case formTwoIndexes, formAccess:
		in.A, in.B = int64(r.u32()), int64(r.u32())
	case formAccessLane:
		in.A, in.B, in.Lane = int64(r.u32()), int64(r.u32()), r.byte()
	case formLane:
		in.Lane = r.byte()
	case formLabels:
		in.Labels = append(list(r, r.u32), r.u32())
	case formSelect:
		if r.u32() != 1 {
			r.fail("select must name one type")
		}
		in.A = int64(r.valueType())
	case formRefType:
		in.A = int64(r.refType())
	case formIndexMemory:
		in.A = int64(r.u32())
		r.choice(1, "a memory")
	case formTwoMemories:
		r.choice(1, "a memory")
		r.choice(1, "a memory")
	case formMemory:
		r.choice(1, "a memory")
	case formI32:
		in.A = r.signed(32)
	case formI64:
		in.A = r.signed(64)
	case formF32:
		in.A = r.fixed(4)
	case formF64:
		in.A = r.fixed(8)
	case formV128:
		in.A, in.B = r.fixed(8), r.fixed(8)
	}
	return in
}

// Append encodes instructions, each in its shortest form.
func Append(b []byte, instrs ...Instr) []byte {
	for _, in := range instrs {
		if in.Op > 0xff {
			b = appendU(append(b, byte(in.Op>>8)), uint32(in.Op&0xff))
		} else {
			b = append(b, byte(in.Op))
		}
		switch in.Op.form() {
		case formUnknown, formPlain:
		case formBlock, formI64:
			b = appendSigned(b, in.A)
		case formI32:
			b = appendSigned(b, int64(int32(in.A)))
		case formIndex:
			b = appendU(b, in.A)
		case formTwoIndexes, formAccess:
			b = appendU(appendU(b, in.A), in.B)
		case formAccessLane:
			b = append(appendU(appendU(b, in.A), in.B), in.Lane)
		case formLane:
			b = append(b, in.Lane)
		case formLabels:
			b = appendU(b, len(in.Labels)-1)
			for _, label := range in.Labels {
				b = appendU(b, label)
			}
		case formSelect:
			b = append(b, 1, byte(in.A))
		case formRefType:
			b = append(b, byte(in.A))
		case formIndexMemory:
			b = append(appendU(b, in.A), 0)
		case formTwoMemories:
			b = append(b, 0, 0)
		case formMemory:
			b = append(b, 0)
		case formF32:
			b = binary.LittleEndian.AppendUint32(b, uint32(in.A))
		case formF64:
			b = binary.LittleEndian.AppendUint64(b, uint64(in.A))
		case formV128:
			b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(in.A)), uint64(in.B))
		}
	}
	return b
}

func appendU[T int | int64 | uint32](b []byte, n T) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendSigned(b []byte, n int64) []byte {
	for ; n < -0x40 || n >= 0x40; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n)&0x7f)
}
