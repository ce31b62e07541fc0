package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/engine/export"

	"github.com/danielgtaylor/huma/v2"
)

func (s *server) ledgerRoutes() {
	forOperators(s, mandate.Auditor, get("/ledger", "get-ledger", "Get the number of entries"), s.getLedger)
	forOperators(s, mandate.Auditor, get("/ledger/entries", "list-entries", "List entries, or wait for some"), s.listEntries)
	forOperators(s, mandate.Auditor, get("/ledger/entries/{index}", "get-entry", "Get an entry with its payloads"), s.getEntry)
	forOperators(s, mandate.Auditor, get("/ledger/checkpoint", "get-checkpoint", "Get the latest signed checkpoint"), s.getCheckpoint)
	forOperators(s, mandate.Auditor, get("/ledger/keys", "get-keys", "Get the ledger's public keys"), s.getKeys)
	forOperators(s, mandate.Auditor, download("/ledger/export", "export-ledger", "Export the whole ledger", linesType), s.exportLedger)
	forOperators(s, mandate.Auditor, post("/ledger/verify", "verify-ledger", "Audit the whole ledger"), s.verifyLedger)
	forOperators(s, mandate.Admin, post("/ledger/rotate", "rotate-key", "Give the ledger a new key"), s.rotate)
	forOperators(s, mandate.Admin, post("/ledger/erase", "erase", "Destroy payloads"), s.erase)
}

func (s *server) getLedger(ctx context.Context, _ string, _ *struct{}) (client.Ledger, error) {
	size, err := s.Store.Size(ctx)
	return client.Ledger{Entries: size}, err
}

func (s *server) listEntries(ctx context.Context, _ string, in *struct {
	Paging
	Waiting
	Action string `query:"action" doc:"Only the history of this action."`
}) (page client.Page[client.Entry], err error) {
	after, err := strconv.ParseInt(cmp.Or(in.After, "-1"), 10, 63)
	if err != nil {
		return page, invalid("after is the index of an entry")
	}
	var entries []ledger.Entry
	err = s.poll(ctx, in.Waiting, action.ID(in.Action), func() (content bool, err error) {
		if in.Action == "" {
			entries, err = s.Store.Entries(ctx, after+1, in.Limit)
		} else {
			entries, err = s.Store.History(ctx, action.ID(in.Action))
			entries = slices.DeleteFunc(entries, func(e ledger.Entry) bool { return e.Index <= after })
		}
		return len(entries) > 0, err
	})
	if len(entries) >= in.Limit {
		entries = entries[:in.Limit]
		page.Next = strconv.FormatInt(entries[in.Limit-1].Index, 10)
	}
	for _, e := range entries {
		view, err := viewEntry(e)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, view)
	}
	return page, err
}

func viewEntry(e ledger.Entry) (client.Entry, error) {
	fields, err := e.Encode()
	return client.Entry{Index: e.Index, Kind: string(e.Kind), Fields: fields, Payloads: map[string]string{}}, err
}

func (s *server) getEntry(ctx context.Context, _ string, in *struct {
	Index int64 `path:"index"`
}) (client.Entry, error) {
	entries, err := s.Store.Entries(ctx, in.Index, 1)
	if err != nil {
		return client.Entry{}, err
	}
	if len(entries) == 0 || entries[0].Index != in.Index {
		return client.Entry{}, notFound(fmt.Sprintf("the ledger has no entry %d", in.Index))
	}
	payloads, err := s.Store.Payloads(ctx, entries[0])
	if err != nil {
		return client.Entry{}, err
	}
	view, err := viewEntry(entries[0])
	for name, data := range payloads {
		view.Payloads[string(name)] = string(data)
	}
	return view, err
}

func (s *server) getCheckpoint(ctx context.Context, _ string, _ *struct{}) (client.Checkpoint, error) {
	key, signed, err := s.Store.Key(ctx)
	if err != nil {
		return client.Checkpoint{}, failed(err)
	}
	if len(signed) == 0 {
		return client.Checkpoint{}, errors.New("the ledger is empty, so it has no checkpoint yet")
	}
	c, err := key.Open(signed)
	if err != nil {
		return client.Checkpoint{}, fmt.Errorf("the ledger's checkpoint cannot be trusted: %w", err)
	}
	return client.Checkpoint{Entries: c.Size, Root: c.Root.String(), Signed: string(signed)}, nil
}

func (s *server) getKeys(ctx context.Context, _ string, _ *struct{}) (client.Keys, error) {
	key, _, err := s.Store.Key(ctx)
	retired, retiredErr := s.Store.RetiredKeys()
	if err := errors.Join(err, retiredErr); err != nil {
		return client.Keys{}, failed(err)
	}
	keys := client.Keys{Current: key.String()}
	for _, old := range retired {
		keys.Retired = append(keys.Retired, old.String())
	}
	return keys, nil
}

func (s *server) verifyLedger(ctx context.Context, _ string, in *struct{ Body *client.Audit }) (v client.Verification, err error) {
	audit := cmp.Or(in.Body, &client.Audit{})
	trusted, kept := make([]ledger.PublicKey, len(audit.Keys)), make([][]byte, len(audit.Checkpoints))
	for i, key := range audit.Keys {
		if trusted[i], err = ledger.ParsePublicKey(key); err != nil {
			return v, invalid(err.Error())
		}
	}
	for i, signed := range audit.Checkpoints {
		kept[i] = []byte(signed)
	}
	summary, err := s.Store.Verify(ctx, trusted, kept...)
	if flaw, ok := errors.AsType[*ledger.FlawError](err); ok {
		return client.Verification{Entry: &flaw.Index, Problem: flaw.Problem}, nil
	}
	if err != nil {
		return v, failed(err)
	}
	return client.Verification{Verified: true, Entries: summary.Entries, Root: summary.Root.String(), Erased: summary.Erased}, nil
}

func (s *server) rotate(ctx context.Context, by string, _ *struct{}) (client.Keys, error) {
	if _, _, err := s.Store.Rotate(by); err != nil {
		return client.Keys{}, err
	}
	return s.getKeys(ctx, by, nil)
}

func (s *server) erase(ctx context.Context, by string, in *struct{ Body client.Erasure }) (erased client.Erased, err error) {
	switch e := in.Body; {
	case !exactlyOne(e.Action != "", !e.Before.IsZero()):
		err = invalid("give exactly one of action and before")
	case e.Before.After(s.Now()): // a slip in the year would erase everything
		err = invalid("that time is in the future: give one that has passed")
	case e.Action != "":
		erased.Entries, err = s.Store.EraseAction(ctx, action.ID(e.Action), by)
	default:
		erased.Entries, err = s.Store.EraseBefore(ctx, e.Before, by)
	}
	return erased, err
}

func (s *server) exportLedger(ctx context.Context, _ string, in *struct {
	Payloads bool `query:"payloads" doc:"Include arguments, results and notes."`
}) (func(huma.Context), error) {
	write, err := export.Ledger(ctx, s.Store, in.Payloads)
	return s.stream(linesType, write), err
}
