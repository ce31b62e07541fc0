package mcp

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// huge is only ever measured, so its pages stay untouched.
var huge = make(jsontext.Value, mcpwire.MaxMessage-100)

// finish runs a job to its end, and returns a function that reports whether it is still kept.
func finish(t *testing.T, d *door, root mandate.ID, alias string) (_ *job, kept func() bool) {
	t.Helper()
	r := &request{mandate: &mandate.Mandate{ID: root, Root: root}}
	j, start, err := d.newJob(t.Context(), r, broker.Call{Alias: alias, Client: new(broker.Client)})
	if err != nil {
		return nil, nil
	}
	id := d.name(j, true)
	start()
	receive(t, j.done)
	return j, func() bool { return d.jobs.find(handle{root, id, true}, nil) != nil }
}

func TestFinishedTasksAreLimitedInBytesByTree(t *testing.T) {
	d := newDoor(newBroker(t), Options{})
	defer d.close()
	_, others := finish(t, d, "bob", "huge")
	_, first := finish(t, d, "alice", "huge")
	j, collected := finish(t, d, "alice", "huge")
	j.collected.Store(true)
	for range 3 {
		finish(t, d, "alice", "huge")
	}
	if !first() || collected() {
		t.Error("the reply that its client has had must go first")
	}
	if _, last := finish(t, d, "alice", "huge"); first() || !last() || !others() {
		t.Error("the tree's own oldest reply must go next")
	}
}

func TestACollectedTaskMakesRoomForANewOne(t *testing.T) {
	d := newDoor(newBroker(t), Options{})
	defer d.close()
	j, _ := finish(t, d, "alice", "none")
	d.jobs.load.add("alice", maxOpen-1)
	if next, _ := finish(t, d, "alice", "none"); next != nil {
		t.Error("a job was started past the limit")
	}
	d.taskState(j, "", true)
	if next, _ := finish(t, d, "alice", "none"); next == nil {
		t.Error("a reply that nobody waits for kept a job out")
	}
}

func TestSubscriptionsAreLimitedByTree(t *testing.T) {
	web := serveHTTP(t, newBroker(t))
	subscribe := func(uri string) string {
		return do(t.Context(), web, http.MethodPost, message("1", mcpwire.Subscribe, `{"uri":"`+uri+`"}`), "Mcp-Session-Id: s")
	}
	contains(t, subscribe(strings.Repeat("a", maxFollowedURI+1)), "16384 bytes")
	web.Config.Handler.(*Handler).followed.add("alice", maxOpen)
	contains(t, subscribe("a://b"), "at most 4096 resources")
}
