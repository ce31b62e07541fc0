package access

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

const (
	auditorPatience = 2 * time.Second // with the database
	// auditorGrace is how long after its last check a token passes while no check can be made.
	auditorGrace  = time.Hour
	maxRemembered = 256
)

// Auditors guards the metrics, which are wanted most when the database that knows
// the tokens is down. Nothing that changes or shows a record may stand behind it.
type Auditors struct {
	Operator func(context.Context, mandate.Token) (mandate.Session, error)
	Now      func() time.Time
	Next     http.Handler

	mu     sync.Mutex
	passed map[mandate.TokenHash]time.Time // until when each may pass unchecked
}

// ServeHTTP takes any Host, since scrapers go by address and no page has the token.
func (a *Auditors) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	token := Bearer(in)
	switch a.status(in.Context(), token) {
	case http.StatusOK:
		a.Next.ServeHTTP(w, in)
	case http.StatusUnauthorized:
		Challenge(w, token)
		http.Error(w, "this needs an auditor's token, as Authorization: Bearer TOKEN; `proviso operator add NAME --role auditor` makes one", http.StatusUnauthorized)
	case http.StatusForbidden:
		http.Error(w, "this needs the role auditor", http.StatusForbidden)
	default:
		http.Error(w, "the gateway cannot use its state to check the token: try again later", http.StatusServiceUnavailable)
	}
}

func (a *Auditors) status(ctx context.Context, token mandate.Token) int {
	if token == "" {
		return http.StatusUnauthorized
	}
	checked := make(chan int, 1)
	go func() { checked <- a.check(ctx, token) }()
	select {
	case status := <-checked:
		if status != http.StatusServiceUnavailable {
			return status
		}
	case <-time.After(auditorPatience):
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Now().Before(a.passed[token.Hash()]) {
		return http.StatusOK
	}
	return http.StatusServiceUnavailable
}

func (a *Auditors) check(ctx context.Context, token mandate.Token) int {
	who, err := a.Operator(ctx, token)
	if err != nil && !errors.Is(err, store.ErrNoOperator) {
		return http.StatusServiceUnavailable
	}
	now, hash := a.Now(), token.Hash()
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.passed, func(other mandate.TokenHash, until time.Time) bool { return other == hash || until.Before(now) })
	switch {
	case err != nil:
		return http.StatusUnauthorized
	case !who.Role.Includes(mandate.Auditor):
		return http.StatusForbidden
	case a.passed == nil:
		a.passed = map[mandate.TokenHash]time.Time{}
	}
	if who.Expires.IsZero() && len(a.passed) < maxRemembered { // a person's session gets no grace
		a.passed[hash] = now.Add(auditorGrace)
	}
	return http.StatusOK
}
