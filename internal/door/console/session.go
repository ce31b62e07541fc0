package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"time"

	"github.com/proviso-gate/proviso/client"
)

const sessionCookie = "session"

// cookie returns one of ours, without a value. It is Lax, so that a link in a
// notification opens signed in; no link changes anything.
func (v *visit) cookie(kind string) *http.Cookie {
	c := &http.Cookie{Name: "proviso_" + kind, Path: root + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	// Browsers share a host's cookies between its ports, where two gateways would sign each other out.
	if port := (&url.URL{Host: v.in.Host}).Port(); port != "" {
		c.Name += "_" + port
	}
	switch c.Secure = v.secure(); {
	case v.certified():
		c.Name, c.Path = "__Host-"+c.Name, "/" // which no neighbouring host can set
	case kind == sessionCookie || kind == noticeCookie:
		c.Path = root + v.nook + "/"
	}
	return c
}

func (v *visit) setCookie(kind, value string, expires time.Time) {
	c := v.cookie(kind)
	c.Value, c.Expires = value, expires
	http.SetCookie(v.w, c)
}

func (v *visit) clearCookie(kind string) { v.setCookie(kind, "", time.Unix(1, 0)) }

func (v *visit) readCookie(kind string) string {
	c, err := v.in.Cookie(v.cookie(kind).Name)
	if err != nil {
		return ""
	}
	return c.Value
}

// operator returns a client of the API with a token.
func (c *console) operator(token string) (*client.Operator, error) {
	config := c.API
	config.Token = token
	return client.NewOperator(config)
}

// admit asks the API whose session this is.
func (v *visit) admit() error {
	token := v.readCookie(sessionCookie)
	op, err := v.operator(token)
	if err != nil {
		return err
	}
	who, err := op.Session(v.ctx)
	if err != nil {
		return err
	}
	ledger, err := op.Ledger(v.ctx)
	if err != nil {
		return err
	}
	v.token, v.op, v.size = token, op, ledger.Entries
	v.who = client.Credential{Name: who.Name, Role: who.Role}
	return nil
}

// What a seal is for.
const (
	sealForm   = "form"
	sealNotice = "notice"
)

// seal binds text to the session. Its key is the session's token, so any node
// can check it, and it tells nothing of that token.
func (v *visit) seal(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(v.token))
	mac.Write([]byte(purpose + "\n" + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (v *visit) sealed(purpose, text, seal string) bool {
	return v.token != "" && hmac.Equal([]byte(seal), []byte(v.seal(purpose, text)))
}
