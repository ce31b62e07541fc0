package admission

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// allowed is the value of the audit annotation whose key ends in an action's ID.
const allowed = "allowed by Proviso"

// event is as much of an audit event as says what became of a request.
type event struct {
	Stage       string            `json:"stage"`
	Verb        string            `json:"verb"`
	Annotations map[string]string `json:"annotations"`
	Status      status            `json:"responseStatus"`
}

// audit learns outcomes from the API server's audit webhook, as admission hears of none.
func (v *visit) audit(body []byte) {
	var list struct {
		Kind  string  `json:"kind"`
		Items []event `json:"items"`
	}
	if json.Unmarshal(body, &list, jsontext.AllowInvalidUTF8(true)) != nil || list.Kind != "EventList" {
		http.Error(v.w, "the body is not an EventList of audit.k8s.io/v1", http.StatusBadRequest)
		return
	}
	for _, e := range list.Items {
		for key, value := range e.Annotations {
			_, id, _ := strings.Cut(key, "/") // after the webhook's name
			if value != allowed || e.Stage != "ResponseComplete" || id == "" || !mandate.Plain(id) {
				continue
			}
			_, err := v.Broker.Report(v.in.Context(), broker.OutsideOutcome{Asker: v.asker, Action: action.ID(id), Outcome: e.outcome()})
			if err != nil && !errors.Is(err, store.ErrNoAction) { // a batch that failed is sent again whole
				v.Unavailable(v.w, err)
				return
			}
		}
	}
}

func (e event) outcome() action.Outcome {
	switch code := e.Status.Code; {
	case code == http.StatusSwitchingProtocols || code/100 == 2:
		return action.Applied
	case code/100 == 4 && e.Verb != "deletecollection": // which may have got part of the way
		return action.Rejected
	}
	return action.Uncertain
}
