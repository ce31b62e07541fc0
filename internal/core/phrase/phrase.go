// Package phrase puts numbers and lengths of time into words.
package phrase

import (
	"fmt"
	"time"
)

// Count writes a number with the singular or the plural of its noun. Signed
// reports are made again with it, so what it writes must not change.
func Count[N int | int64 | string](n N, one, many string) string {
	if text := fmt.Sprint(n); text != "1" {
		return text + " " + many
	}
	return "1 " + one
}

// Units are what follows a number of seconds, minutes, hours or days.
type Units struct{ Seconds, Minutes, Hours, Days string }

// Roughly gives a duration in its largest useful unit.
func (u Units) Roughly(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%.0f%s", d.Seconds(), u.Seconds)
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f%s", d.Minutes(), u.Minutes)
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f%s", d.Hours(), u.Hours)
	}
	return fmt.Sprintf("%.0f%s", d.Hours()/24, u.Days)
}
