package verify

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/fence"
)

// PermitError is why a [Fence] turns a request away.
type PermitError string

// The refusals. The gateway takes each but the last to mean that nothing happened.
const (
	ErrPermitInvalid  PermitError = fence.Invalid  // the permit is missing, forged, or for another server or request
	ErrPermitEarly    PermitError = fence.Early    // by this server's clock, its time has not come
	ErrPermitLate     PermitError = fence.Late     // its time has passed
	ErrPermitRevoked  PermitError = fence.Revoked  // it is under a mandate given to [Fence.Revoke]
	ErrPermitReplayed PermitError = fence.Replayed // it was accepted before, or may have been
)

func (r PermitError) Error() string { return "the permit is refused as " + string(r) }

// Permit is what the gateway has signed of a request.
type Permit struct {
	Action   string
	Attempt  int64    // with Action, it names this one request
	Key      string   // the idempotency key, which is the same for every attempt
	Mandates []string // the action's and its ancestors'; none for the gateway's own look-up
	SendBy   time.Time
}

// Fence is a server's check of the gateway's permits. It is safe for concurrent
// use. What it remembers is in memory, so it serves one process.
type Fence struct {
	server  string
	keys    []ed25519.PublicKey
	started int64

	mu       sync.Mutex
	revoked  map[string]bool
	accepted map[attempt]int64 // with its deadline
	sweepAt  int
	// reached is a time that both the gateway's clock and this one have shown.
	// If this one is then set back, no permit comes to life again.
	reached int64
}

type attempt struct {
	action string
	entry  int64
}

// remember is how many seconds past its deadline an accepted permit is kept.
const remember = 600

// NewFence returns the fence of the server that has this name in the gateway's
// configuration. The keys are as `proviso key show fence` prints them.
func NewFence(server string, keys ...string) (*Fence, error) {
	if server == "" || len(keys) == 0 {
		return nil, errors.New("a fence needs its server's name, and the key that `proviso key show fence` prints")
	}
	f := &Fence{server: server, started: time.Now().Unix(), revoked: map[string]bool{}, accepted: map[attempt]int64{}}
	for _, text := range keys {
		key, err := fence.ParseKey(text)
		if err != nil {
			return nil, err
		}
		f.keys = append(f.keys, key)
	}
	return f, nil
}

// Accept checks a request whose whole body has been read. If its permit is good,
// it calls record and returns that error; otherwise its error wraps a [PermitError].
//
// By the time that record returns, a look-up of the request must no longer find
// nothing. The work itself may come later, and should if it is slow: the check
// and record are one step, for which every other call of the fence waits.
// Look-ups must pass through Accept too, so that none overtakes a stalled record.
func (f *Fence) Accept(r *http.Request, body []byte, record func(Permit) error) error {
	p, err := f.open(r, body)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrPermitInvalid, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now, id := max(time.Now().Unix(), f.reached), attempt{p.Action, p.Attempt}
	switch _, seen := f.accepted[id]; {
	// First, since any other refusal says that no copy was accepted.
	case seen, p.Issued < f.started, p.SendBy < f.reached-remember:
		return ErrPermitReplayed
	case slices.ContainsFunc(p.Mandates, func(id string) bool { return f.revoked[id] }):
		return ErrPermitRevoked
	case now < p.NotBefore:
		return ErrPermitEarly
	case now >= p.SendBy:
		return ErrPermitLate
	}
	f.accepted[id], f.reached = p.SendBy, max(f.reached, p.NotBefore)
	if len(f.accepted) > f.sweepAt {
		maps.DeleteFunc(f.accepted, func(_ attempt, sendBy int64) bool { return sendBy < f.reached-remember })
		f.sweepAt = 2 * len(f.accepted)
	}
	return record(Permit{Action: p.Action, Attempt: p.Attempt, Key: p.Key, Mandates: p.Mandates, SendBy: time.Unix(p.SendBy, 0)})
}

func (f *Fence) open(r *http.Request, body []byte) (fence.Permit, error) {
	given := r.Header.Values(fence.PermitHeader)
	if len(given) != 1 {
		return fence.Permit{}, errors.New("the request needs one " + fence.PermitHeader + " header")
	}
	target := r.RequestURI // as it arrived, whatever a router has stripped since
	if target == "" || target[0] != '/' {
		target = r.URL.RequestURI()
	}
	switch p, err := fence.Open(given[0], f.keys); {
	case err != nil:
		return p, err
	case p.Server != f.server:
		return p, errors.New("it is for another server")
	case p.Request != fence.Digest(r.Method, target, body):
		return p, errors.New("it is for another method, target or body")
	default:
		return p, nil
	}
}

// Revoke returns once nothing more can be accepted under the mandate or any below it.
func (f *Fence) Revoke(mandate string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.revoked[mandate] = true
}

// Refuse answers a request for which [Fence.Accept] returned err. An error that
// is no [PermitError] gets status 500, which leaves the outcome uncertain.
func Refuse(w http.ResponseWriter, err error) {
	refusal, refused := errors.AsType[PermitError](err)
	if !refused {
		http.Error(w, "the request could not be recorded", http.StatusInternalServerError)
		return
	}
	status := http.StatusForbidden
	if refusal == ErrPermitReplayed {
		status = http.StatusConflict
	}
	w.Header().Set(fence.RefusalHeader, string(refusal))
	http.Error(w, err.Error(), status)
}
