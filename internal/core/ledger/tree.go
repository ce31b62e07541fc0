package ledger

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Tree is the right edge of the Merkle tree: all that is needed to append to
// it and to know its root. The zero Tree is empty.
type Tree struct {
	size  int64
	peaks []tlog.Hash // the roots of its complete subtrees, largest first
}

// NewTree restores a tree from its size and [Tree.Peaks].
func NewTree(size int64, peaks []byte) (Tree, error) {
	if size < 0 || len(peaks) != tlog.HashSize*bits.OnesCount64(uint64(size)) {
		return Tree{}, fmt.Errorf("%d bytes of hashes do not fit a ledger of %d entries", len(peaks), size)
	}
	t := Tree{size: size}
	for peak := range slices.Chunk(peaks, tlog.HashSize) {
		t.peaks = append(t.peaks, tlog.Hash(peak))
	}
	return t, nil
}

// Size returns the number of entries, which is also the next index.
func (t *Tree) Size() int64 { return t.size }

// Peaks returns the tree's state in the form that [NewTree] reads.
func (t *Tree) Peaks() []byte {
	peaks := make([]byte, 0, len(t.peaks)*tlog.HashSize)
	for _, peak := range t.peaks {
		peaks = append(peaks, peak[:]...)
	}
	return peaks
}

// Append adds an entry. It returns the hashes to keep with it, from which
// proofs are made: its own, then that of each subtree that it completes. These
// are the ones that [tlog.StoredHashes] gives.
func (t *Tree) Append(entry []byte) (hashes []byte) {
	return t.graft(1, tlog.RecordHash(entry))
}

// Skip adds n entries of which only the joint hash is known. It reports false
// unless they form a complete subtree here.
func (t *Tree) Skip(n int64, hash tlog.Hash) bool {
	if n <= 0 || n&(n-1) != 0 || t.size%n != 0 || t.size+n < 0 {
		return false
	}
	t.graft(n, hash)
	return true
}

func (t *Tree) graft(entries int64, hash tlog.Hash) (hashes []byte) {
	hashes = append(hashes, hash[:]...)
	for n := t.size / entries; n&1 == 1; n >>= 1 {
		last := len(t.peaks) - 1
		hash, t.peaks = tlog.NodeHash(t.peaks[last], hash), t.peaks[:last]
		hashes = append(hashes, hash[:]...)
	}
	t.peaks = append(t.peaks, hash)
	t.size += entries
	return hashes
}

// Checkpoint returns the tree's size and root.
func (t *Tree) Checkpoint() Checkpoint {
	if t.size == 0 {
		return Checkpoint{Root: sha256.Sum256(nil)}
	}
	last := len(t.peaks) - 1
	root := t.peaks[last]
	for _, peak := range slices.Backward(t.peaks[:last]) {
		root = tlog.NodeHash(peak, root)
	}
	return Checkpoint{Size: t.size, Root: root}
}
