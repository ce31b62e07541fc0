package bench_test

import (
	"cmp"
	"flag"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

var (
	fewEntries  = flag.Int64("few", 10_000, "the entries in BenchmarkConsole's small ledger")
	manyEntries = flag.Int64("many", 1_000_000, "those in its large one")
)

// consolePages are by name. A word in braces is an ID that [filled] has.
var consolePages = [][2]string{
	{"reviews", "/reviews"},
	{"review", "/reviews/{held}"},
	{"overview-hour", "/overview?period=hour"},
	{"overview-day", "/overview"},
	{"overview-week", "/overview?period=week"},
	{"activity", "/activity"},
	{"activity-far-back", "/activity?after={early}"},
	{"activity-subtree", "/activity?mandate={root}&verdict=review&state=applied"},
	{"activity-time", "/activity?since={since}&until={until}"},
	{"activity-rare", "/activity?tool=bank/close"},
	{"activity-absent", "/activity?rule=none"},
	{"activity-never-together", "/activity?verdict=deny&state=applied"},
	{"action", "/actions/{oldest}"},
	{"entry", "/ledger/{early}"},
	{"mandates", "/mandates"},
	{"mandate", "/mandates/{root}"},
	{"grant", "/mandates/new"},
	{"transfer", "/mandates/{root}/transfer"},
	{"stop", "/mandates/{root}/stop"},
	{"freezes", "/freezes"},
	{"incident-of-a-new-mandate", "/mandates/{new}/incident"},
	{"incident-of-an-old-mandate", "/mandates/{old}/incident"},
	{"policy", "/policy"},
	{"policy-history", "/policy/history"},
	{"policy-past", "/policy/history/0"},
	{"policy-try", "/policy/try?action={oldest}"},
	{"servers", "/servers"},
	{"server", "/servers/bank"},
	{"executors", "/executors"},
	{"run", "/runs/{run}"},
}

// BenchmarkConsole loads each page from two gateways in turn, whose ledgers differ
// only in size. The times are medians, and many/few is their ratio. The first
// load is given too, and the time until the page is whole, since a stop's report
// is made meanwhile and then kept for a while.
//
// Index is what the index of activity costs: the time to fold the large ledger,
// beside the time that its commits and settlements took in the store alone.
func BenchmarkConsole(b *testing.B) {
	few, many := fill(b, *fewEntries), fill(b, *manyEntries)
	b.Run("index", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(many.folding.Microseconds())/float64(many.actions), "fold-µs/action")
		b.ReportMetric(many.folding.Seconds()/many.committing.Seconds(), "fold/commit")
	})
	for _, page := range consolePages {
		b.Run("page/"+page[0], func(b *testing.B) {
			var small, large []time.Duration
			first, whole := many.settle(b, page[1])
			few.settle(b, page[1])
			for b.Loop() {
				small, large = append(small, few.load(b, page[1])), append(large, many.load(b, page[1]))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first.Seconds()*1000, "many-first-ms")
			b.ReportMetric(whole.Seconds()*1000, "many-whole-ms")
			b.ReportMetric(quantile(small, 0.5), "few-ms")
			b.ReportMetric(quantile(large, 0.5), "many-ms")
			b.ReportMetric(quantile(large, 0.5)/quantile(small, 0.5), "many/few")
			b.ReportMetric(quantile(large, 0)/quantile(small, 0), "best/best") // which a busy machine disturbs less
		})
	}
}

// settle times a page's first load, and all the loads until it awaits no report.
func (f *filled) settle(b *testing.B, path string) (first, whole time.Duration) {
	for {
		took, page := f.fetch(b, path)
		if first, whole = cmp.Or(first, took), whole+took; !strings.Contains(page, `id="making"`) {
			return first, whole
		}
	}
}

func (f *filled) load(b *testing.B, path string) time.Duration {
	took, _ := f.fetch(b, path)
	return took
}

// fetch times a page over HTTP, to its last byte.
func (f *filled) fetch(b *testing.B, path string) (time.Duration, string) {
	request := orPanic(http.NewRequestWithContext(b.Context(), http.MethodGet, f.admin.URL+"/console"+strings.NewReplacer(f.names...).Replace(path), nil))
	request.AddCookie(&http.Cookie{Name: "proviso_session_" + orPanic(url.Parse(f.admin.URL)).Port(), Value: f.admin.Token})
	began := time.Now()
	response, err := http.DefaultTransport.RoundTrip(request)
	succeed(b, err)
	page, err := io.ReadAll(response.Body)
	took := time.Since(began)
	if succeed(b, cmp.Or(err, response.Body.Close())); response.StatusCode != http.StatusOK {
		b.Fatalf("%s gives %s: %s", request.URL, response.Status, page)
	}
	return took, string(page)
}
