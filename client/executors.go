package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// Executor is agent logic that the gateway hosts, as its files now stand.
type Executor struct {
	Name    string    `json:"name"`
	Tier    int       `json:"tier,omitzero" doc:"1 is certified WebAssembly, 2 vetted Go, and 3 any program."`
	Module  string    `json:"module,omitzero" doc:"The SHA-256 of its module or program."`
	Signer  string    `json:"signer,omitzero" doc:"The certifier's name in the trust file."`
	Expires time.Time `json:"expires,omitzero" doc:"When its certificate does."`
	Imports []string  `json:"imports,omitempty" doc:"All that it can call, as its proof has them."`
	Problem string    `json:"problem,omitzero" doc:"Why it is not admitted. The other fields are then left out."`
}

// Start asks for a run.
type Start struct {
	Input   json.RawMessage `json:"input,omitzero" doc:"An object."`
	Mandate string          `json:"mandate,omitzero" doc:"Whose call it is. The default is a root that all such runs of the executor share."`
}

// Run is the call of an executor. Its ID is its action's, and until that is
// committed it has nothing else.
type Run struct {
	Action
	Own     string  `json:"own_mandate,omitzero" doc:"The child mandate under which its directives run."`
	Tier    int     `json:"tier,omitzero" doc:"The weakest of its own and those of the runs that it began."`
	Module  string  `json:"module,omitzero"`
	Steps   int     `json:"steps"`
	Awaits  *Action `json:"awaits,omitzero" doc:"The directive that it waits for."`
	Problem string  `json:"problem,omitzero" doc:"Why it is put off."`
}

// Step is one plan of a run.
type Step struct {
	Number      int         `json:"step"`
	Entry       int64       `json:"entry" doc:"In the ledger, where its input and output are payloads."`
	Time        time.Time   `json:"time"`
	Tier        int         `json:"tier"`
	Certificate string      `json:"certificate,omitzero" doc:"The SHA-256 of the certificate that it ran on."`
	Fuel        int64       `json:"fuel"`
	Input       string      `json:"input" doc:"Its salted SHA-256."`
	Output      string      `json:"output,omitzero" doc:"Its salted SHA-256. A step that failed has none."`
	Directives  []Directive `json:"directives" doc:"Once the step's payloads are erased, only those that were taken up."`
}

// Directive is something that a step asked for. One that has been taken up has
// an action or, if it is a wait, an end.
type Directive struct {
	Type   string    `json:"type,omitzero"`
	Tool   string    `json:"tool,omitzero"`
	Action *Action   `json:"action,omitzero"`
	Until  time.Time `json:"until,omitzero"`
}

// Replay says whether a run's steps come out the same when planned again.
type Replay struct {
	Same       bool   `json:"same"`
	Steps      int    `json:"steps" doc:"How many came out the same."`
	Difference string `json:"difference,omitzero" doc:"In the step after those."`
}

// Challenge asks for an attestation.
type Challenge struct {
	Of      string    `json:"of" doc:"An executor's name, or a run that has ended."`
	Nonce   string    `json:"nonce,omitzero" doc:"The verifier's, of up to 256 bytes."`
	Expires time.Time `json:"expires"`
}

// Attestation is a gateway's signed word of what it runs.
type Attestation struct {
	Envelope string `json:"envelope" doc:"The file to hand over: an in-toto statement in a DSSE envelope."`
	Key      string `json:"key" doc:"The environment's public key, for the verifier's trust file."`
}

// Executors lists those that are configured, by name.
func (o *Operator) Executors(ctx context.Context) iter.Seq2[Executor, error] {
	return list[Executor](ctx, o.conn, "/executors", nil)
}

// Start queues the call of an executor, which the policy judges like any other.
// An agent does that with [Agent.Propose] and the tool executors/NAME.
func (o *Operator) Start(ctx context.Context, executor string, s Start) (Run, error) {
	return post[Run](ctx, o.conn, "/executors"+segment(executor)+"/runs", s)
}

// Runs lists the runs that have begun, oldest first.
func (o *Operator) Runs(ctx context.Context) iter.Seq2[Run, error] {
	return list[Run](ctx, o.conn, "/runs", nil)
}

// Run returns a run as it stands.
func (o *Operator) Run(ctx context.Context, id string) (Run, error) {
	return get[Run](ctx, o.conn, "/runs"+segment(id), nil)
}

// Steps lists a run's steps in order.
func (o *Operator) Steps(ctx context.Context, run string) iter.Seq2[Step, error] {
	return list[Step](ctx, o.conn, "/runs"+segment(run)+"/steps", nil)
}

// Replay plans a run's steps again from their recorded inputs, and performs nothing.
func (o *Operator) Replay(ctx context.Context, run string) (Replay, error) {
	return post[Replay](ctx, o.conn, "/runs"+segment(run)+"/replay", nil)
}

// Attest has the gateway sign an attestation.
func (o *Operator) Attest(ctx context.Context, c Challenge) (Attestation, error) {
	return post[Attestation](ctx, o.conn, "/attestations", c)
}
