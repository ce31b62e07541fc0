package shell_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/shell"
)

// show spells commands as "name(arg,arg)", and an unknown one as "?".
func show(commands []shell.Command) string {
	var all []string
	for _, c := range commands {
		if c.Name != shell.Unknown && len(c.Args) > 0 {
			c.Name += "(" + strings.Join(c.Args, ",") + ")"
		}
		all = append(all, c.Name)
	}
	return strings.Join(slices.Compact(all), " ")
}

// corpus calls only a, b and c, and the programs that run others. It is run for real too.
var corpus = map[string]string{
	``:                                     ``,
	`a 1 'x y' "z\"\q" \; "" # b`:          `a(1,x y,z"\q,;,)`,
	`'a' x#y; \b; c""`:                     `a(x#y) b c`,
	"a | b && c 1 || c 2; ! a 3 |& b 4":    `a b c(1) c(2) a(3) b(4)`,
	`(a; { b; }) & c`:                      `& a b c`,
	"a 1\\\n2 \\\n 3":                      `a(12,3)`,
	`if a; then b; else c; fi`:             `a b c`,
	`until a; do b; done`:                  `a b`,
	`time a`:                               `time a`,
	`a "x$" HEAD~1 @{1} {} '*' \? "[x]" [`: `a(x$,HEAD~1,@{1},{},*,?,[x],[)`,

	`a >f 2>&1 <f; b >>g &>h 3<>i >|j`: `a >(f) <(f) b >(g) >(h) <(i) >(i) >(j)`,
	`a >&'$(b)'`:                       `a >($(b)) ?`,
	`a {v}>f`:                          `a ? >(f)`,
	`V=1 a; W=2`:                       `a =(V,1) =(W,2)`,
	`for V in 1; do a; done`:           `=(V,) a`,
	`V[$(a)0]=1`:                       `=(V,1) ? a`,
	`'>' f`:                            `?`,
	"a <<E\nb\nE\nc":                   `a c`,
	"a <<'E'\n$(b)\nE":                 `a`,
	"a <<E\n$(b)\nE":                   `a ? b`,
	"a <<-E; c\n\t`b`\n\tE":            `a ? b c`,
	`a <<<x`:                           `a`,

	`a $(b $(c))`:             `? a($(b $(c))) ? b($(c)) c`,
	"a `b`":                   "? a(`b`) b",
	`a <(b)`:                  `? a(<(b)) b`,
	`a "${V:-$(b)}"`:          `? a(${V:-$(b)}) b`,
	`a $((1+$(b)0))`:          `? a($((1+$(b)0))) b`,
	`a *`:                     `? a(*)`,
	`a x?`:                    `? a(x?)`,
	`a ["x"]`:                 `? a([x])`,
	`a ~/x`:                   `? a(~/x)`,
	`a x=~`:                   `? a(x=~)`,
	`{a,b}`:                   `? {a,b}`,
	`a {1..2}`:                `? a({1..2})`,
	`a $'\x41'`:               `? a(\x41)`,
	`a =b`:                    `? a(=b)`,
	`a $~V`:                   `? a($~V)`,
	`a "$=V"`:                 `? a($=V)`,
	`a() { b; }; a`:           `? b a`,
	`[[ -v 'V[$(a)]' ]]`:      `?`,
	`[ -v 'V[$(a)]' ]`:        `[(-v,V[$(a)],]) ?`,
	`printf -v 'V[$(a)]' 1`:   `printf(-v,V[$(a)],1) ?`,
	`case x in x) a;; esac`:   `? a`,
	`export V=$(a)`:           `? =(V,$(a)) a`,
	`for ((;0;)); do a; done`: `? a`,
	`cd .; a`:                 `cd(.) ? a`,
	`eval 'a; b'`:             `eval(a; b) ? a b`,
	`trap a EXIT`:             `trap(a,EXIT) ? a`,
	`time -- a`:               `time ? --(a)`,
	"a\nb 'x":                 `a ?`,
	"a x\r#;b":                `a(x) ?`,
	"a $\\\n(b)":              `?`,

	`sh -c 'a; b'`:                            `sh(-c,a; b) a b`,
	`bash -ec "sh -c 'a 1'" b`:                `bash(-ec,sh -c 'a 1',b) sh(-c,a 1) a(1)`,
	`bash -o pipefail -c a`:                   `bash(-o,pipefail,-c,a) ? a`,
	`sh -c 'a &>f b'`:                         `sh(-c,a &>f b) ?`,
	"bash <<E\na\nE":                          `bash ? a`,
	`a | sh`:                                  `a sh ?`,
	`env -u W V=1 a 2`:                        `env(-u,W,V=1,a,2) =(V,1) a(2)`,
	`env -S 'a 1'`:                            `env(-S,a 1) ? a 1`,
	`nice -n 1 timeout -k1 9 command a`:       `nice(-n,1,timeout,-k1,9,command,a) timeout(-k1,9,command,a) command(a) a`,
	`exec -- a`:                               `exec(--,a) a`,
	`a | xargs -n 1 b`:                        `a xargs(-n,1,b) ? b`,
	`find . -prune -exec a + \; -exec b {} +`: `find(.,-prune,-exec,a,+,;,-exec,b,{},+) ? a(+) ? b({})`,
}

func TestCommands(t *testing.T) {
	for line, want := range corpus {
		if got := show(shell.Commands(line)); got != want {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
}

func TestPastALimitAllIsUnknown(t *testing.T) {
	for name, line := range map[string]string{
		"length":   "a " + strings.Repeat("x", shell.MaxLine),
		"brackets": strings.Repeat("( ", 30_000) + "a" + strings.Repeat(" )", 30_000),
		"depth":    strings.Repeat("a $(", 5000) + strings.Repeat(")", 5000),
		"chain":    strings.Repeat("a|", 60_000) + "a",
		"count":    strings.Repeat("a;", 60_000),
		"wrappers": strings.Repeat("env ", 30_000),
		"evals":    strings.Repeat("eval ", 20_000),
	} {
		if got := shell.Commands(line); len(got) != 1 || got[0].Name != shell.Unknown || got[0].Args[0] != line {
			t.Errorf("%s: got %.80s", name, show(got))
		}
	}
}

func TestFolder(t *testing.T) {
	for line, want := range map[string]string{
		`cd '/a b' && a | b && c`: "/a b: a | b && c",
		"cd /a &&\n a <<E\nx\nE":  "/a: a <<E\nx\nE",
		`cd /a && a || b`:         "",
		`cd /a && a; b`:           "",
		`cd /a && a & b`:          "",
		`cd /a | a && b`:          "",
		`cd /a >f && a`:           "",
		`cd /$(b) && a`:           "",
		`cd /a/.. && a`:           "",
		`cd a && a`:               "",
		`cd /a`:                   "",
	} {
		got := ""
		if folder, rest, ok := shell.Folder(line); ok {
			got = folder + ": " + rest
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func FuzzCommands(f *testing.F) {
	for line := range corpus {
		f.Add(line)
		f.Add("cd /a && " + line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		commands := shell.Commands(line)
		if size := len(fmt.Sprint(commands)); size > 100*(len(line)+16) {
			t.Errorf("%d bytes come to %d", len(line), size)
		}
		// What Folder cuts off is the cd and its mark, and nothing else.
		if _, rest, ok := shell.Folder(line); ok && len(commands) > 2 && known(shell.Commands(rest)) {
			if whole := strings.ReplaceAll(show(commands), "& ", ""); !strings.HasSuffix(whole, ") ? "+strings.ReplaceAll(show(shell.Commands(rest)), "& ", "")) && len(shell.Commands(rest)) > 0 {
				t.Errorf("%q is %s, but its rest is %s", line, whole, show(shell.Commands(rest)))
			}
		}
	})
}

func known(commands []shell.Command) bool {
	return !slices.ContainsFunc(commands, func(c shell.Command) bool { return c.Name == shell.Unknown })
}
