package report

import (
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/phrase"
)

// MaxUnreported bounds the items of each disposition that someone else was
// allowed to perform and never reported on. Some doors report on none.
const MaxUnreported = 1000

const byReport = "report"

// Performer sums up the actions, since the grant, that someone other than the
// gateway was allowed to perform at one door.
type Performer struct {
	Door     action.Door `json:"door"`
	Allowed  int         `json:"allowed"`
	Reported int         `json:"reported"` // with an outcome, on that party's word alone
	Unknown  int         `json:"unknown"`
	// Unlisted is how many unknown or attested ones are not items. They are the oldest.
	Unlisted int `json:"unlisted"`
}

func (r *Report) performer(door action.Door) *Performer {
	i := slices.IndexFunc(r.Performers, func(p Performer) bool { return p.Door == door })
	if i < 0 {
		i, r.Performers = len(r.Performers), append(r.Performers, Performer{Door: door})
	}
	return &r.Performers[i]
}

// perform counts an entry about such an action.
func (f *Fold) perform(it *item, e *ledger.Entry) {
	if it == nil || e.Door == "" {
		return
	}
	switch it.Door = e.Door; {
	case e.Kind == ledger.Intent:
		f.r.performer(e.Door).Allowed++
	case e.Kind == ledger.Outcome && e.Outcome != action.Uncertain:
		f.r.performer(e.Door).Reported++
	}
}

// trim counts the unknown ones, and returns the items without those past
// [MaxUnreported]. As some of each kind stay, the status is the same.
func (f *Fold) trim(items []*item) []*item {
	seen := map[Disposition]int{}
	for i, it := range slices.Backward(items) {
		if it.Door == "" || it.Disposition != Unknown && it.Disposition != Attested {
			continue
		}
		p := f.r.performer(it.Door)
		if it.Disposition == Unknown {
			p.Unknown++
		}
		if seen[it.Disposition]++; seen[it.Disposition] > MaxUnreported && it.FollowUps == nil && it.Conflict == 0 && it.StartedAfterCut == 0 {
			items[i] = nil
			p.Unlisted++
			f.actions--
		}
	}
	return slices.DeleteFunc(items, func(it *item) bool { return it == nil })
}

// who names a door's performer for people.
func who(door action.Door) string {
	switch door {
	case action.Hook:
		return "the agent's own host"
	case action.Admission:
		return "a Kubernetes API server"
	default:
		return "another gateway"
	}
}

// ownUnknown counts the unknown items that the gateway itself sent.
func (r *Report) ownUnknown() (n int) {
	for _, it := range r.Items {
		if it.Disposition == Unknown && it.Door == "" {
			n++
		}
	}
	return n
}

func (r *Report) performerGaps() {
	for _, p := range r.Performers {
		if p.Unknown > 0 {
			r.gap("unreported", "", "No outcome is known of %s that %s was allowed to perform. Check there, then settle them together with `proviso action resolve --unreported %s`.",
				phrase.Count(p.Unknown, "action", "actions"), who(p.Door), r.Mandate)
		}
	}
}

func (r *Report) sayPerformers(say func(format string, args ...any)) {
	for _, p := range r.Performers {
		unlisted := ""
		if p.Unlisted > 0 {
			unlisted = fmt.Sprintf("; %d of the oldest, unknown or attested, are in no other count", p.Unlisted)
		}
		say("At the %s door someone else performs the effects: %s was allowed %s. It reported the outcome of %d, which is taken at its word, and %s unknown%s.",
			p.Door, who(p.Door), phrase.Count(p.Allowed, "action", "actions"), p.Reported, phrase.Count(p.Unknown, "is", "are"), unlisted)
	}
	if len(r.Performers) > 0 {
		say("The gateway cannot show that a performer asked each time, or acted at once.")
	}
}
