package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
)

// The limits of what a server may ask in one call.
const (
	maxRounds    = 32
	maxQuestions = 64 // in one round
	answerWithin = 10 * time.Minute
)

// Client is the way back from a call to whoever made it.
type Client struct {
	ID           string // tells it from the mandate's other clients
	Capabilities jsontext.Value
	// Ask puts a server's request to it, and returns its response.
	Ask      func(context.Context, Question) (mcpwire.Message, error)
	LogLevel string                      // empty if it wants no log
	Log      func(params jsontext.Value) // must not block
	Accepted func()                      // if set, called when the server has made a task of the call
}

// Question is a server's request to a client.
type Question struct {
	mcpwire.Message
	Key   string // the server's name for it, if it has one
	Among int    // how many the server asked at once
}

// ErrSkipped is how [Client.Ask] says that the client went on without answering.
// The server then decides whether to ask again.
var ErrSkipped = errors.New("the client gave no answer")

var (
	errUnable = errors.New("the client has not declared that it can answer it")
	errSlow   = fmt.Errorf("the client did not answer within %v", answerWithin)
)

// caller returns what the server may learn of the call's client, and reach of it.
func (b *Broker) caller(ctx context.Context, p *proposal, permit *store.Permit) *upstream.Caller {
	client, server := p.from.Client, p.Tool.Server()
	if client == nil {
		return nil
	}
	caller := &upstream.Caller{
		ID:           string(p.Mandate.ID) + " " + client.ID,
		Capabilities: mcpwire.Answerable(client.Capabilities, func(method string) bool { return b.offers(p.Mandate, tool.Join(server, method)) }),
		Asked: func(wanted context.Context, m mcpwire.Message, reply func(mcpwire.Message)) {
			p.from.asking.Go(func() {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				defer context.AfterFunc(wanted, cancel)()
				reply(b.answer(ctx, p, permit, m))
			})
		},
	}
	if client.LogLevel != "" && b.allows(p.Mandate, tool.Join(server, mcpwire.SetLevel), map[string]any{"level": client.LogLevel}) {
		caller.LogLevel, caller.Log = client.LogLevel, client.Log
	}
	return caller
}

// answer returns the response to a legacy server's request. With it the server
// goes on with the call, so it is a further round.
func (b *Broker) answer(ctx context.Context, p *proposal, permit *store.Permit, m mcpwire.Message) mcpwire.Message {
	response, err := b.question(ctx, p.from, p.target, Question{Message: m})
	if err == nil {
		err = usePermit(b.nextRound(ctx, permit, mcpwire.With(mcpwire.With(nil, "result", response.Result), "error", response.Error)))
	}
	if err != nil {
		return unanswered(m, err)
	}
	return response
}

func unanswered(m mcpwire.Message, why error) mcpwire.Message {
	return mcpwire.Errorf(mcpwire.CodeRefused, "Proviso could not relay %s: %v", m.Method, why).Response(nil)
}

// question takes a request of the asker's server down the path, as an action of
// its own under the mandate of the call that caused it.
func (b *Broker) question(ctx context.Context, cause Call, asker *upstream.Tool, q Question) (mcpwire.Message, error) {
	client := cause.Client
	if client == nil || mcpwire.Questions[q.Method] == "" {
		return mcpwire.Message{}, errUnable
	}
	var failure error
	var delivered bool
	deliver := func(ctx context.Context, r upstream.Request) action.Answer {
		delivered = true
		if q.Params = mcpwire.With(r.Args, "_meta", r.Meta); client.Ask == nil || !mcpwire.CanAnswer(client.Capabilities, q.Message) {
			failure = errUnable
			return action.Answer{Outcome: action.NotSent, Problem: failure.Error()}
		}
		ctx, cancel := context.WithTimeoutCause(ctx, answerWithin, errSlow)
		defer cancel()
		var response mcpwire.Message
		switch response, failure = client.Ask(ctx, q); {
		case failure != nil:
			return action.Answer{Outcome: action.Rejected, Problem: failure.Error()}
		case response.Error != nil:
			return action.Answer{Outcome: action.Rejected, Error: response.Error}
		}
		return action.Answer{Outcome: action.Applied, Result: response.Result}
	}
	params := b.secrets.hideJSON(q.Params) // they are a server's words, and go into the ledger
	meta, _ := mcpwire.ReadMeta(params)    // one that is unreadable stays behind
	var reply Reply
	// Calls that join one review share its attempt. But a client's yes is for one
	// call, so a question that another's attempt has answered is put afresh.
	for !delivered && reply.Refusal == nil {
		reply = b.Call(ctx, Call{
			Mandate: cause.Mandate, Args: mcpwire.Arguments(params), Meta: mcpwire.Without(meta.Rest, mcpwire.IsGatewayKey),
			Gone: cause.Gone, target: asker.Question(q.Method, deliver),
		})
	}
	if r := reply.Refusal; r != nil && failure == nil {
		failure = fmt.Errorf("it was refused as %s, in the action %s", r.Code, r.Action)
	}
	return mcpwire.Message{Result: reply.Result, Error: reply.Error}, failure
}

// converse sends a call, and then each further round that a modern server asks
// for. The server's state never leaves the gateway, so no client can alter or
// replay it, and every round has the arguments that were judged.
func (b *Broker) converse(ctx context.Context, p *proposal, permit *store.Permit, request upstream.Request) action.Answer {
	answer := b.dispatch(ctx, p.target, permit, request)
	for round := 1; answer.Wants != nil; round++ {
		responses, err := b.gatherInput(ctx, p, mcpwire.Get(answer.Wants, "inputRequests"), round)
		var next *store.Permit
		if err == nil {
			request.Input = mcpwire.With(mcpwire.With(nil, "inputResponses", responses), "requestState", mcpwire.Get(answer.Wants, "requestState"))
			next, err = b.nextRound(ctx, permit, request.Input)
		}
		if err != nil {
			p.unfinished = err
			return action.Answer{Outcome: action.Rejected, Problem: answer.Problem + ", and got none: " + err.Error()}
		}
		if answer = b.dispatch(ctx, p.target, next, request); answer.Outcome == action.NotSent || answer.Transient {
			// An earlier round did arrive, so nothing is refunded or sent again.
			p.unfinished, answer.Outcome, answer.Transient = errors.New("the server could not be given it"), action.Rejected, false
		}
	}
	return answer
}

func (b *Broker) nextRound(ctx context.Context, first *store.Permit, input jsontext.Value) (*store.Permit, error) {
	if ctx.Err() != nil {
		return nil, errors.New("the call was cancelled")
	}
	next, code, err := b.config.Store.Continue(first, b.secrets.hideJSON(input))
	if err != nil {
		b.config.Log.ErrorContext(ctx, "refused a round that could not be recorded", "action", first.Action, "error", err)
	}
	if next == nil {
		return nil, fmt.Errorf("a further round was refused as %s", code)
	}
	return next, nil
}

func usePermit(permit *store.Permit, err error) error {
	if err == nil {
		_, err = permit.Use()
	}
	return err
}

// gatherInput puts one round's requests to the client, all at once.
func (b *Broker) gatherInput(ctx context.Context, p *proposal, requests jsontext.Value, round int) (responses jsontext.Value, _ error) {
	var questions []Question
	for key, request := range mcpwire.Members(requests) {
		m := mcpwire.Message{Method: mcpwire.GetText(request, "method"), Params: mcpwire.Get(request, "params")}
		if questions = append(questions, Question{Message: m, Key: string(key)}); len(questions) > maxQuestions {
			return nil, fmt.Errorf("that is more than the limit of %d requests", maxQuestions)
		}
	}
	if round > maxRounds {
		return nil, fmt.Errorf("that is more than the limit of %d rounds", maxRounds)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if questions == nil { // the server only wants to be asked again
		select {
		case <-time.After(time.Duration(round-1) * 50 * time.Millisecond):
		case <-ctx.Done():
		}
	}
	var asking sync.WaitGroup
	results := make([]jsontext.Value, len(questions))
	for i, q := range questions {
		q.Among = len(questions)
		asking.Go(func() {
			switch response, err := b.question(ctx, p.from, p.target, q); {
			case errors.Is(err, ErrSkipped):
			case err != nil:
				fail(fmt.Errorf("as to its %.80s, %w", q.Method, err))
			case response.Error != nil:
				fail(fmt.Errorf("the client answered its %s with an error", q.Method))
			default:
				results[i] = response.Result
			}
		})
	}
	asking.Wait()
	for i, q := range questions {
		responses = mcpwire.With(responses, q.Key, results[i])
	}
	return responses, context.Cause(ctx)
}
