package wasmtest

// HugeCounts returns files of a few dozen bytes, each of which declares a vast
// number of something. A runtime that believes one runs out of memory.
func HugeCounts() map[string][]byte {
	section := func(id byte, content string) string { return string([]byte{id, byte(len(content))}) + content }
	function := func(body string) string {
		return section(1, "\x01\x60\x00\x00") + section(3, "\x01\x00") + section(10, section(1, body))
	}
	const huge, large = "\xff\xff\xff\xff\x0f", "\xff\xff\x0f" // the second is within wasm.MaxEntries
	files := map[string][]byte{}
	for name, sections := range map[string]string{
		"types":         section(1, huge),
		"parameters":    section(1, "\x01\x60"+huge),
		"imports":       section(2, huge),
		"fewer imports": section(2, large),
		"import's name": section(2, "\x01"+huge),
		"functions":     section(3, huge),
		"tables":        section(4, huge),
		"table":         section(4, "\x01\x70\x00"+huge),
		"memories":      section(5, huge),
		"globals":       section(6, huge),
		"exports":       section(7, huge),
		"elements":      section(9, huge),
		"entries":       section(9, "\x01\x01\x00"+huge),
		"bodies":        section(10, huge),
		"local groups":  function(huge),
		"locals":        function("\x01" + huge + "\x7f\x0b"),
		"labels":        function("\x00\x0e" + huge),
		"segments":      section(11, huge),
		"bytes":         section(11, "\x01\x01"+huge),
		"data count":    section(12, huge),
		"names":         section(0, "\x04name"+section(1, huge)),
		"section":       "\x01" + huge,
	} {
		files[name] = []byte("\x00asm\x01\x00\x00\x00" + sections)
	}
	return files
}
