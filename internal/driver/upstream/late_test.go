package upstream

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// lateAnswers is a Request.Late that fails the test if it is called more often
// than it is read.
func lateAnswers(t *testing.T, s *Servers) (func(action.Answer), func() action.Answer) {
	answers := make(chan action.Answer, 8)
	t.Cleanup(func() {
		if s.Close(); len(answers) > 0 {
			t.Errorf("an unexpected late answer: %+v", <-answers)
		}
	})
	return func(a action.Answer) { answers <- a }, func() action.Answer {
		t.Helper()
		eventually(t, "a late answer", func() bool { return len(answers) > 0 })
		return <-answers
	}
}

func expectListening(t *testing.T, a action.Answer, listening bool) {
	t.Helper()
	if a.Outcome != action.Uncertain || a.Listening != listening {
		t.Fatalf("got %+v, want it uncertain with Listening %v", a, listening)
	}
}

// interrupt makes a call, and cancels it at its first progress.
func interrupt(t *testing.T, tool *Tool, args string, late func(action.Answer)) action.Answer {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	return tool.Send(ctx, Request{Args: []byte(args), Late: late, Progress: func(jsontext.Value) { cancel() }})
}

func TestLateAnswersOfAChild(t *testing.T) {
	s, _ := start(t, childConfig("raw", "raw"))
	late, next := lateAnswers(t, s)
	const progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":$ID}}`
	// The child answers when the cancellation has reached it.
	afterNotice := func(member string) string {
		return string(mcpwire.With([]byte(saying(progress)), "then", mcpwire.Quote(answering(member))))
	}
	say := find(t, s, "say")

	expectListening(t, interrupt(t, say, afterNotice(`"result":{"n":1.10}`), late), true)
	expect(t, next(), action.Applied, "1.10")
	expectListening(t, interrupt(t, say, afterNotice(`"result":{"isError":true}`), late), true)
	expect(t, next(), action.Uncertain, "told to stop")

	expect(t, find(t, s, "echo").Send(t.Context(), Request{Late: late}), action.Applied, "")
	expectListening(t, interrupt(t, say, saying(progress), nil), false)

	expectListening(t, interrupt(t, say, saying(progress), late), true)
	expectListening(t, find(t, s, "exit").Send(t.Context(), Request{Late: late}), false)
	expectListening(t, next(), false)

	var returned atomic.Bool
	expectListening(t, interrupt(t, find(t, s, "say"), saying(progress), func(a action.Answer) {
		expect(t, a, action.Uncertain, "stopping")
		time.Sleep(lastWords + 100*time.Millisecond) // longer than the rest of Close
		returned.Store(true)
	}), true)
	if s.Close(); !returned.Load() {
		t.Error("Close did not wait for the late answer")
	}
}

func TestUnsentCallIsNotListenedFor(t *testing.T) {
	config := childConfig("raw", "raw")
	config.Timeout = 300 * time.Millisecond
	s, _ := start(t, config)
	late, _ := lateAnswers(t, s)
	send(t, s, "deaf", `{}`)
	send(t, s, "echo", saying(string(make([]byte, 1<<20)))) // fills the pipe
	if a := find(t, s, "echo").Send(t.Context(), Request{Late: late}); a.Outcome != action.NotSent || a.Listening {
		t.Errorf("got %+v", a)
	}
}

func TestCancellationOfOfficialServers(t *testing.T) {
	for _, c := range []struct {
		config      Config
		cancellable bool
	}{
		{childConfig("sdk", mcpwire.Legacy), true},
		{childConfig("sdk", mcpwire.Modern), true},
		{serve(t, sdkHandler(mcpwire.Legacy)), true},
		{serve(t, sdkHandler(mcpwire.Modern)), false},
	} {
		s, _ := start(t, c.config)
		late, next := lateAnswers(t, s)
		hang := find(t, s, "hang")
		if hang.Cancellable() != c.cancellable {
			t.Errorf("%+v: Cancellable is %v", c.config, !c.cancellable)
		}
		expectListening(t, interrupt(t, hang, `{}`, late), c.cancellable)
		expect(t, send(t, s, "cancelled", `{}`), action.Applied, "yes")
		if s.Close(); c.cancellable {
			next()
		}
	}
}

func TestLateAnswersOverHTTP(t *testing.T) {
	var onArrival atomic.Value
	release := make(chan struct{})
	hold := func(r *http.Request) {
		onArrival.Load().(func())()
		select {
		case <-release:
		case <-r.Context().Done():
			t.Error("the connection was closed")
		}
	}
	onCall := func(w http.ResponseWriter, r *http.Request, m mcpwire.Message) {
		hold(r)
		reply(w, m, `"result":{"paid":true}`)
	}
	api := serveAPI(t, func(w http.ResponseWriter, r *http.Request) { hold(r); w.WriteHeader(http.StatusPaymentRequired) }, operation(t, "pay", "GET", "/"))
	for _, c := range []struct {
		config   Config
		byCancel bool
		outcome  action.Outcome
		says     string
	}{
		{serve(t, &rawWeb{onCall: onCall}), true, action.Applied, "paid"},
		{serve(t, &rawWeb{onCall: onCall}), false, action.Applied, "paid"},
		{serve(t, modernWeb(onCall)), false, action.Applied, "paid"},
		{api, true, action.Rejected, "402"},
		{api, false, action.Rejected, "402"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		onArrival.Store(func() { cancel() })
		if !c.byCancel {
			onArrival.Store(func() {})
			c.config.Timeout = 400 * time.Millisecond
		}
		s, _ := start(t, c.config)
		late, next := lateAnswers(t, s)
		expectListening(t, find(t, s, "pay").Send(ctx, Request{Late: late}), true)
		release <- struct{}{}
		expect(t, next(), c.outcome, c.says)
		cancel()
	}
}

func TestListeningIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := &server{ctx: t.Context()}
		var ended atomic.Int32
		giveUp := func() bool {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := await(ctx, srv, awaited[int]{
				run: func(ctx context.Context, sent *atomic.Bool) (int, error) {
					sent.Store(true)
					cancel()
					<-ctx.Done()
					return 0, context.Cause(ctx)
				},
				late: func(int, error) { ended.Add(1) },
			})
			return isOverdue(err)
		}
		for i := range maxListening + 1 {
			if giveUp() != (i < maxListening) {
				t.Fatalf("wrong about call %d", i)
			}
		}
		time.Sleep(listenFor - time.Second)
		before := ended.Load()
		time.Sleep(2 * time.Second)
		if before != 0 || ended.Load() != maxListening || !giveUp() {
			t.Errorf("%d had ended before the limit, and %d after it", before, ended.Load())
		}
		if srv.listeners.close(); giveUp() {
			t.Error("it listens after close")
		}
	})
}
