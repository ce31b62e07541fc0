package console

func (c *console) reviewRoutes() {
	c.page("/reviews", func(v *visit) error { return v.render("reviews", nil) })
}
