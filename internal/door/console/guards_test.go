package console_test

import (
	"fmt"
	"go/build"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/api"
	"github.com/proviso-gate/proviso/internal/door/console"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// desk is a console on a real state, with the tokens of two admins.
type desk struct {
	*testing.T
	api, console http.Handler
	admin        *client.Operator
	ada, bo      string
}

func newDesk(t *testing.T) *desk {
	state, err := gateway.OpenState(t.Context(), &gateway.Config{State: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = state.Close() })
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	d := &desk{T: t, api: api.NewHandler(api.Config{Store: state.Store, Log: log, Issuers: []string{"https://a.example"}})}
	for name, token := range map[string]*string{"ada": &d.ada, "bo": &d.bo} {
		_, made, err := state.AddOperator(name, mandate.Admin, "test")
		d.ok(err)
		*token = string(made)
	}
	config := client.Config{URL: api.LocalURL, Transport: api.InProcess(d.api)}
	d.console = console.NewHandler(console.Config{API: config, URL: "http://localhost:7740", Log: log})
	config.Token = d.ada
	d.admin, err = client.NewOperator(config)
	d.ok(err)
	return d
}

func (d *desk) ok(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// visit posts if there is a form.
func (d *desk) visit(token, path, form string, headers ...string) *httptest.ResponseRecorder {
	method, to := http.MethodGet, d.console
	if form != "" {
		method = http.MethodPost
	}
	if strings.HasPrefix(path, "/v1/") {
		to = d.api
	}
	in := httptest.NewRequestWithContext(d.Context(), method, "http://localhost:7740"+path, strings.NewReader(form))
	in.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	in.AddCookie(&http.Cookie{Name: "proviso_session_7740", Value: token})
	for header := range slices.Chunk(headers, 2) {
		if in.Header.Add(header[0], header[1]); header[0] == "Host" {
			in.Host = header[1]
		}
	}
	out := httptest.NewRecorder()
	to.ServeHTTP(out, in)
	return out
}

func (d *desk) csrf(token string) string {
	return "csrf=" + regexp.MustCompile(`name="csrf" value="(.+?)"`).FindStringSubmatch(d.visit(token, "/console/reviews", "").Body.String())[1]
}

func (d *desk) entries() int64 {
	ledger, err := d.admin.Ledger(d.Context())
	d.ok(err)
	return ledger.Entries
}

func TestOnlyOurOwnFormsChangeAnything(t *testing.T) {
	d := newDesk(t)
	const path = "/console/freeze"
	form := "all=yes&" + d.csrf(d.ada)
	for name, c := range map[string]struct {
		token, path, form string
		headers           []string
		status            int
	}{
		"no session":              {"", path, form, nil, 401},
		"no token":                {d.ada, path, "all=yes", nil, 403},
		"another session's token": {d.ada, path, "all=yes&" + d.csrf(d.bo), nil, 403},
		"a token in the address":  {d.ada, path + "?" + form, "all=yes", nil, 403},
		"a link":                  {d.ada, path + "?" + form, "", nil, 404},
		"another site":            {d.ada, path, form, []string{"Sec-Fetch-Site", "cross-site"}, 403},
		"another port":            {d.ada, path, form, []string{"Sec-Fetch-Site", "same-site", "Origin", "http://localhost:3000"}, 403},
		"another port, of old":    {d.ada, path, form, []string{"Origin", "http://localhost:3000"}, 403},
		"another host":            {d.ada, path, form, []string{"Host", "rebound.example:7740", "Sec-Fetch-Site", "same-origin"}, 403},
		"too much":                {d.ada, path, form + "&note=" + strings.Repeat("x", 1<<20), nil, 413},
		"a cookie at the API":     {d.ada, "/v1/freeze", `{"all":true}`, nil, 401},
		"no request seen":         {d.ada, "/console/reviews/act_1/approve", form + "&request=0", nil, 400},
	} {
		before := d.entries()
		if got := d.visit(c.token, c.path, c.form, c.headers...).Code; got != c.status || d.entries() != before {
			t.Errorf("%s: got status %d and %d entries, want %d and none", name, got, d.entries()-before, c.status)
		}
	}
	before := d.entries()
	if got := d.visit(d.ada, path, form, "Sec-Fetch-Site", "same-origin").Code; got != http.StatusSeeOther || d.entries() != before+1 {
		t.Errorf("our own form: got status %d", got)
	}
}

func TestEveryAnswerHasTheGuardingHeaders(t *testing.T) {
	d := newDesk(t)
	for _, path := range []string{"/console/", "/console/reviews", "/console/nothing", "/console/signin", "/console/mandates/man_1/evidence"} {
		h := d.visit(d.ada, path, "").Header()
		policy := h.Get("Content-Security-Policy")
		got := fmt.Sprintln(h.Get("X-Frame-Options"), h.Get("Cache-Control"), h.Get("Referrer-Policy"), h.Get("X-Content-Type-Options"))
		if got != "DENY no-store same-origin nosniff\n" || strings.Contains(policy, "unsafe") ||
			!strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("%s: %v", path, h)
		}
	}
}

func TestANoticeIsShownOnlyToItsSession(t *testing.T) {
	d := newDesk(t)
	notice, _, _ := strings.Cut(d.visit(d.ada, "/console/freeze", "all=yes&"+d.csrf(d.ada)).Header().Get("Set-Cookie"), ";")
	for token, want := range map[string]bool{d.ada: true, d.bo: false} {
		in := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost:7740/console/reviews", nil)
		in.Header.Set("Cookie", notice+"; proviso_session_7740="+token)
		out := httptest.NewRecorder()
		if d.console.ServeHTTP(out, in); strings.Contains(out.Body.String(), "Frozen.") != want {
			t.Errorf("shown: %v, want %v", !want, want)
		}
	}
}

// A title and a field's value cannot hold the marks that "text" makes.
func TestNoHiddenCharacterLeavesByAnyWay(t *testing.T) {
	d := newDesk(t)
	page := d.visit(d.ada, "/console/mandates/new", d.csrf(d.ada)+"&expires=soon&name="+url.QueryEscape("a\u202eb")).Body.String()
	if strings.Contains(page, "\u202e") || !strings.Contains(page, `value="a\u202eb"`) {
		t.Error(page)
	}
}

func TestAGrantIsAsItWasTyped(t *testing.T) {
	d := newDesk(t)
	form := d.csrf(d.ada) + "&name=+a+&tools=" + url.QueryEscape(" bank/pay ,docs/* ")
	for fields, want := range map[string]string{
		"expires=soon":                            "expiry cannot be read: give a duration",
		"issuer=https://a.example":                "Give the subject too",
		"subject=robot&issuer=https://b.example":  "is not among",
		"levels=some":                             "whole number",
		"labels=team":                             "KEY=VALUE",
		"labels=a%3D1%0D%0Aa%3D2":                 "each key once",
		"counts1=tokens":                          "Budget 2: give its limit",
		"limit0=5&counts0=calls&argument0=amount": "both choose",
		"limit0=5&counts0=sum":                    "both choose",
		"limit0=5&per0=0s":                        "whole seconds",
		"limit0=5,000":                            "plain number",
	} {
		if out := d.visit(d.ada, "/console/mandates/new", form+"&"+fields); out.Code != http.StatusUnprocessableEntity || !strings.Contains(out.Body.String(), want) {
			t.Errorf("%s: got status %d, and not %q", fields, out.Code, want)
		}
	}
	d.visit(d.ada, "/console/mandates/new", form+"&expires=8h&levels=0&labels=a+%3D+1%0D%0A%0D%0Ab%3Dx%3Dy&limit2=9.50&counts2=sum&argument2=amount&per2=1h")
	tree, err := d.admin.Tree(t.Context(), client.TreeFilter{})
	if d.ok(err); len(tree.Items) != 1 {
		t.Fatalf("granted %+v", tree.Items)
	}
	m := tree.Items[0]
	got := fmt.Sprintln(m.Name, m.Tools, m.Labels, *m.Levels, m.Budgets[0].Limit, m.Budgets[0].Sum, m.Budgets[0].Seconds, int(m.Expires.Sub(m.Granted).Hours()+0.5))
	if want := "a [bank/pay docs/*] map[a:1 b:x=y] 0 9.50 amount 3600 8\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAGrantToASubjectShowsNoToken(t *testing.T) {
	d := newDesk(t)
	to := d.visit(d.ada, "/console/mandates/new", d.csrf(d.ada)+"&name=a&tools=*&subject=robot-7").Header().Get("Location")
	id := strings.TrimPrefix(to, "/console/mandates/")
	if m, err := d.admin.Mandate(t.Context(), id); err != nil || m.Subject != (client.Subject{Issuer: "https://a.example", ID: "robot-7"}) {
		t.Fatalf("granted %+v (%v)", m, err)
	}
	for search, want := range map[string]string{"Robot": id, id: id, "nobody": "No mandate matches"} {
		if page := d.visit(d.ada, "/console/mandates?search="+search, "").Body.String(); !strings.Contains(page, want) || want == id && !strings.Contains(page, `<tr id="`+id) {
			t.Errorf("a search for %s lacks %s", search, want)
		}
	}
	if out := d.visit(d.ada, to+"/transfer", d.csrf(d.ada)+"&candidate=man_1&successor=man_2"); !strings.Contains(out.Body.String(), "not both") {
		t.Errorf("a transfer to two successors got status %d", out.Code)
	}
}

func TestPagingReachesEveryMandate(t *testing.T) {
	d := newDesk(t)
	for range 30 {
		_, err := d.admin.Grant(t.Context(), client.Terms{Name: "agent", Tools: []string{"*"}})
		d.ok(err)
	}
	for _, first := range []string{"/console/mandates", "/console/mandates?search=GENT"} {
		var rows []int
		for next := []string{"", first}; next != nil; {
			page := d.visit(d.ada, html.UnescapeString(next[1]), "").Body.String()
			rows, next = append(rows, strings.Count(page, `<tr id="man_`)), regexp.MustCompile(`rel="next" href="(.+?)"`).FindStringSubmatch(page)
		}
		if !slices.Equal(rows, []int{25, 5}) {
			t.Errorf("the pages of %s have %v rows", first, rows)
		}
	}
}

// The console has no powers but the API's, since it can reach nothing else.
func TestTheConsoleImportsNoStateAndNoEngine(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || len(pkg.Imports) == 0 {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		_, ours, internal := strings.Cut(path, "proviso/internal/")
		if internal && !strings.HasPrefix(ours, "core/") && ours != "door/access" && ours != "driver/issuer" || path == "os" || strings.HasPrefix(path, "database/") {
			t.Errorf("it imports %s", path)
		}
	}
}
