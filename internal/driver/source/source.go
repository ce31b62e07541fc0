// Package source asks outside queues and schedulers what they still hold for a
// mandate, by a command or a URL.
package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/report"
	"github.com/proviso-gate/proviso/internal/driver/ask"
)

// minSecret is the shortest value that is hidden. Shorter ones would match by chance.
const minSecret = 8

// Source is a declared source, with the way to ask it.
type Source struct {
	report.Source

	ask.Program
	ask.Endpoint // if it has a URL

	Timeout time.Duration // for each question
	Secrets []string
	Broken  error // why it cannot be asked at all
	Log     *slog.Logger
}

// Ask puts one question. A reading goes into evidence, so its problem is in our
// own words, and whatever else the source said goes only to the log.
func (s *Source) Ask(ctx context.Context, q report.Question) report.Reading {
	answer, err := s.read(ctx, q)
	if err != nil {
		return report.Reading{Problem: s.hide(strings.ToValidUTF8(err.Error(), "\uFFFD"))}
	}
	return report.Reading{Answer: answer}
}

func (s *Source) read(ctx context.Context, q report.Question) (none report.Answer, _ error) {
	question, err := json.Marshal(q)
	if err = errors.Join(s.Broken, err); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	send := s.Program.Ask
	if s.URL != "" {
		send = s.Endpoint.Ask
	}
	data, said, err := send(ctx, append(question, '\n'), report.MaxAnswer)
	if err != nil && len(said) > 0 {
		s.warn(string(said))
	}
	switch {
	case err != nil && !errors.Is(err, ask.ErrTooLong) && ctx.Err() != nil:
		return none, fmt.Errorf("it gave no whole answer within its timeout, %s", s.Timeout)
	case err != nil:
		return none, err
	}
	answer, err := report.ParseAnswer([]byte(s.hide(string(data))), s.Source)
	if slices.ContainsFunc(answer.Items, func(item report.Listed) bool { return s.hide(item.ID) != item.ID || s.hide(item.Note) != item.Note }) {
		return none, errors.New("its answer repeats one of its credentials")
	}
	return answer, err
}

// hide takes out each secret, as written and as JSON would escape it.
func (s *Source) hide(text string) string {
	// Longest first, since one may contain another.
	for _, secret := range slices.SortedFunc(slices.Values(s.Secrets), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= minSecret {
			quoted, _ := jsontext.AppendQuote(nil, secret)
			text = strings.NewReplacer(secret, "[secret]", string(quoted[1:len(quoted)-1]), "[secret]").Replace(text)
		}
	}
	return text
}

func (s *Source) warn(said string) {
	s.Log.Warn("a source failed", "source", s.Name, "error", fmt.Sprintf("%.1000s", strings.TrimSpace(s.hide(said))))
}
