package cli

import (
	"fmt"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

func readWait(text string, how *client.StopRequest) error {
	wait, err := yamlfile.ParseDuration(text)
	if err != nil {
		wait, err = defaultWait, fmt.Errorf("--wait was passed over: %w", err)
	}
	how.WaitSeconds = wait.Seconds()
	return err
}

func readOwner(how *client.StopRequest) error {
	if err := (store.StopRequest{Owner: how.Owner}).Check(); err != nil {
		how.Owner = ""
		return fmt.Errorf("--owner was passed over: %w", err)
	}
	return nil
}

func readNextReview(text string, how *client.StopRequest) error {
	if text == "" {
		return nil
	}
	if d, err := yamlfile.ParseDuration(text); err == nil {
		how.NextReview = time.Now().Add(d).Truncate(time.Second)
		return nil
	}
	// A date has passed once it has ended in every time zone.
	for layout, lasts := range map[string]time.Duration{time.DateOnly: 36 * time.Hour, time.RFC3339: 0} {
		if t, err := time.Parse(layout, text); err == nil && t.Year() < 9999 {
			if time.Since(t) > lasts {
				return fmt.Errorf("--next-review was passed over: %s is in the past", text)
			}
			how.NextReview = t
			return nil
		}
	}
	return fmt.Errorf("--next-review was passed over: %.80q is not a time such as 2d, 2030-01-31 or 2030-01-31T09:00:00Z", text)
}
