package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) ledgerCheckpoint() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed checkpoint, to keep elsewhere",
		Long: `Print a signed checkpoint of the ledger as it stands. Keep it where this
machine cannot change it: only against such a copy can "ledger verify" notice
that the whole state was put back to an earlier time.`,
		Example: "  proviso ledger checkpoint > checkpoint.txt",
		Args:    arguments(0, 0),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			signed, err := state.Checkpoint(cmd.Context())
			if err != nil {
				return err
			}
			if len(signed) == 0 {
				return no(errors.New("the ledger is empty, so it has no checkpoint yet"))
			}
			c, err := state.Key.Open(signed)
			if err != nil {
				return no(fmt.Errorf("the ledger's checkpoint cannot be trusted: %w", err))
			}
			return a.show(cmd, map[string]any{"entries": c.Size, "root": c.Root, "checkpoint": string(signed)}, func(p *page) {
				for line := range strings.Lines(string(signed)) {
					p.line("%s", strings.TrimSuffix(line, "\n"))
				}
			})
		}),
	}
}

func (a *app) ledgerKey() *cobra.Command {
	return &cobra.Command{
		Use:   "key",
		Short: "Print the public key that checks the ledger's checkpoints",
		Args:  arguments(0, 0),
		RunE: a.withState(func(cmd *cobra.Command, state *gateway.State, _ []string) error {
			return a.show(cmd, map[string]string{"key": state.Key.String()}, func(p *page) { p.line("%s", state.Key) })
		}),
	}
}

func (a *app) ledgerVerify() *cobra.Command {
	var files []string
	var key string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every entry, hash, payload and signature",
		Long: `Check every entry, hash, payload and signature, and that no attempt follows
its mandate's cut. Exit status 1 names the first entry that cannot be trusted.`,
		Example: "  proviso ledger verify --checkpoint checkpoint.txt",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := gateway.LoadConfig(a.configPath)
			if err != nil {
				return err
			}
			state, err := gateway.ReadState(cmd.Context(), config.State, key)
			if err != nil {
				return err
			}
			return errors.Join(a.verify(cmd, state, files), state.Close())
		},
	}
	cmd.Flags().StringArrayVar(&files, "checkpoint", nil, "a checkpoint `FILE` that was kept elsewhere; may be repeated")
	cmd.Flags().StringVar(&key, "key", "", "the public `KEY` to trust, instead of the state's own")
	return cmd
}

func (a *app) verify(cmd *cobra.Command, state *gateway.State, files []string) error {
	var summary ledger.Summary
	kept, err := openCheckpoints(state.Key, files)
	if err == nil {
		summary, err = state.Verify(cmd.Context(), state.Key, kept...)
	}
	if flaw, ok := errors.AsType[*ledger.FlawError](err); ok {
		if a.json {
			err = errors.Join(err, writeJSON(cmd.OutOrStdout(), map[string]any{"verified": false, "entry": flaw.Index, "problem": flaw.Problem}))
		}
		return no(fmt.Errorf("the ledger does NOT verify: %w", err))
	}
	if err != nil {
		return err
	}
	return a.show(cmd, struct {
		Verified bool `json:"verified"`
		ledger.Summary
	}{true, summary}, func(p *page) {
		p.line("The ledger verifies: %s, root %s. No attempt follows a cut.", count(summary.Entries, "entry", "entries"), summary.Root)
		if summary.Erased > 0 {
			p.line("Erased: %s.", count(summary.Erased, "payload", "payloads"))
		}
		if len(kept) == 0 {
			p.line("To rule out a return to an earlier state too, pass --checkpoint with one kept from `proviso ledger checkpoint`.")
		}
	})
}

func openCheckpoints(key ledger.PublicKey, files []string) (kept []ledger.Checkpoint, err error) {
	for _, file := range files {
		data, err := gateway.ReadFile("checkpoint", file)
		if err != nil {
			return nil, err
		}
		text, err := yamlfile.DecodeText(file, data)
		if err != nil {
			return nil, err
		}
		c, err := key.Open([]byte(strings.TrimSpace(text) + "\n"))
		if err != nil {
			return nil, &ledger.FlawError{Problem: fmt.Sprintf("%s does not vouch for this ledger: %v", file, err)}
		}
		kept = append(kept, c)
	}
	return kept, nil
}
