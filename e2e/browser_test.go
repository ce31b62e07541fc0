package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// screenshotsVariable names a folder, in which [tab.inspect] then saves what it saw.
const screenshotsVariable = "PROVISO_SCREENSHOTS"

// closeBrowser is for the end of all tests, which share one browser.
var closeBrowser = func() {}

var browser = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.ExecPath("chromium"))
	ctx, end := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, quit := chromedp.NewContext(ctx)
	closeBrowser = func() { quit(); end() }
	return ctx, chromedp.Do(ctx)
})

// tab is one person's window, with cookies of its own. Its test fails if a
// script throws, or a page breaks its content security policy.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string // the gateway's
}

func newTab(t *testing.T, gateway string) *tab {
	t.Helper()
	testenv.Need(t, "chromium")
	ctx, err := browser()
	if err != nil {
		t.Fatalf("cannot start Chromium: %v", err)
	}
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("the browser reports at %s: %s", m.URL, m)
			}
		}
	})
	t.Cleanup(func() { closeTab(); reading.Wait() })
	b := &tab{t, ctx, gateway}
	must(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

// visitor adds an operator, and returns a tab in which that is signed in.
func (s *served) visitor(name, role string) *tab {
	s.t.Helper()
	return newTab(s.t, s.url).as(s.credential(name, role))
}

// as signs in without the pages for that.
func (b *tab) as(token string) *tab {
	must(chromedp.Call(b.ctx, network.SetCookie, network.SetCookieParams{
		Name: "proviso_session_" + must(url.Parse(b.url)).Port(), Value: token, URL: b.url, Path: "/console/",
	}))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on a page that says:\n%s", err, b.text())
	}
}

// load does what leads to another page, and returns the status of that.
func (b *tab) load(steps ...chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	if err != nil {
		b.t.Fatalf("%v, on a page that says:\n%s", err, b.text())
	}
	// A plain address leads on to the session's nook, if there is one.
	b.until(`document.readyState == "complete" && !document.querySelector("[data-resume]")`)
	return cmp.Or(evaluate[int](b, `performance.getEntriesByType("navigation")[0].responseStatus`), int(response.Status))
}

// open goes to a path below /console, and returns the status.
func (b *tab) open(path string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(b.url + "/console" + path))
}

// control finds the first link, button or disclosure whose words begin so.
func control(words string) chromedp.Search {
	return chromedp.Search(fmt.Sprintf(`(//*[self::a or self::button or self::summary][starts-with(normalize-space(), %q)])[1]`, words))
}

// press follows a link or sends a form, by its words, and returns the status.
func (b *tab) press(words string) int {
	b.t.Helper()
	b.settled()
	return b.load(chromedp.Click(control(words)))
}

// settled waits until no button is refusing clicks for having just moved.
func (b *tab) settled() {
	b.t.Helper()
	b.until(`!document.querySelector("[data-settling]")`)
}

// unfold opens a disclosure, by its words.
func (b *tab) unfold(words string) { b.t.Helper(); b.do(chromedp.Click(control(words))) }

// fill types into the field that a selector finds.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// evaluate returns the zero value while no page is there to ask.
func evaluate[T any](b *tab, script string) T {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	return value
}

// text is what the page shows, with one space for each run of them.
func (b *tab) text() string {
	return strings.Join(strings.Fields(evaluate[string](b, `document.body.innerText`)), " ")
}

func (b *tab) until(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool { return evaluate[bool](b, "!!("+condition+")") })
}

// shows waits until the page has all these words.
func (b *tab) shows(words ...string) {
	b.t.Helper()
	var text string
	shown := false
	defer func() {
		if !shown {
			b.t.Logf("the page says: %.4000s", text)
		}
	}()
	for _, w := range words {
		eventually(b.t, "the page says "+w, func() bool { text = b.text(); return strings.Contains(text, w) })
	}
	shown = true
}

// lacks requires that the page has none of these words now.
func (b *tab) lacks(words ...string) {
	b.t.Helper()
	text := b.text()
	for _, w := range words {
		if text == "" || strings.Contains(text, w) {
			b.t.Errorf("the page should not say %q: %.4000s", w, text)
		}
	}
}

// findFaults gives axe's serious findings.
const findFaults = `axe.run({resultTypes: ["violations"]}).then(found => "faults:" + found.violations
	.filter(v => v.impact == "serious" || v.impact == "critical")
	.map(v => " " + v.id + " at " + v.nodes.slice(0, 3).map(n => n.html.slice(0, 200) + " " + n.failureSummary).join("\n")).join("\n"))`

// inspect holds the page to axe-core, and to the window's width, on a desktop
// and a phone, in light and in dark.
func (b *tab) inspect(name string) {
	b.t.Helper()
	axe, err := os.ReadFile("node/node_modules/axe-core/axe.min.js")
	if err != nil {
		testenv.Skip(b.t, "axe-core is not installed: run `npm ci --prefix e2e/node --ignore-scripts`")
	}
	evaluate[bool](b, string(axe)+"; true")
	for _, view := range []struct {
		device, scheme string
		width, height  int64
		audited        bool // each width and each scheme once, since axe is slow
	}{
		{"phone", "light", 390, 844, false}, {"phone", "dark", 390, 844, true},
		{"desktop", "dark", 1280, 800, false}, {"desktop", "light", 1280, 800, true},
	} {
		b.do(chromedp.EmulateViewport(view.width, view.height))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		}))
		where := name + "-" + view.device + "-" + view.scheme
		if !evaluate[bool](b, `document.documentElement.scrollWidth <= innerWidth`) {
			b.t.Errorf("%s is wider than the window", where)
		}
		if view.audited {
			if faults := evaluate[string](b, findFaults); faults != "faults:" {
				b.t.Errorf("axe on %s: %q", where, faults)
			}
		}
		if folder := os.Getenv(screenshotsVariable); folder != "" {
			check(os.WriteFile(filepath.Join(folder, where+".png"), must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o600))
		}
	}
}
