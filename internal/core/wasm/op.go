package wasm

// Op is an opcode. One with a prefix has that in its high byte.
type Op uint16

// The opcodes that have a use by name. Any other is written as its number.
const (
	Unreachable  Op = 0x00
	Block        Op = 0x02
	Loop         Op = 0x03
	If           Op = 0x04
	Else         Op = 0x05
	End          Op = 0x0b
	Br           Op = 0x0c
	BrIf         Op = 0x0d
	BrTable      Op = 0x0e
	Call         Op = 0x10
	CallIndirect Op = 0x11
	Drop         Op = 0x1a
	Select       Op = 0x1b
	SelectTyped  Op = 0x1c
	LocalGet     Op = 0x20
	LocalSet     Op = 0x21
	LocalTee     Op = 0x22
	GlobalGet    Op = 0x23
	GlobalSet    Op = 0x24
	TableGet     Op = 0x25
	TableSet     Op = 0x26
	MemorySize   Op = 0x3f
	MemoryGrow   Op = 0x40
	I32Const     Op = 0x41
	I64Const     Op = 0x42
	F32Const     Op = 0x43
	F64Const     Op = 0x44
	RefNull      Op = 0xd0
	RefFunc      Op = 0xd2
	MemoryInit   Op = 0xfc08
	DataDrop     Op = 0xfc09
	MemoryCopy   Op = 0xfc0a
	MemoryFill   Op = 0xfc0b
	TableInit    Op = 0xfc0c
	ElemDrop     Op = 0xfc0d
	TableCopy    Op = 0xfc0e
	TableGrow    Op = 0xfc0f
	TableSize    Op = 0xfc10
	TableFill    Op = 0xfc11

	i64LtS        Op = 0x53
	f32Eq         Op = 0x5b
	f64Eq         Op = 0x61
	i64Sub        Op = 0x7d
	i64Or         Op = 0x84
	i64ShrU       Op = 0x88
	i64ExtendI32U Op = 0xad
	v128Const     Op = 0xfd0c
)

// IsSIMD reports whether the instruction works on vectors.
func (op Op) IsSIMD() bool { return op>>8 == 0xfd }

// IsAccess reports whether the instruction is a load or a store.
func (op Op) IsAccess() bool { return op.form() == formAccess || op.form() == formAccessLane }

// A form is the immediates that follow an opcode.
type form byte

const (
	formUnknown form = iota
	formPlain
	formBlock
	formIndex
	formTwoIndexes
	formLabels
	formSelect
	formRefType
	formAccess
	formAccessLane
	formLane
	formMemory
	formTwoMemories
	formIndexMemory
	formI32
	formI64
	formF32
	formF64
	formV128
)

func (op Op) form() form { return forms[op] }

var forms = func() (forms [1 << 16]form) {
	// Each pair is a range of opcodes. Later lines override earlier ones.
	set := func(f form, ranges ...Op) {
		for ; len(ranges) > 0; ranges = ranges[2:] {
			for op := ranges[0]; op <= ranges[1]; op++ {
				forms[op] = f
			}
		}
	}
	set(formPlain, 0x00, 0x01, Else, Else, End, End, 0x0f, 0x0f, Drop, Select, 0x45, 0xc4, 0xd1, 0xd1, 0xfc00, 0xfc07, 0xfd0e, 0xfdff)
	set(formBlock, Block, If)
	set(formIndex, Br, BrIf, Call, Call, LocalGet, TableSet, RefFunc, RefFunc, DataDrop, DataDrop, ElemDrop, ElemDrop, TableGrow, TableFill)
	set(formTwoIndexes, CallIndirect, CallIndirect, TableInit, TableInit, TableCopy, TableCopy)
	set(formAccess, 0x28, 0x3e, 0xfd00, 0xfd0b, 0xfd5c, 0xfd5d)
	set(formAccessLane, 0xfd54, 0xfd5b)
	set(formLane, 0xfd15, 0xfd22)
	set(formMemory, MemorySize, MemoryGrow, MemoryFill, MemoryFill)
	set(formV128, v128Const, 0xfd0d)
	forms[BrTable], forms[SelectTyped], forms[RefNull] = formLabels, formSelect, formRefType
	forms[MemoryCopy], forms[MemoryInit] = formTwoMemories, formIndexMemory
	forms[I32Const], forms[I64Const], forms[F32Const], forms[F64Const] = formI32, formI64, formF32, formF64
	for _, gap := range []Op{154, 162, 165, 166, 175, 176, 178, 179, 180, 187, 194, 197, 198, 207, 208, 210, 211, 212, 226, 238} {
		forms[0xfd00|gap] = formUnknown
	}
	return forms
}()
