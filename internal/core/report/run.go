package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso-gate/proviso/internal/core/closure"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
)

// GatewaySource is the name of the gateway's own state among the sources.
const GatewaySource = "gateway"

// Run is what a stop saw that the ledger does not otherwise hold. It is kept as
// the payloads of the report's entry. Its milliseconds are on one monotonic clock.
type Run struct {
	Version    int       `json:"version"`
	Quiesced   int64     `json:"quiesced_ms"` // when the cut was known to be durable
	Waited     int64     `json:"waited_ms"`
	Unfollowed string    `json:"unfollowed,omitzero"` // why no server could be asked about work in doubt
	Sources    []Source  `json:"sources"`
	Exclusions []string  `json:"exclusions"`
	Processes  []Process `json:"processes"`
	Scans      []Scan    `json:"scans"`
	// Past is not kept, since the entries before the run's own give it.
	Past Past `json:"-"`
}

// Source is an outside queue or scheduler.
type Source struct {
	Name     string           `json:"name"`
	Owner    string           `json:"owner,omitzero"`
	Contract closure.Contract `json:"contract"`
}

// Process is a gateway process that has run since the grant.
type Process struct {
	ID       string    `json:"id"`
	Host     string    `json:"host"`
	PID      int       `json:"pid"`
	Started  time.Time `json:"started"`
	Enforced int64     `json:"enforced"`        // the last entry that it has acted on
	Alive    bool      `json:"alive"`           // it is not known to have ended
	Silent   bool      `json:"silent,omitzero"` // but it has not been heard from
}

// Scan is one round of asking every source, and then the ledger.
type Scan struct {
	Began    int64     `json:"began_ms"`
	Readings []Reading `json:"readings"` // one for each of the run's sources
	Size     int64     `json:"size"`     // of the signed ledger
	Ended    int64     `json:"ended_ms"`
}

// Reading is a source's answer, or why there is none.
type Reading struct {
	Problem string `json:"problem,omitzero"`
	Answer  Answer `json:"-"`
}

// ScanID names the scan at an index.
func ScanID(i int) string { return fmt.Sprint("scan-", i+1) }

func answerFile(scan int, s Source) string {
	return fmt.Sprintf("sources/%s.%s.json", s.Name, ScanID(scan))
}

// answers returns the sources' raw answers, by the name of their file.
func (r *Run) answers() map[string][]byte {
	files := map[string][]byte{}
	for i, scan := range r.Scans {
		for j, reading := range scan.Readings {
			if reading.Problem == "" {
				files[answerFile(i, r.Sources[j])] = reading.Answer.raw
			}
		}
	}
	return files
}

// Payloads returns the run as it is kept.
func (r *Run) Payloads() (payloads map[ledger.PayloadName][]byte, err error) {
	payloads = map[ledger.PayloadName][]byte{}
	for name, raw := range r.answers() {
		payloads[ledger.PayloadName(name)] = raw
	}
	payloads[ledger.Scans], err = json.Marshal(r, json.Deterministic(true))
	return payloads, err
}

// ReadRun reads what [Run.Payloads] gave.
func ReadRun(payloads []ledger.Payload) (*Run, error) {
	r := new(Run)
	if err := json.Unmarshal(find(payloads, ledger.Scans), r); r.Version > Version {
		return nil, evidence.ErrNewer
	} else if err != nil || len(r.Scans) < 2 {
		return nil, evidence.Flaw("the report's entry lacks its scans")
	}
	for i, scan := range r.Scans {
		if len(scan.Readings) != len(r.Sources) {
			return nil, evidence.Flaw("%s leaves out a source", ScanID(i))
		}
		for j, source := range r.Sources {
			if reading := &scan.Readings[j]; reading.Problem == "" {
				var err error
				if reading.Answer, err = ParseAnswer(find(payloads, ledger.PayloadName(answerFile(i, source))), source); err != nil {
					return nil, evidence.Flaw("the report's entry lacks %s", answerFile(i, source))
				}
			}
		}
	}
	return r, nil
}

func find(payloads []ledger.Payload, name ledger.PayloadName) []byte {
	if i := slices.IndexFunc(payloads, func(p ledger.Payload) bool { return p.Name == name }); i >= 0 {
		return payloads[i].Data
	}
	return nil
}

// Listed returns, by ID, all that a source has listed in the first n scans or
// owes an answer for, as it stands in the last of them. What it left out there
// is unknown: an earlier answer is never copied.
func (r *Run) Listed(source, n int) []Listed {
	known := map[string]Listed{}
	for _, id := range r.Past.owed(r.Sources[source].Name) {
		known[id] = Listed{ID: id, State: stateUnknown}
	}
	for i, scan := range r.Scans[:n] {
		for _, item := range scan.Readings[source].Answer.Items {
			if i < n-1 {
				item = Listed{ID: item.ID, State: stateUnknown}
			}
			known[item.ID] = item
		}
	}
	listed := make([]Listed, 0, len(known))
	for _, id := range slices.Sorted(maps.Keys(known)) {
		listed = append(listed, known[id])
	}
	return listed
}

// failure says why a source's last two answers cannot be relied on, if they cannot.
func (r *Run) failure(source int) string {
	for scan := len(r.Scans) - 1; scan >= len(r.Scans)-2; scan-- {
		switch reading := r.Scans[scan].Readings[source]; {
		case reading.Problem != "":
			return fmt.Sprintf("failed in %s: %s", ScanID(scan), reading.Problem)
		case !reading.Answer.whole():
			return fmt.Sprintf("says that its answer in %s is not complete", ScanID(scan))
		case r.Sources[source].Contract.Type == closure.MonotonicBarrier && *reading.Answer.Through < *reading.Answer.Barrier:
			return "had not read up to its barrier in " + ScanID(scan)
		}
	}
	return ""
}

// barriers returns those that a source gave, if it is declared with one.
func (r *Run) barriers(source int) (barriers []int64) {
	for _, scan := range r.Scans {
		if reading := scan.Readings[source]; reading.Problem == "" && r.Sources[source].Contract.Type == closure.MonotonicBarrier {
			barriers = append(barriers, *reading.Answer.Barrier)
		}
	}
	return barriers
}

// Steady reports whether the last two scans got the same from every source.
func (r *Run) Steady() bool {
	n := len(r.Scans)
	for i := range r.Sources {
		before, last := r.Scans[n-2].Readings[i], r.Scans[n-1].Readings[i]
		if before.Answer.whole() != last.Answer.whole() ||
			!slices.EqualFunc(r.Listed(i, n-1), r.Listed(i, n), func(a, b Listed) bool { return a.State == b.State }) {
			return false
		}
	}
	return true
}

// Promise says for people what the source is declared to keep to.
func (s Source) Promise() string {
	switch {
	case s.Contract.MaxLag != nil:
		return fmt.Sprint("lags by at most ", time.Duration(*s.Contract.MaxLag)*time.Millisecond)
	case s.Contract.Type == closure.MonotonicBarrier:
		return "has a barrier"
	}
	return "has no bound on its lag"
}
