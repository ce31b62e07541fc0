// Package lazy puts work off until it is needed, since a hook starts a process for each call.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern on its first use. It is for those with large counted
// repeats, which take long to compile.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
