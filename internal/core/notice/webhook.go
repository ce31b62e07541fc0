package notice

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Secret is the key of a webhook's signatures.
type Secret []byte

// ParseSecret reads a secret as Standard Webhooks writes it. Its error does not quote it.
func ParseSecret(text string) (Secret, error) {
	encoded, prefixed := strings.CutPrefix(strings.TrimSpace(text), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New("a secret is whsec_ and then 24 to 64 random bytes in base64; `echo whsec_$(openssl rand -base64 32)` makes one")
	}
	return key, nil
}

// Webhook returns the notice in the form of Standard Webhooks, signed with each secret.
func (n Notice) Webhook(now time.Time, secrets []Secret) (body []byte, headers map[string]string, err error) {
	body, err = json.Marshal(n, jsontext.AllowInvalidUTF8(true))
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		mac := hmac.New(sha256.New, secret)
		fmt.Fprintf(mac, "%s.%s.%s", n.ID, timestamp, body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return body, map[string]string{"Webhook-Id": n.ID, "Webhook-Timestamp": timestamp, "Webhook-Signature": strings.Join(signatures, " ")}, err
}
