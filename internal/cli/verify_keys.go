package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// readKeys takes keys, and files with one on each line.
func readKeys(given []string) (keys []string, _ error) {
	for _, value := range given {
		if _, err := ledger.ParsePublicKey(strings.TrimSpace(value)); err == nil {
			keys = append(keys, strings.TrimSpace(value))
			continue
		}
		if _, err := os.Stat(value); err != nil {
			return nil, fmt.Errorf("--key %.120q is neither a file nor a whole key, which `proviso ledger key` prints as proviso/NAME+HASH+KEY", value)
		}
		text, err := gateway.ReadText("key file", value)
		if err != nil {
			return nil, err
		}
		before := len(keys)
		for i, line := range strings.Split(text, "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			if _, err := ledger.ParsePublicKey(line); err != nil {
				return nil, fmt.Errorf("%s:%d: %w; save what `proviso ledger key` prints", value, i+1, err)
			}
			keys = append(keys, line)
		}
		if len(keys) == before {
			return nil, fmt.Errorf("%s has no key to check with; save what `proviso ledger key` prints", value)
		}
	}
	return keys, nil
}

// ownKeys returns the keys of the deployment at hand, present and retired.
func (a *app) ownKeys(cmd *cobra.Command) (keys []string, _ error) {
	none := usageError(cmd, errors.New("give the --key to trust, which `proviso ledger key` prints where the gateway runs"))
	config, err := gateway.LoadConfig(a.configPath)
	if err != nil {
		return nil, none
	}
	state, err := gateway.OpenUsedState(cmd.Context(), config)
	if errors.Is(err, gateway.ErrNoState) {
		return nil, none
	}
	if err != nil {
		return nil, err
	}
	key, _, err := state.Key(cmd.Context())
	retired, retiredErr := state.RetiredKeys()
	if err := errors.Join(err, retiredErr, state.Close()); err != nil {
		return nil, err
	}
	for _, k := range append(retired, key.PublicKey) {
		keys = append(keys, k.String())
	}
	return keys, nil
}
