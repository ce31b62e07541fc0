package gateway_test

import (
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/gateway"
)

func TestMistakesAboutReceivers(t *testing.T) {
	const url = `"http://127.0.0.1:1/private"`
	for text, want := range map[string]string{
		`receivers: {a: {webhook: ` + url + `}}`:                                      "needs a secret",
		`receivers: {a: {webhook: ` + url + `, secret: whsec_private}}`:               "24 to 64 random bytes",
		`receivers: {a: {webhook: ` + url + `, slack: ` + url + `}}`:                  "exactly one of",
		`receivers: {a: {slack: private}}`:                                            "not an http",
		`receivers: {a: {slack: ` + url + `, enforcer: e}}`:                           "does not apply",
		`receivers: {a: {slack: ` + url + `, events: [review]}}`:                      "review.requested",
		`receivers: {a: {slack: ` + url + `, events: []}}`:                            "would hear nothing",
		`receivers: {"a b": {slack: ` + url + `}}`:                                    "cannot name a receiver",
		`receivers: {a: {signals: ` + url + `, audience: a}}`:                         "add public_url",
		`receivers: {a: {signals: ` + url + `}}`:                                      "add audience",
		`receivers: {a: {signals: ` + url + `, audience: a, enforcer: "${E}"}}`:       "spell out",
		`transmitters: {a: {issuer: "https://idp.example"}}`:                          "could revoke nothing",
		`transmitters: {a: {issuer: "http://idp.example"}}`:                           "needs https",
		`receivers: {a: {webhook: "${UNSET_URL}", secret: ["${UNSET}", "${OTHER}"]}}`: "", // so that revoking needs no secret
	} {
		_, err := gateway.Draft("proviso.yaml", []byte("version: 1\n"+text), nil)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private")) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
