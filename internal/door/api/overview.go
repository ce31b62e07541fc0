package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/activity"
)

func (s *server) getOverview(ctx context.Context, _ string, in *struct {
	Period string `query:"period" default:"day" enum:"hour,day,week"`
}) (o client.Overview, err error) {
	period, now := activity.Periods[in.Period], s.Now()
	tallies, behind, err := s.Store.Tallies(ctx, period, now)
	o.From, o.Behind = period.Start(now), behind
	for i := range period.Intervals {
		o.Intervals = append(o.Intervals, client.Counts{From: o.From.Add(time.Duration(i) * period.Interval)})
	}
	for _, t := range tallies {
		count(&o.Counts, t)
		count(&o.Intervals[t.Start.Sub(o.From)/period.Interval], t)
	}
	if decided := o.Unattended + o.Reviewed + o.Refused + o.Observed; decided > 0 {
		o.Autonomy = new(float64(o.Unattended) / float64(decided))
	}
	o.Reviews, o.Causes = reviewLoad(tallies), causes(tallies)
	return o, err
}

func count(c *client.Counts, t activity.Tally) {
	switch t.Handling {
	case activity.Unattended:
		c.Unattended += t.Actions
	case activity.Reviewed:
		c.Reviewed += t.Actions
	case activity.Refused:
		c.Refused += t.Actions
	case activity.Observed:
		c.Observed += t.Actions
	case activity.Undecided:
		c.Undecided += t.Actions
	}
}

func reviewLoad(tallies []activity.Tally) (load client.ReviewLoad) {
	load.Waits = make([]client.WaitCount, len(activity.Waits)+1)
	for i, limit := range activity.Waits {
		load.Waits[i].UpToSeconds = int64(limit / time.Second)
	}
	var waited int64
	for _, t := range tallies {
		switch t.Answer {
		case activity.Approved:
			load.Approved += t.Actions
		case activity.Rejected:
			load.Rejected += t.Actions
		case activity.Unanswered:
			load.Unanswered += t.Actions
		case activity.Waiting:
			load.Waiting += t.Actions
		}
		if t.Answer == activity.Approved || t.Answer == activity.Rejected {
			load.Waits[t.Wait].Actions += t.Actions
			waited += t.Waited
		}
	}
	load.MeanSeconds = float64(waited) / 1000 / float64(max(load.Approved+load.Rejected, 1))
	return load
}

func causes(tallies []activity.Tally) (all []client.Cause) {
	places := map[client.Cause]int{}
	for _, t := range tallies {
		if t.Verdict == "" {
			continue
		}
		cause := client.Cause{Verdict: t.Verdict, Rule: t.Rule, Category: string(t.Category), Code: string(t.Code)}
		i, known := places[cause]
		if !known {
			i, places[cause] = len(all), len(all)
			all = append(all, cause)
		}
		if all[i].Actions += t.Actions; t.Answer == activity.Approved {
			all[i].Approved += t.Actions
		}
	}
	slices.SortFunc(all, func(a, b client.Cause) int {
		return cmp.Or(cmp.Compare(b.Actions, a.Actions), slices.Compare([]string{a.Verdict, a.Rule, a.Category, a.Code}, []string{b.Verdict, b.Rule, b.Category, b.Code}))
	})
	return all
}
