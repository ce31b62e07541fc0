package stop_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/source"
	"github.com/proviso-gate/proviso/internal/testenv"
)

const (
	nothing = `{"complete":true,"items":[]}`
	secret  = "hunter2/hunter2"
)

func holding(state string) string {
	return `{"complete":true,"items":[{"id":"job","state":"` + state + `"}]}`
}

func (w *world) declare() *source.Source {
	w.sources = []source.Source{{
		Source:  report.Source{Name: "jobs", Owner: "platform", Contract: closure.Contract{Type: closure.BoundedLag, MaxLag: new(int64(0))}},
		Timeout: time.Minute, Secrets: []string{secret},
	}}
	return &w.sources[0]
}

func (w *world) script(text string) *source.Source {
	s := w.declare()
	s.Command, s.Args = testenv.Need(w.T, "sh"), []string{"-c", text}
	return s
}

func (w *world) serve(handle http.HandlerFunc) *source.Source {
	server := httptest.NewServer(handle)
	w.Cleanup(server.Close)
	s := w.declare()
	s.URL = server.URL + "/?token=" + secret
	return s
}

// answer gives each answer in turn, and then the last for ever.
func (w *world) answer(answers ...string) *source.Source {
	var mu sync.Mutex
	return w.serve(func(out http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if fmt.Fprint(out, answers[0]); len(answers) > 1 {
			answers = answers[1:]
		}
	})
}

func withBarrier(s *source.Source) { s.Contract = closure.Contract{Type: closure.MonotonicBarrier} }

func at(barrier, through int) string {
	return fmt.Sprintf(`{"complete":true,"items":[],"barrier":%d,"through":%d}`, barrier, through)
}

func TestFailingSourceMakesItUnknown(t *testing.T) {
	for gap, declare := range map[string]func(*world){
		"command failed":       func(w *world) { w.script(`echo '` + nothing + `'; echo ` + secret + ` >&2; exit 3`) },
		"could not be started": func(w *world) { w.declare().Command = "./absent" },
		"timeout, 50ms":        func(w *world) { w.script(`echo '` + nothing + `'; sleep 600`).Timeout = 50 * time.Millisecond },
		"past the limit":       func(w *world) { w.script(`echo '` + nothing + `'; yes ' '`) },
		"answer is empty":      func(w *world) { w.script(`true`) },
		"not set":              func(w *world) { w.answer(nothing).Broken = errors.New("a variable is not set") },
		"not be reached":       func(w *world) { w.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) },
		"timeout, 60ms": func(w *world) {
			w.serve(func(_ http.ResponseWriter, in *http.Request) {
				must(io.ReadAll(in.Body))
				<-in.Context().Done()
			}).Timeout = 60 * time.Millisecond
		},
		"broke off": func(w *world) {
			w.serve(func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Content-Length", "1000")
				fmt.Fprint(out, nothing)
			})
		},
		"status 500": func(w *world) {
			w.serve(func(out http.ResponseWriter, _ *http.Request) {
				http.Error(out, nothing, http.StatusInternalServerError)
			})
		},
		"status 307": func(w *world) {
			w.serve(func(out http.ResponseWriter, in *http.Request) {
				if in.URL.Path == "/" {
					http.Redirect(out, in, "/elsewhere", http.StatusTemporaryRedirect)
				}
				fmt.Fprint(out, nothing)
			})
		},
		"not one whole JSON":    func(w *world) { w.answer(nothing[:20]) },
		"one whole JSON object": func(w *world) { w.answer(nothing + holding("active")) },
		"unknown key":           func(w *world) { w.answer(`{"complete":true,"items":[],"next_page":"` + secret + `"}`) },
		`"barrier" in its answer must be a whole number`: func(w *world) { withBarrier(w.answer(strings.Replace(at(10, 10), "10", "10.0", 1))) },
		`"id" in its answer must be a string`:            func(w *world) { w.answer(strings.Replace(holding("gone"), `"job"`, "7", 1)) },
		"needs both":                                     func(w *world) { w.answer(`{"complete":true}`) },
		"one of these states":                            func(w *world) { w.answer(holding("done")) },
		"an earlier one":                                 func(w *world) { w.answer(strings.Replace(holding("gone"), "[", `[{"id":"job","state":"active"},`, 1)) },
		"credentials":                                    func(w *world) { w.answer(strings.Replace(holding("gone"), "job", `hunter2\/hunter2`, 1)) },
		"is not complete":                                func(w *world) { w.answer(strings.Replace(holding("active"), "true", "false", 1)) },
		"what became of 1 item":                          func(w *world) { w.answer(holding("active"), nothing) },
		"neither a lag":                                  func(w *world) { w.answer(nothing).Contract = closure.Contract{Type: closure.Unbounded} },
		`needs "barrier"`:                                func(w *world) { withBarrier(w.answer(nothing)) },
		"up to its barrier":                              func(w *world) { withBarrier(w.answer(at(7, 6))) },
		"BARRIER_REGRESSED":                              func(w *world) { withBarrier(w.answer(at(7, 7), at(6, 7))) },
		"failed in scan-3":                               func(w *world) { w.answer("", nothing, "", nothing) },
	} {
		t.Run(gap, func(t *testing.T) {
			w := newWorld(t)
			declare(w)
			m := w.grant("")
			if r := w.stop(m, report.Undecided); !strings.Contains(r.Gaps[0].Text, gap) || w.start(m) != nil {
				t.Errorf("got %+v", r.Gaps)
			}
			for name, file := range w.evidence(m, 0) {
				if strings.Contains(string(file.Data), "hunter2") {
					t.Errorf("the secret is in %s", name)
				}
			}
		})
	}
}

func TestSourceThatWorks(t *testing.T) {
	for name, c := range map[string]struct {
		declare func(*world)
		status  report.Status
		scans   int
	}{
		"script":     {func(w *world) { w.script(`grep -q '"mandates":\["man_' && printf '\357\273\277` + nothing + `\r\n'`) }, report.Stopped, 2},
		"barrier":    {func(w *world) { withBarrier(w.answer(at(7, 7), at(8, 9))) }, report.Stopped, 2},
		"active":     {func(w *world) { w.answer(holding("active")) }, report.Incomplete, 2},
		"draining":   {func(w *world) { w.answer(holding("active"), holding("gone")) }, report.Stopped, 3},
		"recovering": {func(w *world) { w.answer("", nothing) }, report.Stopped, 3},
		"late":       {func(w *world) { w.answer(nothing, holding("active")) }, report.Incomplete, 3},
		"restless":   {func(w *world) { w.answer(nothing, holding("gone"), holding("finished"), holding("gone")) }, report.Incomplete, 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.declare(w)
			if r := w.stop(w.grant(""), c.status); r.Scans != c.scans {
				t.Errorf("%d scans, want %d", r.Scans, c.scans)
			}
		})
	}
}

func TestSourceGetsNoOtherSecretAndLeaksNone(t *testing.T) {
	w := newWorld(t)
	w.script(`printf '{"complete":true,"items":[{"id":"job","state":"gone","note":"%s"}]}' "$KEY$(env | grep -v '^\(KEY\|PWD\|OLDPWD\|SHLVL\|_\|HOME\|LANG\|PATH\|TMPDIR\|TZ\|USER\)=')"`).
		Env = map[string]string{"KEY": secret}
	if r := w.stop(w.grant(""), report.Stopped); r.Outside[0].Note != "[secret]" {
		t.Errorf("got %+v", r.Outside)
	}
}

func TestFailingSourceOutweighsOpenWork(t *testing.T) {
	w := newWorld(t)
	w.answer("")
	m := w.grant("")
	w.start(m)
	w.stop(m, report.Undecided)
}

func TestOpenItemIsCarriedIntoTheNextRun(t *testing.T) {
	w := newWorld(t)
	m := w.grant("")
	w.answer(holding("active"))
	w.stop(m, report.Incomplete)
	w.answer(nothing)
	w.stop(m, report.Undecided)
	w.serve(func(out http.ResponseWriter, in *http.Request) {
		var q report.Question
		check(json.UnmarshalRead(in.Body, &q))
		fmt.Fprint(out, strings.Replace(holding("gone"), "job", strings.Join(q.Known, ","), 1))
	})
	if r := w.stop(m, report.Stopped); len(r.Outside) != 1 || r.Outside[0].ID != "job" {
		t.Errorf("got %+v", r.Outside)
	}
}

// The test bounds time only from below, so a slow machine cannot fail it.
func TestLagPassesBeforeEachReading(t *testing.T) {
	const lag = 150 * time.Millisecond
	w := newWorld(t)
	m := w.grant("")
	times := make(chan time.Time, 10)
	w.serve(func(out http.ResponseWriter, _ *http.Request) {
		times <- time.Now()
		fmt.Fprint(out, nothing)
	}).Contract.MaxLag = new(lag.Milliseconds())
	start := time.Now()
	w.stop(m, report.Stopped)
	if first, second := <-times, <-times; first.Sub(start) < lag || second.Sub(first) < lag {
		t.Errorf("it was read after %s and %s", first.Sub(start), second.Sub(start))
	}
}
