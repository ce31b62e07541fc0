package broker

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// refusals has the verdict that goes with each code, and what the agent is told.
var refusals = map[action.Code]struct {
	verdict action.Verdict
	message string
}{
	action.Denied:            {action.Deny, "Proviso denied this call, and nothing was sent. Do not repeat it or seek the same effect by other means: tell the user that it is not allowed."},
	action.FactMissing:       {action.Deny, "Proviso needs a fresh look-up before it can judge this call, and nothing was sent."},
	action.InvalidArguments:  {action.Deny, "Proviso did not send this call. Correct its arguments and call again:"},
	action.ReviewPending:     {action.Review, "This call needs a person's approval and has not run. Tell the user; once it is approved, make exactly the same call again."},
	action.ReviewNeeded:      {action.Review, "This call would need a person's approval. As it is a dry run, nobody was asked."},
	action.RunPending:        {action.Allow, "This call has begun a run that is still going, and may be waiting for a person. Tell the user; make exactly the same call again later to get its result, which starts no second run."},
	action.ReviewRejected:    {action.Deny, "A reviewer rejected this call, and nothing was sent. Do not repeat it or seek the same effect by other means: tell the user."},
	action.ReviewExpired:     {action.Review, "Nobody answered the request to review this call in time, and nothing was sent. That is not a rejection: make the same call again to ask anew."},
	action.ReviewQuota:       {action.Deny, "This call needs a person's approval, but your mandate has asked for as many as its budget allows, so nobody was asked and nothing was sent. Do not seek the same effect by other means: tell the user."},
	action.NoMandate:         {action.Deny, "Proviso has no mandate for you, and nothing was sent. Stop this work and ask the user for one."},
	action.MandateRevoked:    {action.Deny, "Your mandate has been revoked, and nothing was sent. Stop this work and tell the user."},
	action.MandateExpired:    {action.Deny, "Your mandate has expired, and nothing was sent. Stop this work and ask the user for a new one."},
	action.Frozen:            {action.Deny, "An operator has paused this work, and nothing was sent. Tell the user, and make the call again only once it is resumed."},
	action.BudgetExhausted:   {action.Deny, "This call would exceed your mandate's budget, and nothing was sent. Do not split it up or seek the same effect by other means: tell the user."},
	action.QueueFull:         {action.Deny, fmt.Sprintf("The limit of %d queued actions is reached, so this one was not queued. Wait for some to finish, or cancel them.", store.MaxQueued)},
	action.OutcomeUncertain:  {action.Allow, "This call may or may not have taken effect. Do not repeat it in any form: ask the user to check, and to resolve the action."},
	action.ServerUnavailable: {action.Deny, "The tool's server is unavailable, and the call had no effect. Try again shortly; if that fails, tell the user."},
	action.ToolChanged:       {action.Deny, "This tool's definition has changed, so it is out of service until an operator accepts the change, and nothing was sent. Tell the user."},
	action.StateUnavailable:  {action.Deny, "Proviso cannot record calls at present, so nothing was sent. Try again shortly; if that fails, tell the user."},
	action.InputRefused:      {action.Allow, "The server asked for more input and did not get it, so this call ended unfinished. Tell the user why:"},
	action.Withdrawn:         {action.Deny, "The call was cancelled before it started, and nothing was sent. Make it again if it is still wanted."},
}

func (p *proposal) refuse(id action.ID, code action.Code) Reply {
	detail := ""
	if code == p.Code {
		detail = p.detail
	}
	return Reply{Refusal: Refuse(id, code, detail)}
}

// Refuse returns what an agent is told of a code.
func Refuse(id action.ID, code action.Code, detail string) *action.Refusal {
	r := refusals[code]
	message := strings.TrimSpace(r.message + " " + detail)
	about := string(code)
	if id != "" {
		about += ", action " + string(id)
	}
	return &action.Refusal{Action: id, Verdict: r.verdict, Code: code, Message: fmt.Sprintf("%s (%s)", message, about)}
}

// replyWith turns an answer into what the agent sees.
func replyWith(id action.ID, answer action.Answer) Reply {
	switch {
	case answer.Outcome == action.Uncertain:
		var said struct {
			Message string `json:"message"`
		}
		if json.Unmarshal(answer.Error, &said) == nil && said.Message != "" {
			return Reply{Refusal: Refuse(id, action.OutcomeUncertain, fmt.Sprintf("The server said: %.2000q", said.Message))}
		}
		return Reply{Refusal: Refuse(id, action.OutcomeUncertain, "")}
	case answer.Result != nil || answer.Error != nil:
		return Reply{Result: answer.Result, Error: answer.Error}
	case answer.Outcome != action.NotSent && answer.Outcome != action.Rejected: // and its payload is erased
		return Reply{Refusal: Refuse(id, action.OutcomeUncertain, "")}
	}
	return Reply{Refusal: Refuse(id, action.ServerUnavailable, "")}
}

// reason is why the call was refused, for the operator's eyes only.
func (p *proposal) reason(code action.Code) string {
	if code == p.Code {
		return p.Grounds.Reason
	}
	return strings.ReplaceAll(string(code), "_", " ")
}
