package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

const (
	magic  = "\x00asm"
	header = magic + "\x01\x00\x00\x00"
)

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunc
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunc, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

// Parse reads and checks a module, and drops its custom sections. Code and
// data still point into the argument.
func Parse(data []byte) (*Module, error) {
	p := parser{reader: reader{data: data}}
	p.sections(func(byte) bool { return true })
	switch {
	case p.err != nil:
		return nil, p.err
	case p.bodies != len(p.m.Funcs):
		return nil, fmt.Errorf("it declares %d functions and has code for %d", len(p.m.Funcs), p.bodies)
	case p.m.DataCount && int64(p.dataCount) != int64(len(p.m.Data)):
		return nil, fmt.Errorf("it declares %d data segments and has %d", p.dataCount, len(p.m.Data))
	}
	if err := p.m.Check(); err != nil {
		return nil, err
	}
	return &p.m, nil
}

// ParseImports reads only Types and Imports. It steps over the other sections,
// and so says nothing of whether they are well formed.
func ParseImports(data []byte) (*Module, error) {
	p := parser{reader: reader{data: data}}
	p.sections(func(id byte) bool { return id == sectionType || id == sectionImport })
	if p.err != nil {
		return nil, p.err
	}
	if err := p.m.checkImports(); err != nil {
		return nil, err
	}
	return &p.m, nil
}

type parser struct {
	reader
	m         Module
	bodies    int
	dataCount uint32
	entries   int // in all element segments
}

func (p *parser) sections(wanted func(id byte) bool) {
	switch {
	case !bytes.HasPrefix(p.data, []byte(magic)):
		p.err = errors.New(`it does not begin with \0asm, as a binary module does`)
	case string(p.take(len(header))) != header:
		p.fail("it is a component, or has another version than 1")
	}
	for allowed := sectionOrder; p.more(); {
		id := p.byte()
		if !wanted(id) {
			p.bytes()
			continue
		}
		if i := slices.Index(allowed, id); i >= 0 {
			allowed = allowed[i+1:]
		} else if id != sectionCustom {
			p.fail("section %d is repeated, out of order or not in WebAssembly 2.0", id)
		}
		p.part(func() { p.section(id) })
	}
}

func (p *parser) section(id byte) {
	m, r := &p.m, &p.reader
	switch id {
	case sectionCustom:
		r.name()
		r.at = len(r.data)
	case sectionType:
		m.Types = list(r, r.funcType)
	case sectionImport:
		m.Imports = list(r, r.importEntry)
	case sectionFunc:
		m.Funcs = list(r, func() Func { return Func{Type: r.u32()} })
	case sectionTable:
		m.Tables = list(r, r.table)
	case sectionMemory:
		m.Memories = list(r, r.limits)
	case sectionGlobal:
		m.Globals = list(r, func() Global { return Global{r.globalType(), r.constant()} })
	case sectionExport:
		m.Exports = list(r, func() Export { return Export{r.name(), r.kind(), r.u32()} })
	case sectionStart:
		m.Start = new(r.u32())
	case sectionElement:
		m.Elements = list(r, p.element)
	case sectionDataCount:
		m.DataCount, p.dataCount = true, r.u32()
	case sectionCode:
		if p.bodies = r.size(); p.bodies != len(m.Funcs) {
			r.fail("it declares %d functions and has code for %d", len(m.Funcs), p.bodies)
		}
		for i := range m.Funcs {
			r.part(func() {
				m.Funcs[i].Locals = list(r, func() Locals { return Locals{r.u32(), r.valueType()} })
				m.Funcs[i].Code = r.take(len(r.data) - r.at)
			})
		}
	case sectionData:
		m.Data = list(r, r.dataSegment)
	}
}

func (r *reader) funcType() FuncType {
	if b := r.byte(); b != 0x60 {
		r.fail("%#x does not begin a type in WebAssembly 2.0", b)
	}
	return FuncType{list(r, r.valueType), list(r, r.valueType)}
}

func (r *reader) kind() Kind { return Kind(r.choice(4, "a kind of import or export")) }

func (r *reader) importEntry() Import {
	imp := Import{Module: r.name(), Name: r.name(), Kind: r.kind()}
	switch imp.Kind {
	case KindFunc:
		imp.Func = r.u32()
	case KindTable:
		imp.Table = r.table()
	case KindMemory:
		imp.Memory = r.limits()
	case KindGlobal:
		imp.Global = r.globalType()
	}
	return imp
}

func (r *reader) limits() Limits {
	l := Limits{HasMax: r.choice(2, "a kind of size (shared and 64-bit memories came later)") == 1, Min: r.u32()}
	if l.HasMax {
		l.Max = r.u32()
	}
	return l
}

func (r *reader) table() Table { return Table{r.refType(), r.limits()} }

func (r *reader) globalType() GlobalType {
	return GlobalType{r.valueType(), r.choice(2, "a mutability") == 1}
}

func (r *reader) constant() Instr {
	in := r.instr()
	if Op(r.byte()) != End {
		r.fail("a constant must be one instruction")
	}
	return in
}

func (p *parser) element() Element {
	r := &p.reader
	flags := r.u32()
	if flags > 7 {
		r.fail("%d is not a kind of element segment", flags)
	}
	e := Element{Mode: [...]Mode{Active, Passive, Active, Declarative}[flags&3], Type: FuncRef}
	if flags&3 == 2 {
		e.Table = r.u32()
	}
	if e.Mode == Active {
		e.Offset = r.constant()
	}
	if typed := flags&3 != 0; flags&4 != 0 {
		if typed {
			e.Type = r.refType()
		}
		e.Init = list(r, r.constant)
	} else {
		if typed {
			r.choice(1, "a kind of element")
		}
		e.Init = list(r, func() Instr { return Instr{Op: RefFunc, A: int64(r.u32())} })
	}
	if p.entries += len(e.Init); p.entries > MaxEntries {
		r.fail("the element segments have more than %d entries", MaxEntries)
	}
	return e
}

func (r *reader) dataSegment() Data {
	switch flags := r.u32(); {
	case flags == 1:
		return Data{Mode: Passive, Bytes: r.bytes()}
	case flags > 2:
		r.fail("%d is not a kind of data segment", flags)
	case flags == 2 && r.u32() != 0:
		r.fail("a data segment is for a second memory")
	}
	return Data{Active, r.constant(), r.bytes()}
}
