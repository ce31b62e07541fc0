package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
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
	Amount   int
	Dropped  bool // as a duplicate, which only the route /payments/once does

	offset int64 // in the log
}

// What a payment can ask the sink to do to it, in its argument "fault".
const (
	dropAnswer = "drop" // apply it, and close the connection
	holdBack   = "hold" // apply it only once released
)

// sinkCounts is what a sink is doing.
type sinkCounts struct{ Accepted, Delayed, Held, NotFound, RefusedPayments, RefusedLookUps int }

func (d *deployment) sink() sink {
	log := filepath.Join(d.dir, "sink.jsonl")
	d.write("sink.jsonl", "")
	s := sink{d.listen(d.play("sink", log)), log}
	s.url = strings.TrimSuffix(s.url, "/mcp")
	return s
}

func (s sink) effects() (effects []effect) {
	var offset int64
	for line := range bytes.Lines(must(os.ReadFile(s.log))) {
		e := effect{offset: offset}
		offset += int64(len(line))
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

// trust gives it the key for the permits of its fenced routes.
func (s sink) trust(key string) {
	s.ask(http.MethodPost, "/key?is="+url.QueryEscape(strings.TrimSpace(key)))
}

func (s sink) stepClock(offset time.Duration) { s.ask(http.MethodPost, "/clock?off="+offset.String()) }

// announce listens, and says where in the words that [deployment.listen] waits for.
func announce() net.Listener {
	listener := must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	fmt.Fprintf(os.Stderr, "http://%s/mcp\n", listener.Addr())
	return listener
}
