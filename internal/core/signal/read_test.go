package signal_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/signal"
)

var stream = signal.Stream{Issuer: "idp", Audience: "us", SubjectsOf: "idp"}

const (
	bot  = `{"format":"iss_sub","iss":"idp","sub":"bot"}`
	good = `{"iss":"idp","aud":"us","jti":"1","iat":1700000100,"sub_id":` + bot +
		`,"events":{"https://schemas.openid.net/secevent/caep/event-type/session-revoked":{"event_timestamp":1700000000}}}`
)

func TestRead(t *testing.T) {
	const taken = "[{idp bot}] 1700000000"
	for _, c := range []struct{ old, new, want string }{
		{"", "", taken},
		{`"us"`, `["them","us"]`, taken},
		{bot, `{"format":"complex","user":` + bot + `,"session":{"format":"opaque","id":"s"}}`, taken},
		{bot, `{"format":"aliases","identifiers":[{"format":"email","email":"a@b"},` + bot + `]}`, taken},
		{"1700000000", "1700000000000", taken},
		{`"event_timestamp":1700000000`, ``, "[{idp bot}] 1700000100"},
		{"1700000000", "1e300", "[{idp bot}] 1700000100"},
		{"session-revoked", "credential-change", "ignored"},
		{`"us"`, `"them"`, signal.InvalidAudience},
		{`"us"`, `[{"us":1}]`, signal.InvalidAudience},
		{`"iss":"idp","aud"`, `"iss":"other","aud"`, signal.InvalidIssuer},
		{`"iss":"idp","sub"`, `"iss":"other","sub"`, signal.AccessDenied},
		{`"jti":"1"`, `"jti":"1","exp":1800000000`, signal.InvalidRequest},
		{`"jti":"1"`, `"jti":"1","sub":"bot"`, signal.InvalidRequest},
		{`"jti":"1"`, `"jti":"1","jti":"2"`, signal.InvalidRequest},
		{`"jti":"1",`, ``, signal.InvalidRequest},
		{bot, `{"format":"email","email":"a@b"}`, signal.InvalidRequest},
	} {
		r, err := stream.Read([]byte(strings.Replace(good, c.old, c.new, 1)))
		got := "ignored"
		if refusal, ok := errors.AsType[*signal.RefusalError](err); ok {
			got = refusal.Code
		} else if r != nil {
			got = fmt.Sprint(r.Subjects, " ", r.At.Unix())
		}
		if got != c.want {
			t.Errorf("with %s for %s: got %s, want %s", c.new, c.old, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(good))
	f.Fuzz(func(t *testing.T, payload []byte) {
		r, _ := stream.Read(payload)
		if r != nil && (signal.Issuer(payload) != "idp" || r.ID == "" || r.Subjects[0].Issuer != "idp" || r.Subjects[0].Check() != nil) {
			t.Fatalf("%+v", r)
		}
	})
}
