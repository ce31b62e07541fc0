package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// sinkServer is the sink's own process. It shares no code with the gateway: its
// fence is written from the manual.
type sinkServer struct {
	log *os.File

	mu       sync.Mutex
	paid     map[string]bool
	counts   sinkCounts
	released chan struct{}
	key      any
	offset   time.Duration // of its clock
	reached  int64         // the latest nbf that it has accepted
}

func playSink(path string) {
	s := &sinkServer{log: must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)), paid: map[string]bool{}, released: make(chan struct{})}
	http.HandleFunc("POST /payments/{kind}", s.pay)
	http.HandleFunc("POST /fenced/{kind}", s.pay)
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /payments/{key}": s.lookUp,
		"GET /fenced/{key}": func(w http.ResponseWriter, r *http.Request) {
			if s.admits(w, r, &s.counts.RefusedLookUps) {
				s.lookUp(w, r)
			}
		},
		"GET /counts": func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(s.counts) },
		"POST /release": func(http.ResponseWriter, *http.Request) {
			close(s.released)
			s.released = make(chan struct{})
		},
		"POST /key": func(_ http.ResponseWriter, r *http.Request) {
			s.key = must(x509.ParsePKIXPublicKey(must(base64.StdEncoding.DecodeString(r.FormValue("is")))))
		},
		"POST /clock": func(_ http.ResponseWriter, r *http.Request) { s.offset = must(time.ParseDuration(r.FormValue("off"))) },
	} {
		http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.locked(func() { handle(w, r) }) })
	}
	panic(http.Serve(announce(), nil))
}

func (s *sinkServer) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *sinkServer) pay(w http.ResponseWriter, r *http.Request) {
	var payment struct {
		Ref, Fault string
		Amount     int
		Delay      time.Duration // as if on its way
	}
	if json.NewDecoder(r.Body).Decode(&payment) != nil { // its sender died half way
		panic(http.ErrAbortHandler)
	}
	if payment.Delay > 0 {
		s.locked(func() { s.counts.Delayed++ })
		defer s.locked(func() { s.counts.Delayed-- })
		time.Sleep(payment.Delay)
	}
	if payment.Fault == holdBack {
		var released chan struct{}
		s.locked(func() { s.counts.Held, released = s.counts.Held+1, s.released })
		<-released
	}
	key := r.Header.Get("Idempotency-Key")
	var admitted, again bool
	s.locked(func() {
		if admitted = r.Pattern != "POST /fenced/{kind}" || s.admits(w, r, &s.counts.RefusedPayments); admitted {
			again, s.paid[key] = s.paid[key], true
			s.counts.Accepted++
			check(json.NewEncoder(s.log).Encode(effect{Key: key, Ref: payment.Ref, Amount: payment.Amount, Dropped: again && r.PathValue("kind") == "once"}))
		}
	})
	if !admitted {
		return
	}
	check(s.log.Sync())
	if payment.Fault == dropAnswer && !again {
		panic(http.ErrAbortHandler)
	}
	fmt.Fprint(w, `{"state":"paid"}`)
}

func (s *sinkServer) lookUp(w http.ResponseWriter, r *http.Request) {
	if s.paid[r.PathValue("key")] {
		fmt.Fprint(w, `{"state":"paid"}`)
		return
	}
	s.counts.NotFound++
	http.NotFound(w, r)
}

// admits checks a permit's signature and times. It lets a second copy through, for the judge to see.
func (s *sinkServer) admits(w http.ResponseWriter, r *http.Request, refused *int) bool {
	var permit struct{ Nbf, Exp int64 }
	signed := must(jose.ParseSignedCompact(r.Header.Get("Proviso-Permit"), []jose.SignatureAlgorithm{jose.EdDSA}))
	check(json.Unmarshal(must(signed.Verify(s.key)), &permit))
	switch now := max(time.Now().Add(s.offset).Unix(), s.reached); {
	case now < permit.Nbf:
		w.Header().Set("Proviso-Refusal", "early")
	case now >= permit.Exp:
		w.Header().Set("Proviso-Refusal", "late")
	default:
		s.reached = max(s.reached, permit.Nbf)
		return true
	}
	*refused++
	w.WriteHeader(http.StatusForbidden)
	return false
}
