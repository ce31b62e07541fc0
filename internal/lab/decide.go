// Package lab is offline work on policies. It needs no gateway and no state.
package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/policy"
)

// Decide reads calls with their facts as JSON Lines, and writes a decision for
// each. A line that cannot be judged is denied, and the rest go on. The time is
// for lines that give none.
//
// It fails only if reading or writing does.
func Decide(p *policy.Policy, r io.Reader, w io.Writer, now time.Time) error {
	out := bufio.NewWriterSize(w, 64<<10)
	lines, err := newLineReader(flushingReader{r, out})
	if err != nil {
		return err
	}
	encoder := jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true)) // a reason may quote bad input
	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err != nil && !errors.Is(err, errLongLine) {
			return err
		}
		var d action.Decision
		if err == nil {
			d, err = DecideOne(p, line, now)
		}
		if err != nil {
			d = action.Decision{Category: action.Unsafe, Reason: fmt.Sprintf("line %d cannot be judged: %v", lines.number, err)}
		}
		if err := json.MarshalEncode(encoder, d); err != nil {
			return err
		}
	}
}

// DecideOne is [Decide] for one line. It fails if that cannot be judged.
func DecideOne(p *policy.Policy, line []byte, now time.Time) (action.Decision, error) {
	q, err := parseQuestion(line, now)
	if err != nil {
		return action.Decision{}, err
	}
	facts, err := p.Given(q.call.Tool, q.facts, q.doubt)
	if err != nil {
		return action.Decision{}, err
	}
	return p.Decide(&q.call, p.Gather(&q.call, facts, Offline{})), nil
}
