package hook

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/client"
)

// Whatever a host reports of a call that ran, there is an outcome which the gateway can read.
func FuzzOutcome(f *testing.F) {
	f.Add(`{"command":"ls"}`, `{"stdout":"a\ud800","backgroundTaskId":""}`)
	f.Add(`{"b":1,"a":1e400,"a":2}`, "{\"file\":{\"content\":\"\xff\"}}")
	f.Add(`{"is_background":true}`, `[{"llmContent":null}]`)
	dir, _ := jsontext.AppendQuote(nil, f.TempDir())
	f.Fuzz(func(t *testing.T, input, response string) {
		for _, host := range Hosts {
			for _, tool := range []string{"Bash", "run_shell_command", "Read"} {
				e, err := host.Read(strings.NewReader(`{"hook_event_name":"` + host.After[0] + `","cwd":` + string(dir) +
					`,"tool_name":"` + tool + `","tool_input":` + input + `,"tool_response":` + response + `}`))
				if err != nil {
					continue
				}
				o := e.outcome()
				if o.Ref == "" || o.Outcome != client.StateApplied && o.Outcome != client.StateUncertain || o.Result != nil && !jsontext.Value(o.Result).IsValid() {
					t.Fatalf("for %s, %s gives %s with the result %s", host.Name, response, o.Outcome, o.Result)
				}
			}
		}
	})
}
