package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/url"
	"strconv"
	"time"
)

// Ledger is the ledger's extent.
type Ledger struct {
	Entries int64 `json:"entries"`
}

// Entry is one event in the ledger.
type Entry struct {
	Index    int64             `json:"index"`
	Kind     string            `json:"kind"`
	Fields   json.RawMessage   `json:"fields" doc:"The whole entry. Its keys depend on its kind."`
	Payloads map[string]string `json:"payloads,omitempty" doc:"As text, by name, unless they were erased. Lists leave them out."`
}

// EntryFilter chooses entries of the ledger.
type EntryFilter struct {
	From   int64  // the first index
	Action string // only the history of this action
	Follow bool   // at the end, wait for more until the context ends
}

// Checkpoint commits to the ledger as it stood.
type Checkpoint struct {
	Entries int64  `json:"entries"`
	Root    string `json:"root"`
	Signed  string `json:"checkpoint" doc:"The signed note, to be kept elsewhere."`
}

// Keys are the public keys that check checkpoints and reports.
type Keys struct {
	Current string   `json:"key"`
	Retired []string `json:"retired" doc:"What these signed stays valid."`
}

// Audit is what a ledger is checked against, besides itself.
type Audit struct {
	Keys        []string `json:"keys,omitempty" doc:"Public keys to trust instead of the state's own."`
	Checkpoints []string `json:"checkpoints,omitempty" doc:"Signed notes that were kept elsewhere."`
}

// Verification is the result of an audit.
type Verification struct {
	Verified bool   `json:"verified"`
	Entries  int64  `json:"entries"`
	Root     string `json:"root,omitzero"`
	Erased   int64  `json:"erased_payloads"`
	Entry    *int64 `json:"entry,omitzero" doc:"The first entry that cannot be trusted."`
	Problem  string `json:"problem,omitzero"`
}

// Erasure chooses the payloads to destroy. Exactly one field is set.
type Erasure struct {
	Action string    `json:"action,omitzero" doc:"Those of this action, which must be over."`
	Before time.Time `json:"before,omitzero" doc:"Those written before this time, of every action that is over."`
}

// Erased is what an erasure destroyed.
type Erased struct {
	Entries int `json:"erased_entries" doc:"How many entries lost their payloads."`
}

// Ledger returns the ledger's extent.
func (o *Operator) Ledger(ctx context.Context) (Ledger, error) {
	return get[Ledger](ctx, o.conn, "/ledger", nil)
}

// Entries lists entries in order, without their payloads.
func (o *Operator) Entries(ctx context.Context, filter EntryFilter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		query := url.Values{}
		if filter.Follow {
			query = waiting(longPoll)
		}
		if filter.Action != "" {
			query.Set("action", filter.Action)
		}
		for next, more := max(filter.From, 0), true; more; more = filter.Follow {
			query.Set("after", strconv.FormatInt(next-1, 10))
			for entry, err := range list[Entry](ctx, o.conn, "/ledger/entries", query) {
				if !yield(entry, err) || err != nil {
					return
				}
				next = entry.Index + 1
			}
		}
	}
}

// Entry returns one entry with its payloads.
func (o *Operator) Entry(ctx context.Context, index int64) (Entry, error) {
	return get[Entry](ctx, o.conn, "/ledger/entries/"+strconv.FormatInt(index, 10), nil)
}

// Checkpoint returns the latest signed checkpoint.
func (o *Operator) Checkpoint(ctx context.Context) (Checkpoint, error) {
	return get[Checkpoint](ctx, o.conn, "/ledger/checkpoint", nil)
}

// Keys returns the ledger's public keys.
func (o *Operator) Keys(ctx context.Context) (Keys, error) {
	return get[Keys](ctx, o.conn, "/ledger/keys", nil)
}

// Verify has the gateway audit its whole ledger. A flaw is no error: check
// [Verification.Verified]. The answer is only as good as the gateway's word.
func (o *Operator) Verify(ctx context.Context, against Audit) (Verification, error) {
	return post[Verification](ctx, o.conn, "/ledger/verify", against)
}

// Rotate gives the ledger a new key, and destroys the private half of the old one.
func (o *Operator) Rotate(ctx context.Context) (Keys, error) {
	return post[Keys](ctx, o.conn, "/ledger/rotate", nil)
}

// Erase destroys payloads for good. Every proof still holds.
func (o *Operator) Erase(ctx context.Context, e Erasure) (Erased, error) {
	return post[Erased](ctx, o.conn, "/ledger/erase", e)
}
