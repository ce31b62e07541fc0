package console

import (
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/client"
)

// standing is how a request stands, in a reviewer's words.
type standing struct {
	Tone, Headline, Detail string // all empty while it simply waits
	MayApprove, MayReject  bool
	Replaced               bool
}

// standingOf speaks of the request shown, which may no longer be the action's latest.
func standingOf(r client.Review, shown int64, asker client.Mandate, visitor string) standing {
	var approvers, rejecters []string
	for _, a := range r.Answers {
		if a.By == visitor {
			a.By = "you"
		}
		if a.Approved {
			approvers = append(approvers, a.By)
		} else {
			rejecters = append(rejecters, a.By)
		}
	}
	approved := "Approved by " + strings.Join(approvers, " and ")
	waits := r.State == client.StatePending || r.State == client.StateApproved
	closed := func(tone, headline, detail string) standing {
		return standing{Tone: tone, Headline: headline, Detail: detail}
	}
	switch {
	case shown != r.Request:
		return standing{Tone: "warn", Headline: "A newer request has taken this one's place", Detail: "Its facts or its policy differ.", Replaced: true}
	case rejecters != nil:
		return closed("bad", "Rejected by "+rejecters[0], "The same call is refused until the request expires.")
	case r.State == client.StateExpired:
		return closed("", "This request has expired", "It will not run. Its agent can make the call again.")
	case r.State == client.StateCancelled && r.Code == "mandate_revoked", waits && asker.Status == "revoked":
		return closed("bad", "Its mandate was revoked", "It will not run, whatever a reviewer says.")
	case waits && asker.Status == "expired":
		return closed("", "Its mandate has expired", "It will not run, whatever a reviewer says.")
	case r.State == client.StateCancelled:
		return closed("", "This request was cancelled", cancelReasons[r.Code])
	case r.State == client.StateTransferred:
		return closed("", "Another mandate took this call over", "It is judged afresh under that one.")
	case r.State == client.StateApproved:
		return standing{Tone: "good", Headline: approved, Detail: "It runs once, when its agent or the queue takes it up.", MayReject: true}
	case !waits && len(approvers) >= r.Reviewers:
		return closed("good", approved, "The action is now "+strings.ReplaceAll(r.State, "_", " ")+".")
	case !waits:
		return closed("", "This request is over", "The action is now "+strings.ReplaceAll(r.State, "_", " ")+".")
	case approvers != nil:
		mine := slices.ContainsFunc(r.Answers, func(a client.Answer) bool { return a.By == visitor })
		more := "It needs " + count(r.Reviewers-len(approvers), "more reviewer", "more reviewers") + "."
		return standing{Tone: "info", Headline: approved, Detail: more, MayApprove: !mine, MayReject: true}
	case asker.Status == "frozen":
		return standing{Tone: "info", Headline: "Its mandate is frozen", Detail: "If approved, it waits for the thaw.", MayApprove: true, MayReject: true}
	}
	return standing{MayApprove: true, MayReject: true}
}

// cancelReasons is by the action's code.
var cancelReasons = map[string]string{
	"denied":          "The policy now denies the call.",
	"review_pending":  "The facts or the policy changed, and the inbox has the request that took its place.",
	"mandate_expired": "Its mandate has expired.",
}
