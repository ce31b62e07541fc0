package gateway

import "testing"

func TestSmallHeapsGetTheSlackAndLargeOnesNoMore(t *testing.T) {
	for _, c := range []struct{ liveMiB, garbageMiB uint64 }{{4, 48}, {12, 48}, {48, 48}, {500, 500}} {
		if got := c.liveMiB * uint64(percentFor(c.liveMiB<<20)) / 100; got != c.garbageMiB {
			t.Errorf("%d MiB may grow by %d, not %d", c.liveMiB, got, c.garbageMiB)
		}
	}
	if got, want := percentFor(0), percentFor(4<<20); got != want {
		t.Errorf("before the first collection it is %d%%, not %d%%", got, want)
	}
}

func TestGarbageIsReturnedOnceInEachLull(t *testing.T) {
	var u usage
	for i, look := range []struct {
		allocatedKiB uint64
		want         bool
	}{{90_000, false}, {200_000, false}, {200_100, true}, {200_200, false}, {300_000, false}, {300_100, true}} {
		if got := u.lull(look.allocatedKiB << 10); got != look.want {
			t.Errorf("look %d: %v", i, got)
		}
	}
}
