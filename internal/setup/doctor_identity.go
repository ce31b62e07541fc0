package setup

import (
	"context"
	"fmt"
)

func (d *doctor) checkIdentity(ctx context.Context) {
	c := d.config
	if err := c.CheckTLS(); err != nil {
		d.add(Problem, "tls", c.TLS.Cert, err.Error(), "correct it; a running gateway takes up new files by itself")
	}
	if modeOf(c.TLS.Key)&0o007 != 0 { // a group is the usual way to share one, as with ssl-cert
		d.add(Warning, "tls", c.TLS.Key, fmt.Sprintf("any account has access to %s, which holds the TLS key", c.TLS.Key), fmt.Sprintf("chmod o= %q", c.TLS.Key))
	}
	for _, err := range c.ProbeIdentity(ctx) {
		d.add(Problem, "identity", c.Path, err.Error(), "check its entry under oidc or agent_issuers; until then it vouches for nobody")
	}
}
