package closure

import "slices"

// Problem is an entry of a result or a rejection: a "code", and the members
// that go with that code, such as "residual_id" and "path".
type Problem map[string]any

// problems collects one list of them. A small bundle can call for a vast list,
// as when each link of a long chain is open and so is reported with its whole
// path. The list therefore has limits, and a loop that feeds it stops at full.
type problems struct {
	entries []spelled
	size    int
}

type spelled struct {
	Problem
	text string // the canonical form, by which problems are ordered
}

func (ps *problems) add(p Problem) {
	if ps.full() {
		return
	}
	text := string(canonical(p))
	ps.entries = append(ps.entries, spelled{p, text})
	ps.size += len(text)
}

func (ps *problems) full() bool { return len(ps.entries) > MaxProblems || ps.size > MaxSize }

func (ps *problems) sorted() ([]Problem, error) {
	if ps.full() {
		return nil, errTooManyProblems()
	}
	slices.SortFunc(ps.entries, func(a, b spelled) int { return compareText(a.text, b.text) })
	list := make([]Problem, len(ps.entries))
	for i, entry := range ps.entries {
		list[i] = entry.Problem
	}
	return list, nil
}

// rejection returns nil if there are no problems.
func (ps *problems) rejection() error {
	list, err := ps.sorted()
	if len(list) > 0 {
		return RejectedError(list)
	}
	return err
}

func errTooManyProblems() error {
	return pastLimit("the bundle is not closed, and a list of its problems would pass %d entries or %d MiB; verify a part of it to see them",
		MaxProblems, MaxSize>>20)
}
