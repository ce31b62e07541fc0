package api

import (
	"context"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
)

func (s *server) receiverRoutes() {
	forOperators(s, mandate.Auditor, get("/receivers", "list-receivers", "List the receivers, and what waits for each"), s.listReceivers)
}

func (s *server) listReceivers(ctx context.Context, _ string, in *Paging) (client.Page[client.Receiver], error) {
	backlogs, err := s.Store.Backlogs(ctx)
	var all []client.Receiver
	for _, b := range backlogs {
		if b.Name > in.After {
			all = append(all, client.Receiver{
				Name: b.Name, Kind: string(b.Kind), Waiting: b.Waiting, Oldest: b.Oldest, Due: b.Due, Problem: b.Problem, Delivered: b.Delivered, Dropped: b.Dropped,
			})
		}
	}
	return pageOf(all, *in, func(r client.Receiver) string { return r.Name }), err
}
