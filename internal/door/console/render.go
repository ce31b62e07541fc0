package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

//go:embed pages parts assets
var files embed.FS

// functions are those that templates may call.
var functions = template.FuncMap{
	"text": textHTML, "prose": proseHTML, "lines": linesHTML, "json": jsonHTML, "jsonLine": jsonLineHTML,
	"sentence": sentence, "shorten": shorten, "count": count, "number": number, "roughly": roughly, "clock": clockHTML,
	"badge": badgeHTML, "segment": url.PathEscape, "asset": assetPath, "members": members, "budget": viewBudget, "work": describeWork,
}

// pages holds each page that has been shown. Most commands show none, and so parse none.
var pages sync.Map

// pageTemplate returns pages/NAME.html, which defines "title" and "main", with all of parts/.
func pageTemplate(name string) (*template.Template, error) {
	if t, ok := pages.Load(name); ok {
		return t.(*template.Template), nil
	}
	t, err := template.New("layout.html").Funcs(functions).ParseFS(files, "parts/*.html", "pages/"+name+".html")
	if err == nil {
		pages.Store(name, t)
	}
	return t, err
}

// frame is a template's $.
type frame struct {
	Data    any               // the page's own
	Who     client.Credential // zero before sign-in
	CSRF    string
	Notice  *notice
	Now     time.Time
	Observe bool
	Waiting int    // how many reviews do
	Unused  int    // how many approvals are
	Again   string // where the script may ask for this page again, if it may
	Seen    int64  // the ledger's size
	url     *url.URL
}

// May reports whether the visitor's role includes another. It only hides what
// the API would refuse.
func (f frame) May(role string) bool { return mandate.Role(f.Who.Role).Includes(mandate.Role(role)) }

// Ago gives a time as its distance from now, in either direction.
func (f frame) Ago(t time.Time) template.HTML { return agoHTML(t, f.Now) }

// Query returns a value of the page's query.
func (f frame) Query(name string) string { return f.url.Query().Get(name) }

// With returns the page's address with values of its query set, or if empty, removed.
func (f frame) With(pairs ...any) string {
	u, query := *f.url, f.url.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		name, value := fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1])
		if query.Del(name); value != "" {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.RequestURI()
}

// pager is the links under a list. An empty one is left out.
type pager struct{ First, Next string }

// Pager is for a list whose place is the query's "after". The last page has no next.
func (f frame) Pager(next string) (p pager) {
	if f.Query("after") != "" {
		p.First = f.With("after", "")
	}
	if next != "" {
		p.Next = f.With("after", next)
	}
	return p
}

type section struct {
	Name, Path string
	Current    bool
}

// sectionOf has the pages that stand under another's tab.
var sectionOf = map[string]string{"actions": "activity", "ledger": "activity", "runs": "executors", "freezes": "mandates"}

// Sections is the navigation.
func (f frame) Sections() (all []section) {
	here, _, _ := strings.Cut(strings.TrimPrefix(f.url.Path, root+"/"), "/")
	for _, name := range []string{"Reviews", "Overview", "Activity", "Mandates", "Policy", "Servers", "Executors"} {
		path := strings.ToLower(name)
		all = append(all, section{name, root + "/" + path, path == here || path == sectionOf[here]})
	}
	return all
}

// render answers with a page.
func (v *visit) render(name string, data any) error { return v.renderStatus(http.StatusOK, name, data) }

func (v *visit) renderStatus(status int, name string, data any) error {
	t, err := pageTemplate(name)
	if err != nil {
		return err
	}
	f := frame{Data: data, Now: v.Now(), url: v.in.URL}
	if v.op != nil {
		f.Who, f.CSRF, f.Notice, f.Observe = v.who, v.seal(sealForm, ""), v.takeNotice(), v.Observe
		if v.in.Method == http.MethodGet && status == http.StatusOK && !v.still {
			f.Again, f.Seen = cmp.Or(v.again, v.in.URL.RequestURI()), v.size
		}
		open, _ := v.op.CountReviews(v.ctx) // the page is worth more than this count, above all if it has a new token
		f.Waiting, f.Unused = open.Pending, open.Approved
	}
	var page bytes.Buffer
	if err := t.Execute(&page, f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	// Over the whole page, so that nothing hidden gets through a template that forgets "text".
	_, _ = io.WriteString(v.w, v.inNook(visible.Lines(page.String())))
	return nil
}

// renderForm shows a form, and if it was refused, says so in its status too.
func (v *visit) renderForm(name, refused string, data any) error {
	if refused != "" {
		return v.renderStatus(http.StatusUnprocessableEntity, name, data)
	}
	return v.render(name, data)
}
