package console

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

type actionPage struct {
	client.Action
	Under  client.Mandate
	IsRun  bool
	Path   []event
	Next   string
	Proof  inclusion
	Judged bool // the page has a verdict with its arguments, to try again
}

func (v *visit) action() (err error) {
	var page actionPage
	if page.Action, err = v.op.Action(v.ctx, v.id()); err != nil {
		return err
	}
	if page.Under, err = v.op.Mandate(v.ctx, page.Mandate); err != nil {
		return err
	}
	after, err := strconv.ParseInt(cmp.Or(v.query("after"), "-1"), 10, 63)
	if err != nil {
		return problem(http.StatusBadRequest, "That is no place in the action's history. Go to its first page.")
	}
	entries, next, err := firstPage(v.op.Entries(v.ctx, client.EntryFilter{Action: page.ID, From: after + 1}),
		func(e client.Entry) string { return strconv.FormatInt(e.Index, 10) })
	if page.Next = next; err != nil {
		return err
	}
	var story story
	for _, e := range entries {
		told, err := v.event(&story, e)
		if err != nil {
			return err
		}
		page.Path, page.Judged = append(page.Path, told), page.Judged || told.Grounds != nil
	}
	if page.Proof, err = v.checkInclusion(page.ID, page.Path); err != nil {
		return err
	}
	page.IsRun = strings.HasPrefix(page.Tool, tool.Executors+"/") && page.Attempts > 0
	v.still = !page.Active && page.State != client.StateUncertain && page.State != client.StateAccepted
	return v.render("action", page)
}

// event adds its payloads to an entry of a list. Where they do not match it, it says so.
func (v *visit) event(s *story, listed client.Entry) (event, error) {
	whole, err := v.op.Entry(v.ctx, listed.Index)
	if e, ok := errors.AsType[*client.Error](err); ok && e.Status == http.StatusConflict {
		damaged, err := s.tell(listed)
		damaged.Damage, damaged.Erased = sentence(e.Detail), false
		return damaged, err
	}
	if err != nil {
		return event{}, err
	}
	return s.tell(whole)
}

func (v *visit) ledgerEntry() error {
	index, err := strconv.ParseInt(v.id(), 10, 63)
	if err != nil {
		return problem(http.StatusNotFound, "The ledger's entries are named by their numbers.")
	}
	entry, err := v.op.Entry(v.ctx, index)
	if err != nil {
		return err
	}
	e, err := (&story{alone: true}).tell(entry)
	if v.still = true; err != nil {
		return err
	}
	return v.render("entry", e)
}

func (v *visit) downloadProof() error {
	a, err := v.op.Action(v.ctx, v.id()) // its ID is then one of ours, and fit for a file's name
	if err != nil {
		return err
	}
	proof, err := v.op.Proof(v.ctx, a.ID, client.Contents{Payloads: v.query("payloads") == "true"})
	if err != nil {
		return err
	}
	defer proof.Close()
	v.attach(a.ID+".jsonl", "application/jsonl")
	_, err = io.Copy(v.w, proof)
	return v.endDownload(err)
}
