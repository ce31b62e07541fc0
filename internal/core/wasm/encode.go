package wasm

import "slices"

// Encode returns the module in the binary format. It checks nothing.
func (m *Module) Encode() []byte {
	b := []byte(header)
	b = appendSection(b, sectionType, m.Types, func(b []byte, t FuncType) []byte {
		return appendList(appendList(append(b, 0x60), t.Params, appendType), t.Results, appendType)
	})
	b = appendSection(b, sectionImport, m.Imports, appendImport)
	b = appendSection(b, sectionFunc, m.Funcs, func(b []byte, f Func) []byte { return appendU(b, f.Type) })
	b = appendSection(b, sectionTable, m.Tables, appendTable)
	b = appendSection(b, sectionMemory, m.Memories, appendLimits)
	b = appendSection(b, sectionGlobal, m.Globals, func(b []byte, g Global) []byte {
		return appendConstant(appendGlobalType(b, g.GlobalType), g.Init)
	})
	b = appendSection(b, sectionExport, m.Exports, func(b []byte, e Export) []byte {
		return appendU(append(appendSized(b, e.Name), byte(e.Kind)), e.Index)
	})
	if m.Start != nil {
		b = appendSized(append(b, sectionStart), appendU(nil, *m.Start))
	}
	b = appendSection(b, sectionElement, m.Elements, appendElement)
	if m.DataCount {
		b = appendSized(append(b, sectionDataCount), appendU(nil, len(m.Data)))
	}
	b = appendSection(b, sectionCode, m.Funcs, func(b []byte, f Func) []byte {
		locals := appendList(nil, f.Locals, func(b []byte, l Locals) []byte { return appendType(appendU(b, l.Count), l.Type) })
		return append(append(appendU(b, len(locals)+len(f.Code)), locals...), f.Code...)
	})
	return appendSection(b, sectionData, m.Data, func(b []byte, d Data) []byte {
		if d.Mode == Passive {
			return appendSized(append(b, 1), d.Bytes)
		}
		return appendSized(appendConstant(append(b, 0), d.Offset), d.Bytes)
	})
}

func appendSection[T any](b []byte, id byte, items []T, each func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return b
	}
	return appendSized(append(b, id), appendList(nil, items, each))
}

func appendList[T any](b []byte, items []T, each func([]byte, T) []byte) []byte {
	b = appendU(b, len(items))
	for _, item := range items {
		b = each(b, item)
	}
	return b
}

func appendSized[T string | []byte](b []byte, content T) []byte {
	return append(appendU(b, len(content)), content...)
}

func appendType(b []byte, t Type) []byte       { return append(b, byte(t)) }
func appendTable(b []byte, t Table) []byte     { return appendLimits(appendType(b, t.Type), t.Limits) }
func appendConstant(b []byte, in Instr) []byte { return Append(b, in, Instr{Op: End}) }

func appendLimits(b []byte, l Limits) []byte {
	if l.HasMax {
		return appendU(appendU(append(b, 1), l.Min), l.Max)
	}
	return appendU(append(b, 0), l.Min)
}

func appendGlobalType(b []byte, g GlobalType) []byte {
	if g.Mutable {
		return append(b, byte(g.Type), 1)
	}
	return append(b, byte(g.Type), 0)
}

func appendImport(b []byte, imp Import) []byte {
	b = append(appendSized(appendSized(b, imp.Module), imp.Name), byte(imp.Kind))
	switch imp.Kind {
	case KindFunc:
		return appendU(b, imp.Func)
	case KindTable:
		return appendTable(b, imp.Table)
	case KindMemory:
		return appendLimits(b, imp.Memory)
	default:
		return appendGlobalType(b, imp.Global)
	}
}

func appendElement(b []byte, e Element) []byte {
	flags := [...]byte{Active: 0, Passive: 1, Declarative: 3}[e.Mode]
	if e.Mode == Active && (e.Table != 0 || e.Type != FuncRef) {
		flags = 2
	}
	kind, entry := byte(0), func(b []byte, in Instr) []byte { return appendU(b, in.A) }
	if e.Type != FuncRef || slices.ContainsFunc(e.Init, func(in Instr) bool { return in.Op != RefFunc }) {
		flags, kind, entry = flags|4, byte(e.Type), appendConstant
	}
	b = append(b, flags)
	if flags&3 == 2 {
		b = appendU(b, e.Table)
	}
	if e.Mode == Active {
		b = appendConstant(b, e.Offset)
	}
	if flags&3 != 0 {
		b = append(b, kind)
	}
	return appendList(b, e.Init, entry)
}
