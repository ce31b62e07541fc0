package console

import (
	"encoding/csv"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/proviso-gate/proviso/internal/core/visible"
)

// exportActivity streams all that the filter chooses, a page at a time.
func (v *visit) exportActivity() error {
	filter, err := v.activityFilter()
	if err != nil {
		return err
	}
	page, err := v.op.Activity(v.ctx, filter)
	if err != nil {
		return err
	}
	if page.Behind > 0 {
		return problem(http.StatusConflict, "The ledger's newest entries are still being indexed, so the file would lack them. Try again shortly.")
	}
	v.attach("activity.csv", "text/csv; charset=utf-8")
	_, _ = io.WriteString(v.w, "\uFEFF") // or Excel guesses another encoding; the next write meets any error
	out := csv.NewWriter(v.w)
	write := func(cells ...string) {
		for i := range cells {
			cells[i] = inertCell(cells[i])
		}
		_ = out.Write(cells) // Error has it
	}
	write("time", "action", "entry", "mandate", "mandate_name", "tool", "verdict", "rule", "category", "observed", "state", "code")
	for {
		for _, a := range page.Items {
			write(a.Time.UTC().Format(time.RFC3339Nano), a.ID, strconv.FormatInt(a.Entry, 10), a.Mandate, a.MandateName, a.Tool,
				a.Verdict, a.Rule, a.Category, strconv.FormatBool(a.Observed), a.State, a.Code)
		}
		if out.Flush(); out.Error() != nil || page.Next == "" {
			return v.endDownload(out.Error())
		}
		filter.After = page.Next
		if page, err = v.op.Activity(v.ctx, filter); err != nil {
			return v.endDownload(err)
		}
	}
}

// formula finds where a spreadsheet might see one begin: at the start of a cell,
// or of what it would take for one if it splits at another character, as many locales do.
var formula = regexp.MustCompile(`(^|[;,"])(\pZ*[-=+@－＝＋＠])`)

// inertCell keeps text from acting as a formula, and from hiding any of itself.
func inertCell(text string) string { return formula.ReplaceAllString(visible.Line(text), "$1'$2") }
