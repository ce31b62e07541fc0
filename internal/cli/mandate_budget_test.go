package cli

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// Whatever is accepted has lost none of its parts, and reads the same when it is written out again.
func FuzzParseBudget(f *testing.F) {
	for _, seed := range []string{"calls=100,per=1h", "tools=a/b, sum=order.total ,limit=9.50,tools=c/*", "sum=a,limit=5,000", "calls=1,calls=2", "tokens=9,per=1d", "tokens=1,calls=1", "reviews=3", "reviews=1,tokens=1", "tokens=1,sum=a,limit=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, err := parseBudget(text)
		if err != nil {
			return
		}
		parts := []string{"calls=" + b.Limit}
		switch {
		case b.Tokens:
			parts = []string{"tokens=" + b.Limit}
		case b.Reviews:
			parts = []string{"reviews=" + b.Limit}
		case b.Sum != "":
			parts = []string{"sum=" + b.Sum, "limit=" + b.Limit}
		}
		if b.Seconds != 0 {
			parts = append(parts, fmt.Sprintf("per=%ds", b.Seconds))
		}
		for _, glob := range b.Tools {
			parts = append(parts, "tools="+glob)
		}
		again, err := parseBudget(strings.Join(parts, ","))
		if err != nil || !reflect.DeepEqual(again, b) || len(parts) != strings.Count(text, ",")+1 {
			t.Fatalf("%q is read as %+v, and then as %+v: %v", text, b, again, err)
		}
	})
}
