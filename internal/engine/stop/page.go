package stop

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/proviso-gate/proviso/internal/core/report"
)

//go:embed page.html
var pageSource string

// maxRows keeps the page printable. The JSON has every row.
const maxRows = 200

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"date": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") },
		"text": visible,
		"head": func(n int) int { return min(n, maxRows) },
		"rest": func(n int) int { return max(0, n-maxRows) },
	}).Parse(pageSource))
})

func writePage(w io.Writer, r *report.Report) error { return page().Execute(w, r) }

// visible spells out the characters that could hide or reorder the text around them.
func visible(value any) string {
	var out strings.Builder
	for _, r := range fmt.Sprint(value) {
		if unicode.IsGraphic(r) || r == '\n' {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
