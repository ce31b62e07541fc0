package ledger

import (
	"bytes"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// Row is an entry as it is stored.
type Row struct {
	Index    int64
	Action   action.ID // a copy of the entry's, to find it by
	Entry    []byte
	Hashes   []byte    // from [Tree.Append]
	Payloads []Payload // those that are still there
}

// FlawError is evidence that a ledger is not what was written.
type FlawError struct {
	Index   int64 // the first entry that cannot be trusted
	Problem string
}

func (f *FlawError) Error() string { return f.Problem }

func flaw(index int64, format string, args ...any) error {
	return &FlawError{index, fmt.Sprintf(format, args...)}
}

// Audit checks a ledger row by row: that it is the one that its checkpoints
// describe, and that no attempt in it follows a cut. It trusts no clock.
type Audit struct {
	tree        Tree
	checkpoints []Checkpoint
	proven      int64 // entries that a checkpoint has vouched for
	erased      int64
	parents     map[mandate.ID]mandate.ID
	cuts        map[mandate.ID]int64
	frozen      map[scope]bool
}

// scope is what a freeze covers. The zero scope is everything.
type scope struct {
	mandate mandate.ID
	server  string
}

// NewAudit starts an audit against checkpoints whose signatures are checked.
func NewAudit(checkpoints ...Checkpoint) *Audit {
	return &Audit{
		checkpoints: checkpoints,
		parents:     map[mandate.ID]mandate.ID{},
		cuts:        map[mandate.ID]int64{},
		frozen:      map[scope]bool{},
	}
}

// Add checks the next row. Its error is a [*FlawError].
func (a *Audit) Add(row Row) error {
	i := a.tree.Size()
	if row.Index > i {
		return flaw(i, "entry %d is missing: the next one is %d", i, row.Index)
	}
	entry, err := Decode(row.Entry)
	hashes := a.tree.Append(row.Entry)
	switch {
	case row.Index < i:
		return flaw(i, "a row with the index %d stands where entry %d belongs", row.Index, i)
	case !bytes.HasPrefix(row.Hashes, hashes[:tlog.HashSize]) || err != nil:
		return flaw(i, "entry %d was changed: it does not match its hash", i)
	case entry.Index != i:
		return flaw(i, "entry %d is out of order: entry %d stands in its place", i, entry.Index)
	case !bytes.Equal(row.Hashes, hashes):
		first := i + 1 - 1<<firstDifference(row.Hashes, hashes)
		return flaw(first, "one of entries %d to %d was changed: they do not match their joint hash", first, i)
	case row.Action != entry.Action:
		return flaw(i, "entry %d was changed: it is filed under another action", i)
	}
	if err := a.payloads(entry, row.Payloads); err != nil {
		return err
	}
	if err := a.Order(entry); err != nil {
		return err
	}
	return a.checkpoint()
}

// firstDifference returns the level of the first hash that differs.
func firstDifference(stored, computed []byte) int {
	level := 0
	for end := tlog.HashSize; end < len(computed) && bytes.HasPrefix(stored, computed[:end]); end += tlog.HashSize {
		level++
	}
	return level
}

func (a *Audit) payloads(e Entry, payloads []Payload) error {
	for _, p := range payloads {
		if p.Digest() != e.Digests[p.Name] {
			return flaw(e.Index, "entry %d has a changed payload: %q does not match its digest", e.Index, p.Name)
		}
	}
	a.erased += int64(len(e.Digests) - len(payloads))
	return nil
}

// Order checks that a mandate is used only between its grant and its cut, and
// not while it is frozen. It is the part of [Audit.Add] that needs no hashes.
func (a *Audit) Order(e Entry) error {
	switch e.Kind {
	case Cut:
		a.cuts[e.Mandate] = e.Index
	case Freeze, Thaw:
		a.frozen[scope{e.Mandate, e.Server}] = e.Kind == Freeze
	case Intent:
		if a.frozen[scope{}] || a.frozen[scope{server: e.Tool.Server()}] {
			return flaw(e.Index, "entry %d calls %s while that is frozen", e.Index, e.Tool)
		}
		return a.live(e, e.Mandate)
	case Proposal, Acceptance, Lease, Run, Step:
		return a.live(e, e.Mandate)
	case Grant:
		if _, again := a.parents[e.Mandate]; again || e.Terms == nil {
			return flaw(e.Index, "entry %d is not a first and whole grant of %s", e.Index, e.Mandate)
		}
		if e.Terms.Parent != "" {
			if err := a.live(e, e.Terms.Parent); err != nil {
				return err
			}
		}
		a.parents[e.Mandate] = e.Terms.Parent
	default:
	}
	return nil
}

func (a *Audit) live(e Entry, id mandate.ID) error {
	for {
		parent, granted := a.parents[id]
		if !granted {
			return flaw(e.Index, "entry %d acts under %s, which was never granted", e.Index, id)
		}
		if cut, revoked := a.cuts[id]; revoked {
			return flaw(e.Index, "entry %d acts under %s after its cut, entry %d", e.Index, id, cut)
		}
		if a.frozen[scope{mandate: id}] {
			return flaw(e.Index, "entry %d acts under %s while that is frozen", e.Index, id)
		}
		if id = parent; id == "" {
			return nil
		}
	}
}

func (a *Audit) checkpoint() error {
	size := a.tree.Size()
	for _, c := range a.checkpoints {
		if c.Size == size && c != a.tree.Checkpoint() {
			return flaw(a.proven, "entries %d to %d do not match the signed checkpoint: some were rewritten", a.proven, size-1)
		}
	}
	for _, c := range a.checkpoints {
		if c.Size == size {
			a.proven = size
		}
	}
	return nil
}

// Summary describes a ledger that passed its audit.
type Summary struct {
	Entries int64     `json:"entries"`
	Root    tlog.Hash `json:"root"`
	Erased  int64     `json:"erased_payloads"`
}

// Finish checks that the rows reached every checkpoint and went no further.
// Its error is a [*FlawError].
func (a *Audit) Finish() (Summary, error) {
	size := a.tree.Size()
	for _, c := range a.checkpoints {
		if c.Size > size {
			return Summary{}, flaw(size, "entry %d is missing: the ledger ends there, but a signed checkpoint has %d entries", size, c.Size)
		}
	}
	if a.proven < size {
		return Summary{}, flaw(a.proven, "entry %d is not covered by a signed checkpoint", a.proven)
	}
	return Summary{Entries: size, Root: a.tree.Checkpoint().Root, Erased: a.erased}, nil
}
