package stop

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

//go:embed page.html
var pageSource string

// maxRows keeps the page printable. The JSON has every row.
const maxRows = 200

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"date": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") },
		"text": func(value any) string { return visible.Lines(fmt.Sprint(value)) },
		"head": func(n int) int { return min(n, maxRows) },
		"rest": func(n int) int { return max(0, n-maxRows) },
	}).Parse(pageSource))
})

func writePage(w io.Writer, r *report.Report) error { return page().Execute(w, r) }
