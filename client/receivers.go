package client

import (
	"context"
	"iter"
	"time"
)

// Receiver is a webhook, a Slack channel or a receiver of signals, and how its messages stand.
type Receiver struct {
	Name      string    `json:"name"`
	Kind      string    `json:"kind" enum:"webhook,slack,signals"`
	Waiting   int       `json:"waiting" doc:"The messages that it has yet to take."`
	Oldest    time.Time `json:"oldest,omitzero" doc:"When the oldest of those was queued."`
	Due       time.Time `json:"due,omitzero" doc:"The time of the next attempt."`
	Problem   string    `json:"problem,omitzero" doc:"Why the one that was tried most often has not been delivered."`
	Delivered time.Time `json:"delivered,omitzero" doc:"When it last took one."`
	Dropped   int       `json:"dropped" doc:"The messages that were given up."`
}

// Receivers lists, by name, those that messages are queued for.
func (o *Operator) Receivers(ctx context.Context) iter.Seq2[Receiver, error] {
	return list[Receiver](ctx, o.conn, "/receivers", nil)
}
