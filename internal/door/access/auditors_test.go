package access

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func TestOnlyARecentAuditorPassesWhileTheStateIsDown(t *testing.T) {
	now, down := time.Now(), false
	known := map[mandate.Token]mandate.Session{
		"auditor": {Role: mandate.Auditor}, "removed": {Role: mandate.Auditor}, "new": {Role: mandate.Admin},
		"person": {Role: mandate.Auditor, Expires: now.Add(time.Minute)}, "enforcer": {Role: mandate.Enforcer},
	}
	a := &Auditors{Now: func() time.Time { return now }, Next: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	a.Operator = func(_ context.Context, token mandate.Token) (who mandate.Session, err error) {
		if who = known[token]; down {
			return mandate.Session{}, store.ErrUnavailable
		} else if who.Role == "" {
			return who, store.ErrNoOperator
		}
		return who, nil
	}
	expect := func(want int, tokens ...string) {
		t.Helper()
		for _, token := range tokens {
			in, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			in.Header.Set("Authorization", "Bearer "+token)
			if a.ServeHTTP(w, in); w.Code != want {
				t.Errorf("%q gets %d, want %d", token, w.Code, want)
			}
		}
	}
	expect(http.StatusOK, "auditor", "removed", "person")
	expect(http.StatusForbidden, "enforcer")
	delete(known, "removed")
	expect(http.StatusUnauthorized, "", "agent", "removed")

	down = true
	expect(http.StatusOK, "auditor")
	expect(http.StatusServiceUnavailable, "agent", "removed", "new", "person", "enforcer")
	now = now.Add(auditorGrace)
	expect(http.StatusServiceUnavailable, "auditor")
}
