// Package console is the door for people: pages under /console/, rendered on the
// server. It has no powers of its own. Each page and form is a client of the HTTP
// API, with the visitor's session as its token.
package console

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/door/access"
)

// root is where the console is mounted. Routes and redirects are relative to it.
const root = "/console"

// Config is what the console works with.
type Config struct {
	API     client.Config // without a token
	URL     string        // where people reach the gateway
	Hosts   []string      // the values of Host to accept besides loopback
	Observe bool          // the configuration's mode
	OIDC    *OIDC         // nil means sign-in by link alone
	Log     *slog.Logger
	Now     func() time.Time // nil means the system's clock
	Closing <-chan struct{}  // ends the long polls
}

type console struct {
	Config
	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	reports recentReports
}

// NewHandler returns the handler of everything under /console/.
func NewHandler(config Config) http.Handler {
	if config.Now == nil {
		config.Now = time.Now
	}
	c := &console{Config: config, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection()}
	// For a proxy that rewrites Host. A URL that is no origin is merely not trusted.
	_ = c.origins.AddTrustedOrigin(config.URL)

	c.signInRoutes()
	c.reviewRoutes()
	c.mandateRoutes()
	c.grantRoutes()
	c.freezeRoutes()
	c.incidentRoutes()
	c.activityRoutes()
	c.policyRoutes()
	c.serverRoutes()
	c.executorRoutes()

	c.mux.HandleFunc("GET "+root+"/assets/{name}", serveAsset)
	c.public(http.MethodGet, "/{$}", func(v *visit) error { return v.redirect("/reviews") })
	c.page("/", func(*visit) error { return problem(http.StatusNotFound, "The console has no such page.") })
	return c
}

// contentPolicy allows our own two files, and nothing inline or from elsewhere.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (c *console) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	in = leaveNook(in)
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Frame-Options", "DENY")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer, our own forms' Origin would be null

	// The guard is asked only about Host: to it, any port of loopback is a friendly origin.
	if err := (access.Guard{Hosts: c.Hosts}).Check(&http.Request{Host: in.Host}); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	if c.origins.Check(in) != nil {
		c.newVisit(w, in).fail(problem(http.StatusForbidden, "This form came from another site, so nothing was done."))
		return
	}
	c.mux.ServeHTTP(w, in)
}
