package api_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/door/api"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/workflow"
	"github.com/proviso-gate/proviso/internal/gateway"
)

var roles = []string{"auditor", "reviewer", "admin"}

// fixture is the API on a real state, with an operator named for each role.
type fixture struct {
	t       testing.TB
	store   *store.Store
	handler http.Handler
	mandate mandate.Mandate
	tokens  map[string]string // by role, and "mandate"
}

func newFixture(t testing.TB) *fixture {
	state := must(gateway.OpenState(t.Context(), &gateway.Config{State: t.TempDir()}))
	t.Cleanup(func() { check(state.Close()) })
	f := &fixture{t: t, store: state.Store, tokens: map[string]string{}}
	f.handler = api.NewHandler(api.Config{
		Store: f.store, Servers: []string{"bank"}, Operations: []tool.Name{"bank/refund"}, Log: slog.New(slog.DiscardHandler),
		Executors: workflow.NewExecutors(workflow.Config{Store: f.store, Read: gateway.ReadStart}),
	})
	for _, role := range roles {
		_, token, err := f.store.AddOperator(role, mandate.Role(role), "test")
		check(err)
		f.tokens[role] = string(token)
	}
	m, token, err := f.store.Grant(mandate.Terms{Name: "agent", Tools: must(tool.ParseGlobs("*"))}, "test")
	check(err)
	f.mandate, f.tokens["mandate"] = m, string(token)
	return f
}

func (f *fixture) ask(token, method, path, body string, headers ...string) (status int, answer []byte) {
	in := httptest.NewRequestWithContext(f.t.Context(), method, "http://localhost"+path, strings.NewReader(body))
	if token != "" {
		in.Header.Set("Authorization", "Bearer "+token)
	}
	for header := range slices.Chunk(headers, 2) {
		in.Header.Set(header[0], header[1])
	}
	out := httptest.NewRecorder()
	f.handler.ServeHTTP(out, in)
	return out.Code, out.Body.Bytes()
}

type route struct{ method, path, needs string }

// routes reads the OpenAPI document, which needs no token.
func (f *fixture) routes() (routes []route) {
	var document struct {
		Paths map[string]map[string]struct{ Security []map[string][]string }
	}
	_, data := f.ask("", http.MethodGet, "/v1/openapi.json", "")
	check(json.Unmarshal(data, &document))
	for path, methods := range document.Paths {
		for method, op := range methods {
			needs := "mandate"
			if role := op.Security[0]["operator"]; role != nil {
				needs = role[0]
			} else if op.Security[0]["link"] != nil {
				needs = "link"
			}
			routes = append(routes, route{strings.ToUpper(method), path, needs})
		}
	}
	if len(routes) < 35 {
		f.t.Fatalf("the document has only %d routes", len(routes))
	}
	return routes
}

// least says who should be let in, without asking the document.
func (r route) least() string {
	switch {
	case strings.HasPrefix(r.path, "/v1/agent/"):
		return "mandate"
	case r.method == http.MethodPost && r.path == "/v1/session":
		return "link"
	case r.path == "/v1/leases/unreleased" || r.path == "/v1/outcomes" || r.path == "/v1/mandates/{id}/release":
		return "enforcer"
	case r.path == "/v1/session" || r.path == "/v1/links":
		return "auditor"
	case r.method == http.MethodGet || r.path == "/v1/ledger/verify" || r.path == "/v1/runs/{id}/replay" || r.path == "/v1/policy/decide":
		return "auditor"
	case strings.HasPrefix(r.path, "/v1/reviews/") || r.path == "/v1/truths":
		return "reviewer"
	}
	return "admin"
}

var parameter = regexp.MustCompile(`\{\w+\}`)

func TestEveryRouteRefusesWhoeverItIsNotFor(t *testing.T) {
	f := newFixture(t)
	_, removed, err := f.store.AddOperator("gone", mandate.Admin, "test")
	check(err)
	check(f.store.RemoveOperator("gone", "test"))
	f.tokens["enforcer"] = f.enforcer()
	f.tokens["none"], f.tokens["unknown"], f.tokens["removed"] = "", f.tokens["admin"]+"x", string(removed)

	for _, r := range f.routes() {
		if r.needs != r.least() {
			t.Errorf("%s %s is documented for %s, want %s", r.method, r.path, r.needs, r.least())
		}
		for who, token := range f.tokens {
			want := http.StatusUnauthorized
			switch rank, least := slices.Index(roles, who), slices.Index(roles, r.least()); {
			case who == r.least() || least >= 0 && rank > least, who == "admin" && r.least() == "enforcer":
				want = 0
			case (least >= 0 || r.least() == "enforcer") && (rank >= 0 || who == "enforcer"):
				want = http.StatusForbidden
			}
			size := must(f.store.Size(t.Context()))
			got, body := f.ask(token, r.method, parameter.ReplaceAllString(r.path, "0"), "{}")
			if got != http.StatusUnauthorized && got != http.StatusForbidden {
				got = 0
			}
			if got != want || want != 0 && must(f.store.Size(t.Context())) != size {
				t.Errorf("%s %s for %s: want refusal %d and no change, got %d: %.200s", r.method, r.path, who, want, got, body)
			}
		}
	}
}

func TestTheDocumentSuitsACodeGenerator(t *testing.T) {
	_, data := newFixture(t).ask("", http.MethodGet, "/v1/openapi.json", "")
	for _, fault := range []string{`#/components/schemas/\w*[^\w"]`, `"additionalProperties":false`} {
		if found := regexp.MustCompile(fault).Find(data); found != nil {
			t.Errorf("it has %s", found)
		}
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	f := newFixture(t)
	size := must(f.store.Size(t.Context()))
	for _, c := range []struct{ request, body, code, words string }{
		{"POST /v1/mandates", `{"name":"a","tools":["a/b"],"budget":[]}`, "invalid_request", `unknown key "budget"`},
		{"POST /v1/mandates", `{"name":"a","tools":["a/b"],"Tools":["*"]}`, "invalid_request", "case"},
		{"POST /v1/mandates", `{"name":"a","tools":["a/b"],"budgets":[{"limit":5}]}`, "invalid_request", "/budgets/0/limit"},
		{"POST /v1/mandates", `{"name":"a","tools":["*"],"budgets":[{"limit":"5","tools":["bnk/*"]}]}`, "invalid_request", `did you mean "bank"`},
		{"POST /v1/mandates", `{"name":"a","tools":["*"],"budgets":[{"limit":"5","tools":["bank/refnud"]}]}`, "invalid_request", `did you mean "refund"`},
		{"POST /v1/mandates", `{"name":"a","tools":["a/b"],"budgets":[{"limit":"5","tools":["bank/*"]}]}`, "refused", "would limit nothing"},
		{"POST /v1/mandates", `{"name":"a","tools":["pay"]}`, "invalid_request", "server/name"},
		{"POST /v1/mandates", `{"name":"a","tools":["a/b"]} {}`, "invalid_request", ""},
		{"POST /v1/mandates", `{"name":"` + strings.Repeat("a", 4<<20) + `"}`, "too_large", ""},
		{"POST /v1/mandates", ``, "invalid_request", "body"},
		{"POST /v1/freeze", `{}`, "invalid_request", "exactly one"},
		{"POST /v1/freeze", `{"mandate":""}`, "invalid_request", "exactly one"},
		{"POST /v1/thaw", `{"server":"bank","all":true}`, "invalid_request", "exactly one"},
		{"POST /v1/ledger/erase", `{}`, "invalid_request", "exactly one"},
		{"GET /v1/actions?mandte=x", ``, "invalid_request", "mandte"},
		{"GET /v1/actions?mandate=x", ``, "not_found", "no such mandate"},
		{"GET /v1/actions?limit=0", ``, "invalid_request", "limit"},
		{"GET /v1/ledger/entries?after=x", ``, "invalid_request", "index"},
		{"GET /v1/ledger/entries/-1", ``, "not_found", "no entry"},
		{"GET /v1/freeze", ``, "no_route", "openapi.json"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		var e client.Error
		_, body := f.ask(f.tokens["admin"], method, path, c.body)
		if check(json.Unmarshal(body, &e)); e.Code != c.code || !strings.Contains(e.Detail, c.words) {
			t.Errorf("%s %.80s: got %.300s, want %s and %q", c.request, c.body, body, c.code, c.words)
		}
	}
	if status, _ := f.ask(f.tokens["admin"], http.MethodPost, "/v1/freeze", `{"all":true}`, "Origin", "https://elsewhere.example"); status != http.StatusForbidden {
		t.Errorf("a foreign page got %d", status)
	}
	if _, body := f.ask(f.tokens["mandate"], http.MethodPost, "/v1/agent/actions", `{"tool":"bank/pay"}`, "Idempotency-Key", ""); !strings.Contains(string(body), "is empty") {
		t.Errorf("an empty key got %s", body)
	}
	if status, _ := f.ask(f.tokens["mandate"], http.MethodPost, "/v1/agent/mandates/"+string(f.mandate.ID)+"/revoke", `{"note":"`+strings.Repeat("a", 5000)+`"}`); status != http.StatusBadRequest {
		t.Errorf("an agent's long note got %d", status)
	}
	if must(f.store.Size(t.Context())) != size {
		t.Error("the ledger grew")
	}
}

func TestAFrozenAgentNeitherCancelsNorDelegates(t *testing.T) {
	f := newFixture(t)
	f.enqueue(1)
	id := must(f.store.OpenActions(t.Context(), ""))[0].ID
	for _, scope := range []store.Scope{{}, {Mandate: f.mandate.ID}} {
		must(f.store.Freeze(scope, true, "test", ""))
		for path, body := range map[string]string{"actions/" + string(id) + "/cancel": "", "mandates": `{"name":"a","tools":["a/b"]}`} {
			if _, answer := f.ask(f.tokens["mandate"], http.MethodPost, "/v1/agent/"+path, body); !strings.Contains(string(answer), `"code":"frozen"`) {
				t.Errorf("%s under %+v: %s", path, scope, answer)
			}
		}
		must(f.store.Freeze(scope, false, "test", ""))
	}
}

// curl -d says that it sends a form, and a file saved on Windows may start with a byte order mark.
func TestABodyIsJSONWhateverItIsCalled(t *testing.T) {
	f := newFixture(t)
	for _, kind := range []string{"", "application/json; charset=utf-8", "application/x-www-form-urlencoded", "text/plain"} {
		status, body := f.ask(f.tokens["admin"], http.MethodPost, "/v1/mandates", "\uFEFF"+`{"name":"a","tools":["a/b"]}`+"\r\n", "Content-Type", kind)
		if status != http.StatusOK {
			t.Errorf("%q: %s", kind, body)
		}
	}
	if status, body := f.ask(f.tokens["admin"], http.MethodPost, "/v1/mandates/"+string(f.mandate.ID)+"/revoke", ""); status != http.StatusOK {
		t.Errorf("a revocation without a note: %s", body)
	}
}

func (f *fixture) enqueue(n int) {
	now := time.Now()
	var writing sync.WaitGroup
	for i := range n {
		writing.Go(func() {
			must(f.store.Enqueue(store.Order{
				Action: action.NewID(now, uint64(i)<<16), Mandate: &f.mandate, Tool: "bank/pay", Args: []byte("{}"),
				NotBefore: now.Add(time.Hour), Deadline: now.Add(2 * time.Hour), Tries: 1,
			}))
		})
	}
	writing.Wait()
}

func (f *fixture) auditor() *client.Operator {
	server := httptest.NewServer(f.handler)
	f.t.Cleanup(server.Close)
	return must(client.NewOperator(client.Config{URL: server.URL, Token: f.tokens["auditor"]}))
}

func BenchmarkListingOpenActions(b *testing.B) {
	for _, n := range []int{store.MaxQueued / 10, store.MaxQueued} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newFixture(b)
			f.enqueue(n)
			auditor := f.auditor()
			for b.Loop() {
				for _, err := range auditor.Actions(b.Context(), client.ActionFilter{}) {
					check(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/action")
		})
	}
}

func TestPagesMakeUpTheWholeList(t *testing.T) {
	f := newFixture(t)
	f.enqueue(6)
	for range 4 {
		m, _, err := f.store.Grant(f.mandate.Terms, "test")
		check(err)
		must(f.store.Freeze(store.Scope{Mandate: m.ID}, true, "test", ""))
	}
	must(f.store.Freeze(store.Scope{}, true, "test", ""))
	for path, length := range map[string]int{"actions": 6, "mandates": 5, "frozen": 5, "operators": 3, "ledger/entries": 19} {
		read := func(limit int) (items []string) {
			for after, more := "", true; more; more = after != "" {
				var page client.Page[json.RawMessage]
				_, body := f.ask(f.tokens["auditor"], http.MethodGet, fmt.Sprintf("/v1/%s?limit=%d&after=%s", path, limit, after), "")
				if check(json.Unmarshal(body, &page)); len(page.Items) > limit {
					t.Fatalf("%s: a page has %d items", path, len(page.Items))
				}
				for _, item := range page.Items {
					items = append(items, string(item))
				}
				after = page.Next
			}
			return items
		}
		if whole := read(1000); len(whole) != length || !slices.Equal(read(1), whole) || !slices.Equal(read(2), whole) {
			t.Errorf("%s: want %d items, whole as %q and in pairs as %q", path, length, whole, read(2))
		}
	}
}

func TestNoPageShowsAnAgentAnothersActions(t *testing.T) {
	f := newFixture(t)
	f.enqueue(1)
	_, stranger, err := f.store.Grant(f.mandate.Terms, "test")
	check(err)
	for _, path := range []string{"/v1/agent/actions", "/v1/agent/actions?after=a"} {
		_, own := f.ask(f.tokens["mandate"], http.MethodGet, path, "")
		_, other := f.ask(string(stranger), http.MethodGet, path, "")
		if !strings.Contains(string(own), "act_") || string(other) != `{"items":[]}`+"\n" {
			t.Errorf("%s gives its owner %s and a stranger %s", path, own, other)
		}
	}
}

func TestFollowingTheLedger(t *testing.T) {
	f := newFixture(t)
	var kinds []string
	for e, err := range f.auditor().Entries(t.Context(), client.EntryFilter{From: 3, Follow: true}) {
		if kinds = append(kinds, must(e, err).Kind); len(kinds) == 2 {
			break
		}
		must(f.store.Revoke(t.Context(), f.mandate.ID, "test", ""))
	}
	if !slices.Equal(kinds, []string{"grant", "cut"}) {
		t.Errorf("got %q", kinds)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
