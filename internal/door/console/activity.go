package console

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/client"
)

func (c *console) activityRoutes() {
	c.page("/activity", (*visit).activity)
	c.page("/activity/export", (*visit).exportActivity)
	c.page("/overview", (*visit).overview)
	c.page("/actions/{id}", (*visit).action)
	c.page("/actions/{id}/proof", (*visit).downloadProof)
	c.page("/ledger/{id}", (*visit).ledgerEntry)
}

const activityRows = 50

// choice is a filter with a fixed set of values.
type choice struct {
	Label, Name, Chosen string
	Values              []string
}

type activityPage struct {
	client.Activity
	Verdict, State, Category choice
	Mandate                  client.Mandate // that of the filter
	Filtered                 bool
	Export                   string
	Problem                  string // with the filter
}

func (v *visit) activity() error {
	choose := func(label, name, values string) choice {
		return choice{label, name, v.query(name), strings.Fields(values)}
	}
	query := v.in.URL.Query()
	query.Del("after")
	page := activityPage{
		Verdict:  choose("Verdict", "verdict", "allow review deny"),
		Category: choose("Category", "category", "robust fault drift joint unproven unsafe"),
		State: choose("State or outcome", "state",
			"applied rejected not_sent uncertain accepted started queued pending approved declined refused expired cancelled transferred"),
		Export: root + "/activity/export?" + query.Encode(),
	}
	filter, err := v.activityFilter()
	page.Filtered = filter != client.ActivityFilter{}
	if err == nil && filter.Mandate != "" {
		page.Mandate, err = v.op.Mandate(v.ctx, filter.Mandate)
	}
	if filter.After, filter.Limit = v.query("after"), activityRows; err == nil {
		page.Activity, err = v.op.Activity(v.ctx, filter)
	}
	if why, refused := refusal(err); refused {
		page.Problem = why
		return v.renderStatus(http.StatusBadRequest, "activity", page)
	}
	if err != nil {
		return err
	}
	return v.render("activity", page)
}

func (v *visit) activityFilter() (f client.ActivityFilter, err error) {
	f = client.ActivityFilter{
		Mandate: v.query("mandate"), Verdict: v.query("verdict"), Rule: v.query("rule"), Category: v.query("category"), State: v.query("state"),
	}
	// One field takes a server, as bank or bank/*, or a tool.
	if name := strings.TrimSuffix(v.query("tool"), "/*"); strings.Contains(name, "/") {
		f.Tool = name
	} else {
		f.Server = name
	}
	if f.Since, err = filterTime(v.query("since")); err == nil {
		f.Until, err = filterTime(v.query("until"))
	}
	return f, err
}

// fieldTime is how a browser's field sends a time, which has no zone.
const fieldTime = "2006-01-02T15:04"

func filterTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{fieldTime, fieldTime + ":05", time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, problem(http.StatusBadRequest, fmt.Sprintf("%.80q is not a time: write one in UTC, such as 2027-01-31T18:00", text))
}
