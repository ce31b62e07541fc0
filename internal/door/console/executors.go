package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func (c *console) executorRoutes() {
	c.page("/executors", (*visit).executors)
	c.page("/runs/{id}", (*visit).run)
	c.form("/runs/{id}/replay", (*visit).replay)
}

const stepRows = 100

type executorsPage struct {
	Executors []client.Executor
	Runs      client.Activity
}

// ImportName leaves out an import's type.
func (executorsPage) ImportName(line string) string {
	name, _, _ := strings.Cut(line, " ")
	return name
}

func (v *visit) executors() (err error) {
	var page executorsPage
	if page.Executors, _, err = upTo(1000, v.op.Executors(v.ctx)); err != nil {
		return err
	}
	filter := client.ActivityFilter{Server: tool.Executors, After: v.query("after"), Limit: pageSize}
	if name := v.query("executor"); name != "" {
		filter.Server, filter.Tool = "", string(tool.Join(tool.Executors, name))
	}
	if page.Runs, err = v.op.Activity(v.ctx, filter); err != nil {
		return err
	}
	return v.render("executors", page)
}

type runPage struct {
	client.Run
	Under client.Mandate
	Plans []client.Step
	Next  string
}

func (v *visit) run() (err error) {
	var page runPage
	if page.Run, err = v.op.Run(v.ctx, v.id()); err != nil {
		return err
	}
	if page.Under, err = v.op.Mandate(v.ctx, page.Mandate); err != nil {
		return err
	}
	after, err := strconv.Atoi(cmp.Or(v.query("after"), "-1"))
	if err != nil {
		return problem(http.StatusBadRequest, "That is no step of the run. Go to its first page.")
	}
	for step, err := range v.op.Steps(v.ctx, page.ID) {
		if err != nil {
			return err
		}
		if len(page.Plans) == stepRows {
			page.Next = strconv.Itoa(page.Plans[stepRows-1].Number)
			break
		}
		if step.Number > after {
			page.Plans = append(page.Plans, step)
		}
	}
	v.still = !page.Active
	return v.render("run", page)
}

func (v *visit) replay() error {
	r, err := v.op.Replay(v.ctx, v.id())
	if err == nil && !r.Same {
		err = problem(http.StatusConflict, fmt.Sprintf("after %s that came out the same, the next differs: %s", count(r.Steps, "step", "steps"), r.Difference))
	}
	return v.finish("/runs/"+url.PathEscape(v.id()), err, fmt.Sprintf("Planned again, %s came out the same. Nothing was performed.", count(r.Steps, "step", "steps")))
}
