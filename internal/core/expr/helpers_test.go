package expr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/expr"
)

func TestHelpers(t *testing.T) {
	check(t, `{"path":"/data//a/","up":"/data/../a","url":"HTTPS://Api.Example.com./v1//a?b","n":2,"big":"10KB","age":"1d12h"}`, map[string]string{
		`[cleanPath(args.path), args.path.inDir("/data"), args.path.inDir("/dat")]`:                              `["/data/a",true,false]`,
		`[url(args.url)].map(u, [u.getScheme(), u.getHostname(), u.getPort(), u.getPath()])`:                     `[["https","api.example.com","443","/v1/a"]]`,
		`url(args.url).getHostname().inDomain("example.com") && isIP("::1") && !isIP(url(args.url).getScheme())`: "true",
		`["500m", "10MiB", "1.5 Gi", "5kB", "1E", "1E3", "-.5k", "010", "7 B"].map(q, quantity(q))`:              "[0.5,10485760,1610612736,5000,1000000000000000000,1000,-500,10,7]",
		`quantity(args.n) > quantity("1999m") && duration(args.age) == duration("36h")`:                          "true",
		`duration("-1s") < duration(duration("0"))`:                                                              "true",
		`commands("cat " + args.path + " >b").map(c, [c.name] + c.args)`:                                         `[["cat","/data//a/"],[">","b"]]`,

		`!args.up.inDir("/etc")`:              "error: the path",
		`args.n.inDir("/a")`:                  "error: expected a string",
		`args.path.inDir(args.n)`:             "error: expected a string",
		`args.url.getHostname()`:              "error: expected what url() gives",
		`quantity(args.big)`:                  `error: "10KB" is not a quantity`,
		`quantity(string(args.n)+"mB")`:       "error",
		`url(args.url) != args.url`:           "error: compare the parts",
		`args.url != url(args.url)`:           "error: compare the parts",
		`"a 1\r\na 1\r\n".capture("^a (.)$")`: `"1"`,
		`"a 1\na 2".capture("^a (.)$")`:       "error: the text is ambiguous",
		`"111111111 2".capture(r"(\d)")`:      "error: the pattern matches more",
		`"b".capture("(a)")`:                  "error: the pattern matches nowhere",
	})
}

func TestHelpersRefuseBadConstants(t *testing.T) {
	for source, want := range map[string]string{
		`args.p.inDir("~/a")`:              "starts with",
		`args.h.inDomain("*.example.com")`: "is not a name",
		`quantity("1K") > 1`:               "is not a quantity",
		`args.t.capture("a")`:              "just one group",
		`args.t.capture(args.p)`:           "written out",
		`url(args.u).getHost()`:            `did you mean "getHostname"?`,
	} {
		if _, err := env.Compile(source); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v, want %s", source, err, want)
		}
	}
}

func TestHelpersAreMetered(t *testing.T) {
	for _, call := range []string{`args.s.inDir("a")`, `isIP(args.s)`, `commands(args.s).size() == 0`, `args.s.capture("(a{100})b") == ""`} {
		x, err := env.Compile("lists.range(30).exists(i, " + call + ")")
		if err != nil {
			t.Fatal(err)
		}
		var scope expr.Scope
		scope.Reset(&expr.Call{Args: map[string]any{"s": strings.Repeat("a", 1<<20)}})
		if x.Eval(&scope); !scope.Exhausted() {
			t.Errorf("%s is too cheap", call)
		}
	}
}
