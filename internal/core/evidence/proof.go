package evidence

import (
	"math/bits"

	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// Proof checks that lines add up to a checkpoint. No entry is to be trusted
// before [Proof.Finish]. Its errors are [*ledger.FlawError]s.
type Proof struct {
	want ledger.Checkpoint
	tree ledger.Tree
}

// NewProof takes a checkpoint whose signature is checked.
func NewProof(want ledger.Checkpoint) *Proof { return &Proof{want: want} }

// Add takes the next line, and returns its entry, or nil if it skips.
func (p *Proof) Add(l Line) (*ledger.Entry, error) {
	i := p.tree.Size()
	if l.Entry == nil {
		if !p.tree.Skip(l.Skip, l.Hash) {
			return nil, Flaw("no hash can stand for %d entries at entry %d", l.Skip, i)
		}
		return nil, nil
	}
	p.tree.Append(l.Entry)
	e, err := ledger.Decode(l.Entry)
	switch {
	case err != nil:
		return nil, Flaw("entry %d was changed: it cannot be read", i)
	case e.Index != i:
		return nil, Flaw("entry %d is missing: entry %d stands in its place", i, e.Index)
	}
	for n, payload := range l.Payloads {
		if payload.Digest() != e.Digests[payload.Name] || n > 0 && payload.Name == l.Payloads[n-1].Name {
			return nil, Flaw("entry %d has a changed payload: %.80q does not match its digest", i, payload.Name)
		}
	}
	return &e, nil
}

// Reached returns the size and the root of the lines so far.
func (p *Proof) Reached() ledger.Checkpoint { return p.tree.Checkpoint() }

// Finish checks that the lines were the whole of the signed ledger.
func (p *Proof) Finish() error {
	switch got := p.Reached(); {
	case got.Size != p.want.Size:
		return Flaw("there are %d entries, but the signed checkpoint has %d", got.Size, p.want.Size)
	case got != p.want:
		return Flaw("the entries do not match the signed checkpoint: some were rewritten")
	}
	return nil
}

// Level returns the height of the largest complete subtree that starts at from
// and ends no later than to.
func Level(from, to int64) int {
	return min(bits.TrailingZeros64(uint64(from)), bits.Len64(uint64(to-from))-1)
}
