package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"
)

// turn is what one contender did under one load.
type turn struct {
	calls     float64
	perSecond float64
	median    float64 // of a call, in µs
	p99       float64
	cpu       float64 // of the contender's process for each call, in µs
}

// load has so many clients each make one call after another, for a time.
func load(ctx context.Context, to *contender, clients int, length time.Duration) (turn, error) {
	crowd := make([]*client, clients)
	for i := range crowd {
		c, err := dial(ctx, to)
		if err != nil {
			return turn{}, err
		}
		defer c.close()
		// The look-up that its payments need, if the rule is certified.
		c.customer = `"customer":"c` + strconv.Itoa(i) + `"`
		if err := c.call("screen", "{"+c.customer+"}", "confidence"); err != nil {
			return turn{}, err
		}
		crowd[i] = c
	}

	var running sync.WaitGroup
	times, failures := make([][]float64, clients), make([]error, clients)
	used, began := to.cpu(), time.Now()
	for i, c := range crowd {
		running.Go(func() {
			for last := time.Now(); failures[i] == nil && ctx.Err() == nil && (times[i] == nil || last.Sub(began) < length); {
				failures[i] = c.pay()
				now := time.Now()
				times[i], last = append(times[i], micro(now.Sub(last))), now
			}
		})
	}
	running.Wait()
	took, all := time.Since(began), slices.Concat(times...)
	if err := errors.Join(errors.Join(failures...), ctx.Err()); err != nil {
		return turn{}, err
	}
	calls := float64(len(all))
	return turn{calls, calls / took.Seconds(), quantile(all, 0.5), quantile(all, 0.99), micro(to.cpu()-used) / calls}, nil
}

// turns are one contender's, one for each round.
type turns []turn

func perSecond(t turn) float64 { return t.perSecond }
func latency(t turn) float64   { return t.median }

func (ts turns) each(figure func(turn) float64) (figures series) {
	for _, t := range ts {
		figures = append(figures, figure(t))
	}
	return figures
}

// interleave gives each of some measurements a turn in each round, so that all meet
// the same machine. The order is reversed from round to round, and a first round
// warms them up and does not count.
func interleave(rounds int, measurements ...func() (turn, error)) ([]turns, error) {
	all := make([]turns, len(measurements))
	for round := range rounds + 1 {
		for i := range measurements {
			if round%2 == 1 {
				i = len(measurements) - 1 - i
			}
			t, err := measurements[i]()
			if err != nil {
				return nil, err
			}
			if round > 0 {
				all[i] = append(all[i], t)
			}
		}
	}
	return all, nil
}

func micro(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
