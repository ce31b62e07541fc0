package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Direction is the way in which [ParseWhen] counts a duration from now.
type Direction time.Duration

// The directions.
const (
	Ago   Direction = -1
	Ahead Direction = 1
)

// ParseWhen reads a time with its zone, or a duration that is counted from now.
func ParseWhen(text string, now time.Time, way Direction) (time.Time, error) {
	// Commands print their times with a space in place of the T.
	if at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)); err == nil {
		return at.UTC(), nil
	}
	if _, err := time.Parse(time.DateOnly, text); err == nil {
		return time.Time{}, fmt.Errorf("a date alone leaves the hour open; give a duration such as 30d, or a time with its zone such as %sT00:00:00Z", text)
	}
	span, err := ParseDuration(text)
	if err != nil {
		return time.Time{}, errors.New("give a duration such as 8h or 30d, or a time with its zone such as 2027-01-31T18:00:00Z")
	}
	return now.Add(span * time.Duration(way)).UTC().Truncate(time.Millisecond), nil
}
