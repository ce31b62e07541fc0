package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/proviso-gate/proviso/client"
)

func (c *console) reviewRoutes() {
	c.page("/reviews", showInbox)
	c.page("/reviews/{id}", showReview)
	c.form("/reviews/{id}/approve", approve)
	c.form("/reviews/{id}/reject", reject)
}

func showInbox(v *visit) (err error) {
	var page struct {
		Reviews []client.Review
		Next    string
	}
	filter := client.ReviewFilter{Approved: v.query("approved") != "", After: v.query("after"), Limit: pageSize + 1}
	if page.Reviews, page.Next, err = firstPage(v.op.Reviews(v.ctx, filter), func(r client.Review) string { return r.ID }); err != nil {
		return err
	}
	return v.render("reviews", page)
}

func reviewPath(id string) string { return "/reviews/" + url.PathEscape(id) }

func showReview(v *visit) error {
	r, err := v.op.Review(v.ctx, v.id())
	if err != nil {
		return err
	}
	lineage, err := v.lineage(r.Mandate)
	if err != nil {
		return err
	}
	// The script redraws only how the request stands, never what it asks. So it
	// says which request its page shows.
	shown := r.Request
	if v.live() {
		shown, _ = strconv.ParseInt(v.query("request"), 10, 64)
	}
	v.again = fmt.Sprint(root, reviewPath(r.ID), "?request=", r.Request)
	asker := lineage[len(lineage)-1]
	page := struct {
		client.Review
		Above     []client.Mandate
		Standing  standing
		Charts    []chart
		Arguments arguments
	}{Review: r, Above: lineage[:len(lineage)-1], Standing: standingOf(r, shown, asker, v.who.Name), Arguments: argumentsOf(r.Args)}
	for _, gauge := range r.Picture {
		page.Charts = append(page.Charts, draw(gauge))
	}
	return v.render("review", page)
}

func approve(v *visit) error {
	shown, err := strconv.ParseInt(v.field("request"), 10, 64)
	if err != nil || shown <= 0 { // to the API, none means whichever is the latest
		return problem(http.StatusBadRequest, "The form does not say which request you saw, so nothing was approved. Load its page again.")
	}
	a, err := v.op.Approve(v.ctx, v.id(), client.Approval{Note: v.field("note"), Request: shown})
	if err != nil {
		return v.notAnswered("approval", shown, err)
	}
	if a.State == client.StatePending {
		return v.finish("/reviews", nil, "You approved "+a.Tool+". It needs another reviewer before it runs.")
	}
	return v.finish("/reviews", nil, "You approved "+a.Tool+". It may run once.")
}

func reject(v *visit) error {
	a, err := v.op.Reject(v.ctx, v.id(), client.Remark{Note: v.field("note")})
	if err != nil {
		shown, _ := strconv.ParseInt(v.field("request"), 10, 64)
		return v.notAnswered("rejection", shown, err)
	}
	return v.finish("/reviews", nil, "You rejected "+a.Tool+". The same call is refused until its request expires.")
}

// notAnswered goes back to a review, and says why it took no answer.
func (v *visit) notAnswered(answer string, shown int64, cause error) error {
	why, refused := refusal(cause)
	if !refused {
		return cause
	}
	r, err := v.op.Review(v.ctx, v.id())
	if err != nil {
		return err
	}
	asker, err := v.op.Mandate(v.ctx, r.Mandate)
	if err != nil {
		return err
	}
	same := func(a client.Answer) bool { return a.By == v.who.Name && a.Approved == (answer == "approval") }
	if shown == r.Request && slices.ContainsFunc(r.Answers, same) { // as after a form that was sent twice
		return v.finish(reviewPath(r.ID), nil, "Your "+answer+" is in the ledger already.")
	}
	if s := standingOf(r, shown, asker, v.who.Name); !s.MayApprove {
		why = s.Headline + "."
	}
	return v.finish(reviewPath(r.ID), problem(http.StatusConflict, "Your "+answer+" was not recorded. "+why), "")
}
