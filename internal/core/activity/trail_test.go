package activity_test

import (
	"testing"
	"time"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/activity"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

func TestHowAnActionIsCounted(t *testing.T) {
	var (
		queued    = ledger.Entry{Kind: ledger.Proposal, State: action.Queued}
		request   = ledger.Entry{Kind: ledger.Request, State: action.Pending, Verdict: new(action.Review), Rule: "big"}
		half      = ledger.Entry{Kind: ledger.Approval, State: action.Pending}
		approval  = ledger.Entry{Kind: ledger.Approval, State: action.Approved}
		rejection = ledger.Entry{Kind: ledger.Rejection, State: action.Declined}
		allowed   = ledger.Entry{Kind: ledger.Intent, State: action.Started, Verdict: new(action.Allow), Rule: "small", Observe: true}
		observed  = ledger.Entry{Kind: ledger.Intent, State: action.Started, Verdict: new(action.Deny), Rule: "never", Observe: true}
		refused   = ledger.Entry{Kind: ledger.Refusal, Verdict: new(action.Deny), Code: action.Denied, Rule: "never"}
		putOff    = ledger.Entry{Kind: ledger.Refusal, State: action.Queued, Verdict: new(action.Deny), Code: action.FactMissing}
		expiry    = ledger.Entry{Kind: ledger.Expiry, State: action.Expired}
	)
	held := func(a activity.Answer, wait int) activity.Class {
		return activity.Class{Handling: activity.Reviewed, Verdict: "review", Rule: "big", Answer: a, Wait: wait}
	}
	for name, c := range map[string]struct {
		entries []ledger.Entry // six seconds apart
		want    activity.Class
	}{
		"never judged":           {[]ledger.Entry{queued, expiry}, activity.Class{}},
		"refused at once":        {[]ledger.Entry{refused}, activity.Class{Handling: activity.Refused, Verdict: "deny", Rule: "never", Code: action.Denied}},
		"put off, then allowed":  {[]ledger.Entry{queued, putOff, allowed}, activity.Class{Handling: activity.Unattended}},
		"its repeat refused":     {[]ledger.Entry{allowed, refused}, activity.Class{Handling: activity.Unattended}},
		"only observed":          {[]ledger.Entry{observed}, activity.Class{Handling: activity.Observed, Verdict: "deny", Rule: "never"}},
		"one of two approvals":   {[]ledger.Entry{request, half}, held(activity.Waiting, 0)},
		"both":                   {[]ledger.Entry{request, half, approval}, held(activity.Approved, 1)},
		"an approval taken back": {[]ledger.Entry{request, approval, rejection}, held(activity.Rejected, 0)},
		"asked again":            {[]ledger.Entry{queued, request, approval, request}, held(activity.Waiting, 0)},
		"expired":                {[]ledger.Entry{request, expiry}, held(activity.Unanswered, 0)},
		"overtaken by an allow":  {[]ledger.Entry{request, allowed}, held(activity.Unanswered, 0)},
	} {
		var trail activity.Trail
		for i, e := range c.entries {
			e.Time = time.Unix(int64(6*i), 0)
			trail.Add(&e)
		}
		if got := trail.Class(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
