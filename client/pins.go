package client

import (
	"context"
	"iter"
	"time"
)

// Pin is the definition that a tool was first seen with, or last accepted with.
// While its server says otherwise, the tool is out of service.
type Pin struct {
	Tool   string    `json:"tool"`
	Since  time.Time `json:"since" doc:"When it was pinned, or changed."`
	Change string    `json:"change,omitzero" doc:"Names the definition that awaits acceptance, if there is one."`
	Diff   string    `json:"diff,omitzero" doc:"From the pinned definition to that one, in the unified format. Lists leave it out."`
}

// Repin accepts a tool's changed definition.
type Repin struct {
	Change string `json:"change" doc:"The change whose diff was read."`
	Note   string `json:"note,omitzero" doc:"Why, for the ledger."`
}

// Pins lists the tools that gateways have seen, by name.
func (o *Operator) Pins(ctx context.Context) iter.Seq2[Pin, error] {
	return list[Pin](ctx, o.conn, "/pins", nil)
}

// Pin returns a tool's pin, with the diff of any change.
func (o *Operator) Pin(ctx context.Context, tool string) (Pin, error) {
	return get[Pin](ctx, o.conn, "/pins"+segment(tool), nil)
}

// Repin puts a changed tool back in service.
func (o *Operator) Repin(ctx context.Context, tool string, r Repin) (Pin, error) {
	return post[Pin](ctx, o.conn, "/pins"+segment(tool)+"/accept", r)
}
