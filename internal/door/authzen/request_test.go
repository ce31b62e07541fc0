package authzen

import (
	"testing"
)

// Whatever a gateway sends, it is refused with a client's status, or the rules get an object.
func FuzzRequest(f *testing.F) {
	const subject = `"subject":{"type":"mandate","id":"man_1"}`
	f.Add(`{`+subject+`,"action":{"name":"tools/call","properties":{"amount":1e400}},"resource":{"type":"tool","id":"pay"}}`, false)
	f.Add(`{`+subject+`,"action":{"name":"resources/read","properties":null},"resource":{"type":"resource","id":"a:b"},"context":null}`, true)
	f.Add(`{`+subject+`,"action":{"name":"read"},"context":{"facts":{"risk":1}},"options":{"evaluations_semantic":"deny_on_first_deny"},`+
		`"evaluations":[{"resource":{"type":"file","id":"a","properties":{"b":[]}}},{},null]}`, true)
	f.Fuzz(func(t *testing.T, body string, mayBatch bool) {
		r, failed := parse([]byte(body), mayBatch)
		if failed != nil {
			if failed.Status/100 != 4 || failed.Message == "" {
				t.Fatalf("%s is refused with %+v", body, failed)
			}
			return
		}
		if len(r.all) == 0 || len(r.all) > maxEvaluations || r.batch && !mayBatch {
			t.Fatalf("%s gives %+v", body, r)
		}
		for _, e := range r.all {
			if e.Context == nil {
				t.Fatalf("%s gives an evaluation without a context", body)
			}
			if e.check() != nil {
				continue
			}
			if name, args, failed := e.call(); failed == nil && (name == "" || !args.IsValid() || args.Kind() != '{') {
				t.Fatalf("%s gives the tool %q and the arguments %s", body, name, args)
			}
		}
	})
}
