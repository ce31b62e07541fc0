package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A sink is an HTTP API in a process of its own, with a durable log of every
// payment that it accepted. It knows of no mandate, so it shows whatever the
// gateway lets through.
type sink struct {
	*process
	log string
}

// effect is one line of a sink's log.
type effect struct {
	Key, Ref string
	Dropped  bool // as a duplicate, which only the route /payments/once does
}

// What a payment can ask the sink to do to it, in its argument "fault".
const (
	dropAnswer = "drop" // apply it, and close the connection
	holdBack   = "hold" // apply it only once released
)

// sinkCounts is what a sink is doing.
type sinkCounts struct{ Held, NotFound int }

func (d *deployment) sink() sink {
	log := filepath.Join(d.dir, "sink.jsonl")
	d.write("sink.jsonl", "")
	s := sink{d.listen(d.play("sink", log)), log}
	s.url = strings.TrimSuffix(s.url, "/mcp")
	return s
}

func (s sink) effects() (effects []effect) {
	for line := range bytes.Lines(must(os.ReadFile(s.log))) {
		var e effect
		if json.Unmarshal(line, &e) == nil { // or it is being written
			effects = append(effects, e)
		}
	}
	return effects
}

func (s sink) ask(method, path string) []byte {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)))
	check(err)
	defer response.Body.Close()
	return must(io.ReadAll(response.Body))
}

func (s sink) counts() (c sinkCounts) {
	check(json.Unmarshal(s.ask(http.MethodGet, "/counts"), &c))
	return c
}

func (s sink) release() { s.ask(http.MethodPost, "/release") }

func playSink(path string) {
	var (
		mu       sync.Mutex
		log      = must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
		paid     = map[string]bool{}
		counts   sinkCounts
		released = make(chan struct{})
	)
	locked := func(f func()) {
		mu.Lock()
		defer mu.Unlock()
		f()
	}
	http.HandleFunc("POST /payments/{kind}", func(w http.ResponseWriter, r *http.Request) {
		var payment struct{ Ref, Fault string }
		check(json.NewDecoder(r.Body).Decode(&payment))
		if payment.Fault == holdBack {
			locked(func() { counts.Held++ })
			<-released
		}
		key := r.Header.Get("Idempotency-Key")
		var again bool
		locked(func() {
			again, paid[key] = paid[key], true
			check(json.NewEncoder(log).Encode(effect{key, payment.Ref, again && r.PathValue("kind") == "once"}))
		})
		check(log.Sync())
		if payment.Fault == dropAnswer && !again {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, `{"state":"paid"}`)
	})
	http.HandleFunc("GET /payments/{key}", func(w http.ResponseWriter, r *http.Request) {
		locked(func() {
			if paid[r.PathValue("key")] {
				fmt.Fprint(w, `{"state":"paid"}`)
				return
			}
			counts.NotFound++
			http.NotFound(w, r)
		})
	})
	http.HandleFunc("GET /counts", func(w http.ResponseWriter, _ *http.Request) {
		locked(func() { check(json.NewEncoder(w).Encode(counts)) })
	})
	http.HandleFunc("POST /release", func(http.ResponseWriter, *http.Request) { close(released) })
	panic(http.Serve(announce(), nil))
}

// announce listens, and says where in the words that [deployment.listen] waits for.
func announce() net.Listener {
	listener := must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	fmt.Fprintf(os.Stderr, "http://%s/mcp\n", listener.Addr())
	return listener
}
