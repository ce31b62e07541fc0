package cli

import (
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/proviso-gate/proviso/internal/door/api"
)

// modeNotice is a transport that says, once, when the deployment only observes.
// No operator's view can then be mistaken for that of an enforcing gateway.
type modeNotice struct {
	next http.RoundTripper
	to   io.Writer
	once sync.Once
}

func (n *modeNotice) RoundTrip(out *http.Request) (*http.Response, error) {
	in, err := n.next.RoundTrip(out)
	if err == nil && in.Header.Get(api.ModeHeader) == "observe" {
		n.once.Do(func() {
			fmt.Fprintln(n.to, "proviso: OBSERVE MODE: verdicts are recorded, but no rule holds a call back")
		})
	}
	return in, err
}
