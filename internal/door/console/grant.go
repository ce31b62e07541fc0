package console

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

func (c *console) grantRoutes() {
	c.page("/mandates/new", func(v *visit) error { return showGrant(v, grantForm{Parent: v.query("parent")}, "") })
	c.form("/mandates/new", grant)
}

// grantForm is a mandate's terms as they were typed.
type grantForm struct {
	Name, Parent, Tools, Expires, Labels, Levels string
	Subject                                      client.Subject
	Budgets                                      [3]budgetForm
}

type budgetForm struct{ Limit, Counts, Argument, Per, Tools string }

func showGrant(v *visit, form grantForm, refused string) (err error) {
	if err := v.need(mandate.Admin); err != nil {
		return err
	}
	page := struct {
		grantForm
		Under   client.Mandate
		Refused string
	}{grantForm: form, Refused: refused}
	if form.Parent != "" {
		if page.Under, err = v.op.Mandate(v.ctx, form.Parent); err != nil {
			return err
		}
	}
	return v.renderForm("grant", refused, page)
}

// grant answers with the token itself. A redirect would have to carry it in a cookie or an address.
func grant(v *visit) error {
	form := grantForm{
		Name: v.field("name"), Parent: v.field("parent"), Tools: v.field("tools"),
		Expires: v.field("expires"), Labels: v.field("labels"), Levels: v.field("levels"),
		Subject: client.Subject{Issuer: v.field("issuer"), ID: v.field("subject")},
	}
	for i := range form.Budgets {
		field := func(name string) string { return v.field(name + strconv.Itoa(i)) }
		form.Budgets[i] = budgetForm{field("limit"), field("counts"), field("argument"), field("per"), field("tools")}
	}
	terms, err := form.terms(v.Now())
	if err != nil {
		return showGrant(v, form, sentence(err.Error()))
	}
	m, err := v.op.Grant(v.ctx, terms)
	if why, refused := refusal(err); refused {
		return showGrant(v, form, why)
	} else if err != nil {
		return err
	}
	if m.Token == "" {
		return v.finish(mandatePath(m.ID), nil, "Granted. It has no token: its subject's own tokens hold it.")
	}
	return v.render("granted", struct {
		client.Mandate
		URL string
	}{m, v.URL})
}

func globs(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (f grantForm) terms(now time.Time) (client.Terms, error) {
	terms := client.Terms{Name: f.Name, Parent: f.Parent, Tools: globs(f.Tools), Labels: map[string]string{}, Subject: f.Subject}
	if f.Subject.Issuer != "" && f.Subject.ID == "" {
		return terms, errors.New("give the subject too, or leave its issuer out")
	}
	if f.Expires != "" {
		var err error
		if terms.Expires, err = yamlfile.ParseWhen(f.Expires, now, yamlfile.Ahead); err != nil {
			return terms, fmt.Errorf("the expiry cannot be read: %w", err)
		}
	}
	if f.Levels != "" {
		levels, err := strconv.Atoi(f.Levels)
		if err != nil {
			return terms, errors.New("give the levels of delegation as a whole number, or leave them out")
		}
		terms.Levels = &levels
	}
	for line := range strings.Lines(f.Labels) {
		key, value, paired := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		if _, again := terms.Labels[key]; again || !paired && key != "" {
			return terms, errors.New("write each label as KEY=VALUE on a line of its own, with each key once")
		} else if paired {
			terms.Labels[key] = strings.TrimSpace(value)
		}
	}
	for i, b := range f.Budgets {
		if b.Limit+b.Argument+b.Per+b.Tools == "" && (b.Counts == "" || b.Counts == "calls") {
			continue
		}
		budget, err := b.budget()
		if err != nil {
			return terms, fmt.Errorf("budget %d: %w", i+1, err)
		}
		terms.Budgets = append(terms.Budgets, budget)
	}
	return terms, nil
}

// budget refuses a row that is half filled in, which would limit less than was meant.
func (f budgetForm) budget() (client.Budget, error) {
	b := client.Budget{Limit: f.Limit, Sum: f.Argument, Tokens: f.Counts == "tokens", Reviews: f.Counts == "reviews", Tools: globs(f.Tools)}
	switch {
	case f.Limit == "":
		return b, errors.New("give its limit, or empty its row")
	case (f.Counts == "sum") != (f.Argument != ""):
		return b, errors.New("to add up an argument, both choose “a sum” and name the argument")
	case f.Per == "":
		return b, nil
	}
	window, err := yamlfile.ParseDuration(f.Per)
	if err != nil || window <= 0 || window%time.Second != 0 {
		return b, errors.New("give its window in whole seconds, such as 30s, 1h or 7d")
	}
	b.Seconds = int64(window / time.Second)
	return b, nil
}
