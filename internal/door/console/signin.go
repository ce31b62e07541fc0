package console

import "net/http"

func (c *console) signInRoutes() {
	c.public(http.MethodGet, "/signin", func(v *visit) error { return v.render("signin", nil) })
}
