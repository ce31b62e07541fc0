package mandate

import "time"

// The times on which claims about outside enforcers rest. Reports quote them.
const (
	// LeaseFor is how long an enforcer may rely on being told that a mandate is active.
	LeaseFor = 5 * time.Second
	// ClockMargin is added to a deadline that another machine's clock has to keep.
	ClockMargin = 2 * time.Second
)
