package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

// mostRows is how much of a list goes to a terminal.
const mostRows = 10

func writeReport(w io.Writer, data []byte, saved string) error {
	var r report.Report
	if err := json.Unmarshal(data, &r); err != nil || len(r.Tree) == 0 {
		return fmt.Errorf("this Proviso cannot show the gateway's report, of version %d: use --json, or upgrade", r.Version)
	}
	return writePage(w, func(p *page) {
		describeStatus(p, &r)
		describeItems(p, &r)
		describeAuthority(p, &r)
		describeIncident(p, &r)
		if p.line(""); saved == "" {
			p.line("`proviso report %s --out DIR` saves this with its signed evidence.", r.Mandate)
		} else {
			p.line("Saved with its signed evidence. The page to print is %s.", filepath.Join(saved, evidence.PageFile))
			p.line("For an auditor, zip the folder, and send what `proviso ledger key` prints by another route.")
			p.line("They check it with `proviso verify ZIP --key KEY`.")
		}
	})
}

func headline(status string) string {
	if status == string(report.Stopped) {
		return "STOPPED"
	}
	return strings.ToUpper(status) + " (cut, but not shown to have stopped)"
}

func describeStatus(p *page, r *report.Report) {
	p.line("%s: %s, %q", headline(string(r.Status)), r.Mandate, r.Tree[0].Name)
	p.line("")
	p.paragraph("", r.Statement)
	p.line("")
	p.row("Started after the cut", r.StartedAfterCut)
	p.row("Under way at the cut", r.OpenAtCut)
	p.row("  took effect", r.Applied)
	p.row("  still uncertain", r.StillUncertain)
	section(p, "Gaps", r.Gaps, len(r.Gaps), func(g report.Gap) { p.paragraph("  - ", g.Text+" Owner: "+g.Owner+".") })
}

func describeItems(p *page, r *report.Report) {
	for _, group := range r.Groups() {
		section(p, string(group[0].Disposition), group, len(group), func(it *report.Item) {
			p.row("", it.Action, it.Tool, visible.Shorten(it.Detail(), 400))
		})
	}
	if r.Unlisted > 0 {
		p.line("")
		p.line("Not listed: %s that ended before the cut.", phrase.Count(r.Unlisted, "more action", "more actions"))
	}
	section(p, "Runs that were going", r.Runs, len(r.Runs), func(h report.Hosted) { p.row("", h.Action, h.Tool, h.Standing()) })
	section(p, "Receivers of signals", r.Receivers, len(r.Receivers), func(to report.Receiver) { p.row("", to.Name, to.State, to.Standing()) })
	section(p, "Leases", r.Leases, len(r.Leases), func(l report.Lease) { p.row("", l.Holder, l.Mandate, l.Standing()) })
	section(p, "In sources", r.Outside, len(r.Outside), func(o report.Outside) { p.row("", o.Source, o.ID, o.Standing(), o.Note) })
	event := func(e report.Event) {
		p.row("", e.Action, e.Tool, string(e.Code)+string(e.Outcome), fmt.Sprint("entry ", e.Entry))
	}
	section(p, "Refused after the cut", r.Refusals, r.Refused, event)
	section(p, "Late answers", r.LateAnswers, len(r.LateAnswers), event)
}

func describeAuthority(p *page, r *report.Report) {
	section(p, "Authority withdrawn", r.Tree, len(r.Tree), func(m report.Mandate) {
		p.row("", strings.Repeat("  ", m.Depth)+string(m.ID), visible.Shorten(m.Name, 30), visible.Shorten(m.Tools.String(), 30), fmt.Sprint("cut ", m.Cut))
	})
	latest := slices.Clone(r.Processes)
	slices.SortStableFunc(latest, func(a, b report.Process) int { return cmp.Compare(b.Enforced, a.Enforced) })
	section(p, "Gateway processes", latest, len(latest), func(g report.Process) {
		state := map[bool]string{true: "running", false: "ended"}[g.Alive]
		if g.Silent {
			state = "silent"
		}
		p.row("", fmt.Sprint(g.Host, " pid ", g.PID), state, fmt.Sprint("enforced up to entry ", g.Enforced))
	})
}

func describeIncident(p *page, r *report.Report) {
	event := func(e report.Event) string {
		return visible.Shorten(fmt.Sprintf("entry %d, %s, by %s%s", e.Entry, timestamp(e.Time), e.By, e.Quote()), 400)
	}
	p.line("")
	p.row("Incident", fmt.Sprintf("%s, run %d", r.Incident, len(r.Requests)))
	for _, request := range r.Requests[max(0, len(r.Requests)-1):] {
		p.row("Request", event(request))
	}
	if p.row("Cut", event(r.Cut)); r.Cut.Mandate != r.Mandate {
		p.row("", "of the ancestor "+r.Cut.Mandate)
	}
	p.row("Window", timestamp(r.Window.From)+" to "+timestamp(r.Window.To))
	if p.row("Clocks", "order is by ledger index; dates are each writer's own, with no bound on their error"); r.Window.Skew > 0 {
		p.row("", fmt.Sprintf("entries since the cut are dated out of order by up to %d ms", r.Window.Skew))
	}
	p.row("Scope", "this gateway")
	for _, s := range r.Sources {
		p.row("", "the source "+s.Name+", which "+s.Promise())
	}
	p.block("Excluded", strings.Join(r.Exclusions, "\n"))
	p.row("Evidence", fmt.Sprintf("audit of entries %d to %d %s; bundle %s after %d scans",
		r.Audit.From, r.Entry, map[bool]string{true: "passed", false: "FAILED"}[r.Audit.Passed], cmp.Or(r.Verdict, "rejected"), r.Scans))
	if p.row("Owner", r.Owner); r.NextReview.IsZero() {
		p.row("Next review", "not set")
	} else {
		p.row("Next review", timestamp(r.NextReview))
	}
}

// section writes the start of a list, if it has anything in it.
func section[T any](p *page, title string, list []T, total int, write func(T)) {
	if total == 0 {
		return
	}
	p.line("")
	p.line("%s (%d)", title, total)
	for _, item := range list[:min(len(list), mostRows)] {
		write(item)
	}
	if total > mostRows {
		p.line("  and %d more: see --json", total-mostRows)
	}
}
