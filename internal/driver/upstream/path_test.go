package upstream

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

var unsafeSegments = []string{
	"", ".", "..", "...", " ", ".. ", "..;", "a;b=c", "a/b", "../x", "//host", `..\x`, "%2e%2e", "%252f", "a%00", "a?b=c", "a#b",
	"a\r\nX: y", "a\x00", "\t", "\x7f", "\u0085", "\u2028", ".\u200b.", "．．", "‥", "a／b", "a＼b", "％2e", "a∕b", "℀", "a\u037eb",
	strings.Repeat("a", maxLocation+1), strings.Repeat("é", maxLocation/4),
}

func TestUnsafeSegmentsAreNeverSent(t *testing.T) {
	s, _ := start(t, serveAPI(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%.80s arrived", r.RequestURI) },
		operation(t, "pay", "POST", "/accounts/{account}/payments")))
	values := []string{"null", "[]", `["a"]`, "{}"}
	for _, text := range unsafeSegments {
		values = append(values, string(mcpwire.Quote(text)))
	}
	for _, value := range values {
		args := `{"account":` + value + `}`
		if checkCall(t, find(t, s, "pay"), args) == nil {
			t.Errorf("%.80s passed the check", value)
		}
		expect(t, send(t, s, "pay", args), action.NotSent, "URL")
	}
	expect(t, send(t, s, "pay", `{"account":"a","account":"b"}`), action.NotSent, "account")
	expect(t, send(t, s, "pay", `{"account":1e999999999}`), action.NotSent, "out of range")
}

func TestParsePath(t *testing.T) {
	for template, want := range map[string]string{
		"/":                    "<nil>",
		"/a%2Fb/{x.y}:cancel/": "<nil>",
		"/.well-known/..x":     "<nil>",
		"a":                    "starts with /",
		"https://a.example/b":  "starts with /",
		"/a?b={c}":             "cannot have a query",
		"/${TENANT}/a":         "cannot read a variable",
		"/{a b}":               `"{a b}" is no parameter`,
		"/a}":                  "is no parameter",
		"/a/../b":              "cannot have . or ..",
		"/a/%2E":               "cannot have . or ..",
		"/a#b":                 "write it as %23",
		"/%2{a}":               "write it as %25",
		"/é":                   "write it as %C3%A9",
	} {
		if _, err := ParsePath(template); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", template, err, want)
		}
	}
}

// carelessly reads a path as the worst mix of proxies and servers might.
func carelessly(target string) []string {
	for range 3 {
		target, _, _ = strings.Cut(target, "?")
		target, _, _ = strings.Cut(target, "#")
		target, _, _ = strings.Cut(target, "\x00")
		if decoded, err := url.PathUnescape(target); err == nil {
			target = decoded
		}
		target = strings.ReplaceAll(norm.NFKC.String(target), `\`, "/")
	}
	segments := strings.Split(target, "/")
	for i, segment := range segments {
		segment, _, _ = strings.Cut(segment, ";")
		segments[i] = strings.TrimSpace(segment)
	}
	return strings.Split(path.Clean(strings.Join(segments, "/")), "/")
}

func FuzzLocation(f *testing.F) {
	for _, text := range append([]string{"a-1", "é @:{b}", "a..b", "&x=1"}, unsafeSegments...) {
		f.Add(text, "b", "c")
		f.Add("a", text, text)
	}
	arrived := make(chan *http.Request, 1)
	config := serveAPI(f, func(_ http.ResponseWriter, r *http.Request) { arrived <- r }, operation(f, "get", "GET", "/accounts/{a}/items/{b}", "q"))
	s, _ := start(f, config)
	get := find(f, s, "get")
	f.Fuzz(func(t *testing.T, a, b, q string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) || !utf8.ValidString(q) {
			return // JSON cannot say it
		}
		args := fmt.Sprintf(`{"a":%s,"b":%s,"q":%s}`, mcpwire.Quote(a), mcpwire.Quote(b), mcpwire.Quote(q))
		answer := get.Send(t.Context(), Request{Args: []byte(args)})
		if checkCall(t, get, args) != nil {
			expect(t, answer, action.NotSent, "URL")
			return
		}
		if answer.Outcome != action.Applied {
			t.Fatalf("%s gave %+v", args, answer)
		}
		r := <-arrived
		if "http://"+r.Host+"/v1/" != config.URL || len(r.Header) != 2 || r.URL.Query().Encode() != (url.Values{"q": {q}}).Encode() {
			t.Errorf("%s arrived at %s as %s with %v", args, r.Host, r.RequestURI, r.Header)
		}
		if got := strings.Split(r.URL.Path, "/"); !slices.Equal(got, []string{"", "v1", "accounts", a, "items", b}) {
			t.Errorf("%s has the segments %q", args, got)
		}
		if got := carelessly(r.RequestURI); len(got) != 6 || got[1] != "v1" || got[2] != "accounts" || got[4] != "items" {
			t.Errorf("%s could be read as %q", args, got)
		}
	})
}
