package console

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/client"
)

const (
	nextCookie = "next"
	signInTime = 10 * time.Minute // for the person to come back with a link, or from the provider
	maxNext    = 2000             // bytes; a cookie holds 4 KiB
)

func (c *console) signInRoutes() {
	c.public(http.MethodGet, "/signin", (*visit).signInPage)
	// Opening a link spends nothing. Its page has a button.
	c.public(http.MethodGet, "/link", func(v *visit) error { return v.render("link", nil) })
	c.public(http.MethodPost, "/link", (*visit).redeem)
	c.form("/signout", (*visit).signOut)
	if c.OIDC != nil {
		c.oidcRoutes()
	}
}

func (v *visit) signInPage() error {
	v.rememberNext()
	return v.offerSignIn(http.StatusOK, "")
}

// offerSignIn shows the ways in, and why the last try failed if it did.
func (v *visit) offerSignIn(status int, failure string) error {
	page := struct{ Failure, Provider, Start, Resume string }{Failure: failure}
	if next := v.query("next"); next != "" && failure == "" && !v.certified() {
		page.Resume = ownPage(next)
	}
	if v.OIDC != nil {
		provider, _ := url.Parse(v.OIDC.Issuer.URL()) // the configuration has checked it
		// At the address to which the provider will send the browser back, whose cookies count.
		page.Provider, page.Start = provider.Hostname(), v.URL+root+"/oidc"
		if next := v.query("next"); next != "" {
			page.Start += "?" + url.Values{"next": {next}}.Encode()
		}
	}
	return v.renderStatus(status, "signin", page)
}

// rememberNext keeps the page that was asked for, since a link opens in another tab.
func (v *visit) rememberNext() {
	if next := v.query("next"); next != "" {
		v.setCookie(nextCookie, base64.RawURLEncoding.EncodeToString([]byte(root+ownPage(next))), v.Now().Add(signInTime))
	}
}

// ownPage returns an address as a path of the console. Any other becomes its first page.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "" || u.Host != "" || path.Clean(u.Path) != u.Path || len(u.RequestURI()) > maxNext {
		return "/"
	}
	page, inside := strings.CutPrefix(u.RequestURI(), root+"/")
	if first, _, _ := strings.Cut(strings.TrimPrefix(u.Path, root+"/"), "/"); !inside || slices.Contains([]string{"signin", "signout", "link", "oidc"}, first) || strings.HasPrefix(first, "~") {
		return "/"
	}
	return "/" + page
}

func (v *visit) redeem() error {
	link, config := v.field("link"), v.API
	config.Token = link[strings.LastIndex(link, "#")+1:]
	session, err := client.SignIn(v.ctx, config)
	if e, ok := errors.AsType[*client.Error](err); ok && e.Code == client.CodeUnauthenticated {
		return v.offerSignIn(http.StatusForbidden, "That link has been used, has expired, or is not whole.")
	}
	if err != nil {
		return err
	}
	return v.enter(session.Token, session.Expires)
}

// enter gives the browser a session, and sends it to the page that it had asked for.
func (v *visit) enter(token string, expires time.Time) error {
	if op, err := v.operator(v.readCookie(sessionCookie)); err == nil {
		_ = op.SignOut(v.ctx) // of the session that this one replaces, if there is one
	}
	v.clearCookie(sessionCookie)
	v.nook = v.newNook()
	next, _ := base64.RawURLEncoding.DecodeString(v.readCookie(nextCookie))
	v.clearCookie(nextCookie)
	v.setCookie(sessionCookie, token, expires)
	return v.redirect(ownPage(string(next)))
}

func (v *visit) signOut() error {
	err := v.op.SignOut(v.ctx)
	if _, refused := refusal(err); err != nil && !refused {
		return err
	}
	v.clearCookie(sessionCookie)
	return v.redirect("/signin?out=1")
}
