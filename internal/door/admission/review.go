package admission

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
)

const apiVersion = "admission.k8s.io/v1"

// review is as much of an AdmissionReview as the door reads and writes.
type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitzero"`
	Response   *response `json:"response,omitzero"`
}

type request struct {
	UID      string `json:"uid"`
	Resource struct {
		Group    string `json:"group"`
		Resource string `json:"resource"`
	} `json:"resource"`
	Subresource string `json:"subResource"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	Operation   string `json:"operation"` // a patch or an apply comes as what it amounts to
	UserInfo    struct {
		Username string `json:"username"`
	} `json:"userInfo"`
	Object    jsontext.Value `json:"object"`
	OldObject jsontext.Value `json:"oldObject"`
	Options   jsontext.Value `json:"options"`
	DryRun    bool           `json:"dryRun"`
}

func (r review) whole() bool {
	q := r.Request
	return r.APIVersion == apiVersion && r.Kind == "AdmissionReview" && q != nil &&
		q.UID != "" && q.UserInfo.Username != "" && q.Resource.Resource != "" &&
		slices.Contains([]string{"CREATE", "UPDATE", "DELETE", "CONNECT"}, q.Operation)
}

type response struct {
	UID         string               `json:"uid"`
	Allowed     bool                 `json:"allowed"`
	Status      *status              `json:"status,omitzero"`
	Annotations map[action.ID]string `json:"auditAnnotations,omitzero"`
}

type status struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}
