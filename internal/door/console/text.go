package console

import (
	"encoding/json"
	"fmt"
	"html/template"
	"regexp"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/visible"
)

// This file has the only functions that put others' words into HTML by hand.

// writeText escapes text, and marks each run of hidden characters, which so
// differs from one that was typed as \u202e.
func writeText(out *strings.Builder, text string, hidden func(rune) bool) {
	for text != "" {
		var plain, run string
		plain, text = cutAt(text, hidden)
		run, text = cutAt(text, func(r rune) bool { return !hidden(r) })
		out.WriteString(template.HTMLEscapeString(plain))
		if run != "" {
			out.WriteString(`<mark>` + visible.Line(run) + `</mark>`)
		}
	}
}

func cutAt(text string, first func(rune) bool) (before, from string) {
	if i := strings.IndexFunc(text, first); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func asString(value any) string {
	switch value := value.(type) {
	case json.RawMessage:
		return string(value)
	case []byte:
		return string(value)
	}
	return fmt.Sprint(value)
}

// textHTML shows what an agent or a server wrote, on one line. It is isolated, so
// that right-to-left words cannot reorder their neighbours.
func textHTML(value any) template.HTML {
	var out strings.Builder
	writeText(&out, asString(value), visible.Hidden)
	return template.HTML(`<bdi dir="ltr">` + out.String() + `</bdi>`)
}

// linesHTML is textHTML for text of several lines.
func linesHTML(value any) template.HTML {
	var out strings.Builder
	text := strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(asString(value))
	writeText(&out, text, func(r rune) bool { return r != '\n' && visible.Hidden(r) })
	return template.HTML(`<bdi dir="ltr" class="lines">` + out.String() + `</bdi>`)
}

var command = regexp.MustCompile("`(proviso [a-z -]+)`")

// proseHTML is textHTML for the gateway's own messages, which name commands in backquotes.
func proseHTML(value any) template.HTML {
	return template.HTML(command.ReplaceAllString(string(textHTML(value)), "<code>$1</code>"))
}

// jsonHTML lays JSON out, with every string and number as it was spelt. Anything
// else is shown as text.
func jsonHTML(value any) template.HTML {
	text := asString(value)
	if !json.Valid([]byte(text)) {
		return `<pre class="json">` + linesHTML(text) + `</pre>`
	}
	return `<pre class="json">` + layOut(text, len(text) > 60) + `</pre>`
}

// jsonLineHTML is jsonHTML on one line. It takes the start of a value too.
func jsonLineHTML(value any) template.HTML {
	return `<code class="json">` + layOut(asString(value), false) + `</code>`
}

var jsonToken = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[^\s"{}\[\],:]+|\S`)

// maxIndent keeps a deep value from growing with the square of its depth.
const maxIndent = 16

func layOut(text string, indent bool) template.HTML {
	var out strings.Builder
	depth := 0
	newLine := func(otherwise string) {
		if indent {
			otherwise = "\n" + strings.Repeat("  ", min(depth, maxIndent))
		}
		out.WriteString(otherwise)
	}
	for {
		at := jsonToken.FindStringIndex(text)
		if at == nil {
			return template.HTML(out.String())
		}
		token := text[at[0]:at[1]]
		switch text = text[at[1]:]; token {
		case "{", "[":
			out.WriteString(token)
			depth++
			newLine("")
		case "}", "]":
			depth--
			newLine("")
			out.WriteString(token)
		case ",":
			out.WriteString(token)
			newLine(" ")
		case ":":
			out.WriteString(": ")
		default:
			writeToken(&out, token, strings.HasPrefix(strings.TrimLeft(text, " \t\r\n"), ":"))
		}
	}
}

func writeToken(out *strings.Builder, token string, isKey bool) {
	class := "n"
	switch {
	case token[0] == '{' || token[0] == '[':
		out.WriteString(token[:1] + token[len(token)-1:])
		return
	case isKey:
		class = "k"
	case token[0] == '"':
		class = "s"
	}
	out.WriteString(`<span class="` + class + `">`)
	writeText(out, token, visible.Hidden)
	out.WriteString(`</span>`)
}
