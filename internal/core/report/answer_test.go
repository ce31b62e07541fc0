package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/closure"
)

func FuzzAnswer(f *testing.F) {
	f.Add(`{"complete":true,"items":[{"id":"7","state":"active","note":"hunter2"}],"barrier":3,"through":3}`)
	f.Add(`{"complete":true,"hunter2":[]}`)
	f.Add(`{"complete":true,"items":[{"id":"7","state":"hunter2"}],"barrier":3,"through":3}`)
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAnswer([]byte(text), Source{Contract: closure.Contract{Type: closure.MonotonicBarrier}})
		switch {
		case err != nil && (a.whole() || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("got %+v, %v", a, err)
		case err == nil && (*a.Barrier < 0 || *a.Through < 0 || slices.ContainsFunc(a.Items, func(l Listed) bool { return !slices.Contains(states, l.State) })):
			t.Errorf("it accepts %q", text)
		}
	})
}
