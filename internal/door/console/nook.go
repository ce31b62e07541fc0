package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/place"
)

// A browser sends a host's cookies to all its ports, and an agent with a shell can
// serve a page on one. So a session has a nook: an unguessable step after /console,
// to which its cookies are confined. Every page is served in any nook, and no server
// keeps or checks one. The script remembers it in storage, which is bound to the
// port, and so takes a plain link there.

var nookPath = regexp.MustCompile(`^` + root + `(/~[A-Z2-7]{26,52})/`)

type nookKey struct{}

// leaveNook returns a request as the routes know it, with its nook in its context.
func leaveNook(in *http.Request) *http.Request {
	found := nookPath.FindStringSubmatch(in.URL.EscapedPath())
	if found == nil {
		return in
	}
	in = in.Clone(context.WithValue(in.Context(), nookKey{}, found[1]))
	in.URL.Path, in.URL.RawPath = strings.Replace(in.URL.Path, found[1], "", 1), strings.Replace(in.URL.RawPath, found[1], "", 1)
	return in
}

// newNook is empty where a session needs none.
func (v *visit) newNook() string {
	if v.certified() {
		return ""
	}
	return "/~" + rand.Text()
}

func (v *visit) secure() bool { return v.in.TLS != nil || strings.HasPrefix(v.URL, "https:") }

// certified reports whether a server needs this host's certificate to be sent its
// cookies. On loopback, browsers send even secure ones without TLS.
func (v *visit) certified() bool {
	local := func(address string) bool {
		u, err := url.Parse(strings.ToLower(address))
		return err != nil || place.IsLoopback(u.Hostname()) || strings.HasSuffix(u.Hostname(), ".localhost")
	}
	return v.secure() && !local(v.URL) && !local("//"+v.in.Host)
}

// inNook leads a page's links and forms into the visit's nook. Others' text cannot
// match, since its quotes are escaped.
func (v *visit) inNook(page string) string {
	for _, attribute := range []string{` href="`, ` action="`, ` formaction="`, ` data-again="`} {
		page = strings.ReplaceAll(page, attribute+root+"/", attribute+root+v.nook+"/")
	}
	return page
}
