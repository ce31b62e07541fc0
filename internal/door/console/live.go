package console

import (
	"context"
	"strconv"
	"time"

	"github.com/proviso-gate/proviso/client"
)

// The script asks for its own page again with this header, which holds the
// ledger's size as that page saw it.
const liveHeader = "Proviso-Seen"

// liveWait is how long such a request is held. Pages are then drawn anew in any
// case, since time passes and servers fail without an entry.
const liveWait = 15 * time.Second

func (v *visit) live() bool { return v.in.Header.Get(liveHeader) != "" }

// awaitNews holds the script's request until the ledger has grown.
func (v *visit) awaitNews() error {
	if v.in.Header.Get(liveHeader) != strconv.FormatInt(v.size, 10) {
		return nil
	}
	ctx, cancel := v.untilClosing(v.ctx)
	defer cancel()
	defer time.AfterFunc(liveWait, cancel).Stop()
	for range v.op.Entries(ctx, client.EntryFilter{From: v.size, Follow: true}) { //nolint:errcheck // admit meets any error again
		break
	}
	return v.admit()
}

func (c *console) untilClosing(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-c.Closing:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
