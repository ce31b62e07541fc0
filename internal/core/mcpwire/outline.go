package mcpwire

// outline keeps the top level of a message that streams through it, and drops
// what is nested and any long string. That finds the id of a message that is
// too long or too broken to parse, even where it comes last, as it does from
// the TypeScript SDK.
type outline struct {
	text              []byte
	depth             int
	inString, escaped bool
	stringStart       int // in text, just after the opening quote
}

const maxOutline = 16 * MaxName

func (o *outline) write(p []byte) {
	for _, c := range p {
		outer := o.depth <= 1
		switch {
		case o.escaped:
			o.escaped = false
		case o.inString && c == '\\':
			o.escaped = true
		case c == '"':
			o.inString = !o.inString
			if outer && o.inString {
				o.stringStart = len(o.text) + 1
			} else if outer && (len(o.text)-o.stringStart > MaxName) {
				o.text = append(o.text[:o.stringStart], `\?`...) // no longer a valid string, so never an id
			}
		case o.inString:
		case c == '{' || c == '[':
			o.depth++
		case c == '}' || c == ']':
			o.depth--
			outer = o.depth <= 1
		}
		if outer && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
	}
}

// message returns the ID and Method, where they could be made out.
func (o *outline) message() Message {
	var m Message
	ids, isMessage := 0, false // a server may print other JSON that has an id
	for name, value := range Members(o.text) {
		switch string(name) {
		case "id":
			m.ID = value
			ids++
		case "method":
			m.Method, isMessage = methodName(value), true
		case "jsonrpc", "result", "error":
			isMessage = true
		}
	}
	if !isMessage || ids != 1 || !m.ID.IsValid() || !isID(m.ID) {
		m.ID = nil
	}
	return m
}

func salvage(data []byte) Message {
	var o outline
	o.write(data)
	return o.message()
}
