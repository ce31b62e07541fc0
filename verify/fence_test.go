package verify_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proviso-gate/proviso/internal/core/fence"
	"github.com/proviso-gate/proviso/verify"
)

var (
	fenceKey = ed25519.NewKeyFromSeed([]byte(strings.Repeat("f", ed25519.SeedSize)))
	otherKey = ed25519.NewKeyFromSeed([]byte(strings.Repeat("o", ed25519.SeedSize)))
	attempts atomic.Int64
)

func newFence() *verify.Fence {
	return must(verify.NewFence("bank", base64.StdEncoding.EncodeToString(must(x509.MarshalPKIXPublicKey(fenceKey.Public())))+"\n"))
}

func freshPermit() fence.Permit {
	now := time.Now().Unix()
	return fence.Permit{
		Server: "bank", Action: "act_1", Attempt: attempts.Add(1), Key: "act_0", Mandates: []string{"man_child", "man_root"},
		Request: fence.Digest(http.MethodPost, "/pay?to=a%2Fb", []byte("40")), Issued: now, NotBefore: now - 60, SendBy: now + 5,
	}
}

func payment(t testing.TB, permits ...string) *http.Request {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/pay?to=a%2Fb", nil)
	r.Header[fence.PermitHeader] = permits
	return r
}

// meets requires a refusal, or with none, that the request is recorded.
func meets(t *testing.T, what string, f *verify.Fence, r *http.Request, body string, want verify.PermitError) {
	t.Helper()
	var recorded bool
	err := f.Accept(r, []byte(body), func(p verify.Permit) error { recorded = p.Key == "act_0"; return nil })
	if got, _ := errors.AsType[verify.PermitError](err); got != want || recorded != (want == "") {
		t.Errorf("%s: recorded %v with %v, want the refusal %q", what, recorded, err, string(want))
	}
}

func TestFenceTakesOnlyThePermittedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, p := newFence(), freshPermit()
		good, elsewhere := p.Sign(fenceKey), p
		elsewhere.Server = "docs"
		method, target := payment(t, good), payment(t, good)
		method.Method, target.RequestURI = http.MethodPut, "/pay?to=a/b"
		for what, r := range map[string]*http.Request{
			"missing": payment(t), "two": payment(t, good, good), "forged": payment(t, p.Sign(otherKey)),
			"unsigned": payment(t, good[:strings.LastIndex(good, ".")+1]), "another server": payment(t, elsewhere.Sign(fenceKey)),
			"another method": method, "another target": target,
		} {
			meets(t, what, f, r, "40", verify.ErrPermitInvalid)
		}
		meets(t, "another body", f, payment(t, good), "400", verify.ErrPermitInvalid)
		meets(t, "good", f, payment(t, good), "40", "")
		meets(t, "again", f, payment(t, good), "40", verify.ErrPermitReplayed)
	})
}

func TestFenceSaysLateOrRevokedOnlyOfWhatItNeverAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFence()
		send := func(what string, p fence.Permit, want verify.PermitError) {
			t.Helper()
			meets(t, what, f, payment(t, p.Sign(fenceKey)), "40", want)
		}
		accepted, held, early := freshPermit(), freshPermit(), freshPermit()
		early.NotBefore = early.Issued + 1
		send("early", early, verify.ErrPermitEarly)
		send("in time", accepted, "")
		time.Sleep(5 * time.Second)
		send("late", held, verify.ErrPermitLate)
		send("a late copy", accepted, verify.ErrPermitReplayed)

		f.Revoke("man_root")
		send("under an ancestor's cut", freshPermit(), verify.ErrPermitRevoked)
		send("a copy after the cut", accepted, verify.ErrPermitReplayed)

		time.Sleep(time.Hour)
		for range 8 {
			lookup := freshPermit()
			lookup.Mandates = nil
			send("a look-up after the cut", lookup, "")
		}
		send("a copy that is forgotten", accepted, verify.ErrPermitReplayed)

		before := freshPermit()
		time.Sleep(time.Second)
		f = newFence()
		send("from before a restart", before, verify.ErrPermitReplayed)
	})
}

// Each bubble's clock starts at the same time, so the second one's is set back.
func TestFenceStaysClosedWhenItsClockIsSetBack(t *testing.T) {
	var f *verify.Fence
	var held fence.Permit
	synctest.Test(t, func(t *testing.T) {
		f, held = newFence(), freshPermit()
		time.Sleep(7 * time.Second)
		lookup := freshPermit()
		lookup.NotBefore = held.SendBy + 2
		meets(t, "the last look-up", f, payment(t, lookup.Sign(fenceKey)), "40", "")
	})
	synctest.Test(t, func(t *testing.T) {
		meets(t, "the held request", f, payment(t, held.Sign(fenceKey)), "40", verify.ErrPermitLate)
	})
}

func TestNothingOvertakesAStalledRecord(t *testing.T) {
	f, p := newFence(), freshPermit()
	p.SendBy += 3600
	var recorded atomic.Bool
	overtook := make(chan bool)
	err := f.Accept(payment(t, p.Sign(fenceKey)), []byte("40"), func(verify.Permit) error {
		go func() {
			f.Revoke("man_root")
			overtook <- !recorded.Load()
		}()
		time.Sleep(50 * time.Millisecond) // the stall
		recorded.Store(true)
		return nil
	})
	if err != nil || <-overtook {
		t.Errorf("a revocation returned while a payment was being accepted; error %v", err)
	}
}

func TestRefuseMarksOnlyRefusals(t *testing.T) {
	for err, want := range map[error]string{
		verify.ErrPermitLate: "403 Forbidden late", verify.ErrPermitReplayed: "409 Conflict replayed", io.EOF: "500 Internal Server Error ",
	} {
		w := httptest.NewRecorder()
		verify.Refuse(w, err)
		if got := w.Result().Status + " " + w.Header().Get(fence.RefusalHeader); got != want {
			t.Errorf("%v gives %q, want %q", err, got, want)
		}
	}
	if _, err := verify.NewFence("bank", key.String()); err == nil || !strings.Contains(err.Error(), "proviso key show fence") {
		t.Errorf("with the ledger's key: %v", err)
	}
}

func ExampleFence() {
	fence, err := verify.NewFence("bank", "MCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=")
	if err != nil {
		panic(err)
	}
	orders := map[string][]byte{} // only touched inside Accept
	http.HandleFunc("POST /payments", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err == nil {
			err = fence.Accept(r, body, func(p verify.Permit) error {
				orders[p.Key] = body
				return nil
			})
		}
		if err != nil {
			verify.Refuse(w, err)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	})
}
