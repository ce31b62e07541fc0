package client

// Gauge is one drifting number of a [Review], with all other numbers held as
// observed. Its figures are rounded, for drawing.
type Gauge struct {
	Name     string   `json:"name" doc:"As the rules call it, such as risk.score."`
	Tool     string   `json:"tool,omitzero" doc:"The look-up that gave it."`
	Observed float64  `json:"observed"`
	Low      float64  `json:"low" doc:"The least value that its drift reaches."`
	High     float64  `json:"high" doc:"The greatest value that its drift reaches."`
	From     float64  `json:"from" doc:"The start of the stretch that was examined."`
	To       float64  `json:"to" doc:"The end of that stretch."`
	Min      *float64 `json:"min,omitzero" doc:"The start of its declared range."`
	Max      *float64 `json:"max,omitzero" doc:"The end of its declared range."`
	Caveat   string   `json:"caveat,omitzero" doc:"What the gauge leaves out, to be shown with it."`
	Branches []Branch `json:"branches,omitempty" doc:"The observed one first. There are none if the limits are not known."`
}

// Branch is a [Gauge] under one assignment of the labels within the doubt.
type Branch struct {
	Name     string   `json:"name"`
	Observed bool     `json:"observed,omitzero"`
	Witness  *float64 `json:"witness,omitzero" doc:"Where the witness lies, if it lies on this branch and moves no other number."`
	Passes   []Span   `json:"passes" doc:"In order. Elsewhere no value was found to pass."`
}

// Span is a stretch between whose ends the rules are proved to allow the call.
type Span struct {
	From      float64 `json:"from"`
	To        float64 `json:"to"`
	FromLimit bool    `json:"from_limit,omitzero" doc:"The outcome changes there. Otherwise it is only where the gauge starts."`
	ToLimit   bool    `json:"to_limit,omitzero" doc:"The outcome changes there. Otherwise it is only where the gauge ends."`
}
