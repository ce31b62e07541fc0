package console

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/report"
)

func TestNoCellActsOrHides(t *testing.T) {
	for text, want := range map[string]string{
		"bank/pay-out":         "bank/pay-out",
		"2027-01-31T09:00:00Z": "2027-01-31T09:00:00Z",
		"=1+1":                 "'=1+1",
		"+1":                   "'+1",
		"-1":                   "'-1",
		"a; \u00a0@SUM(A1)":    "a;' \u00a0@SUM(A1)",
		"＝1":                   "'＝1",
		`a;=1,-2;"+3`:          `a;'=1,'-2;"'+3`,
		"\t=1":                 `\u0009=1`,
		"a\r\n=1\u202e":        `a\u000d\u000a=1\u202e`,
	} {
		if got := inertCell(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestNoLineOfADiffPassesForItsHeader(t *testing.T) {
	var got []string
	for _, line := range diffListing("diff before/a after/a\n--- before/a\n+++ after/a\n@@ -1 +1,2 @@\n--- x\n+++ y\n+diff z\n").Lines {
		got = append(got, line.Class+":"+line.Text)
	}
	if want := []string{"file:a", "muted:@@ -1 +1,2 @@", "bad:--- x", "good:+++ y", "good:+diff z"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if l := diffListing(strings.Repeat("é", maxListing)); l.Left != maxListing {
		t.Errorf("%d bytes are said to be left out", l.Left)
	}
}

func TestAProofCountsOnlyForTheEntriesThatItHas(t *testing.T) {
	signed := ledger.Entry{Kind: ledger.Refusal, Action: "act_1", Rule: "signed"}
	other := ledger.Entry{Kind: ledger.Refusal, Action: "act_1", Rule: "other"}
	key, _ := ledger.NewKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	var tree ledger.Tree
	encoded, _ := signed.Encode()
	tree.Append(encoded)
	checkpoint, _ := key.Sign(tree.Checkpoint())

	for want, c := range map[string]struct{ proven, shown ledger.Entry }{
		"": {signed, signed}, "Entry 0 is not in it": {signed, other}, "The entries do not match": {other, other},
	} {
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if encoded, _ := c.proven.Encode(); strings.HasSuffix(r.URL.Path, "/proof") {
				fmt.Fprintf(w, "%s", evidence.Line{Entry: encoded}.Append(evidence.ActionHeader(checkpoint)))
			} else {
				fmt.Fprintf(w, `{"key":%q}`, key)
			}
		}))
		op, _ := client.NewOperator(client.Config{URL: gateway.URL})
		in, err := (&visit{op: op, ctx: t.Context()}).checkInclusion("act_1", []event{{Entry: c.shown}})
		if gateway.Close(); err != nil || !strings.HasPrefix(in.Flaw, want) || (in.Flaw == "") != (want == "") {
			t.Errorf("got %q and %v, want %q", in.Flaw, err, want)
		}
	}
}

func TestOnlyACertifiedHostGoesWithoutANook(t *testing.T) {
	for _, c := range []struct {
		public, visited string
		nook            bool
	}{
		{"https://gateway.example", "https://gateway.example", false},
		{"https://gateway.example", "http://127.0.0.1:7740", true},
		{"http://gateway.example", "http://gateway.example", true},
		{"https://localhost:7740", "https://localhost:7740", true},
		{"https://gateway.localhost", "http://gateway:7740", true},
		{"https://[::1]:7740", "https://[::1]:7740", true},
	} {
		out := httptest.NewRecorder()
		v := (&console{Config: Config{URL: c.public}}).newVisit(out, httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.visited, nil))
		v.nook = v.newNook()
		if path := v.cookie(sessionCookie).Path; nookPath.MatchString(path) != c.nook {
			t.Errorf("%+v: the cookie's path is %s", c, path)
		}
	}
}

func TestAnIncidentShowsWhoElseMustStop(t *testing.T) {
	out := httptest.NewRecorder()
	v := (&console{Config: Config{Now: time.Now}}).newVisit(out, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/console/", nil))
	err := v.render("incident", incident{Report: &report.Report{
		Receivers:  []report.Receiver{{Name: "siem", State: report.Acknowledged, Queued: 4, Acknowledged: 5}},
		Leases:     []report.Lease{{Holder: "edge", State: report.LeaseLapsed}},
		Performers: []report.Performer{{Door: "hook", Allowed: 7, Reported: 5, Unknown: 2}},
	}})
	page := out.Body.String()
	for _, want := range []string{"siem", "acknowledged at entry 5", "edge", "At the hook door", "2 unknown", "7 actions allowed; 5 reported"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q (%v)", want, err)
		}
	}
	if strings.Contains(page, "badge good") {
		t.Error("something is green that nobody has confirmed")
	}
}
