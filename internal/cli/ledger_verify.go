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
			key, signed, err := state.Key(cmd.Context())
			if err != nil {
				return err
			}
			if len(signed) == 0 {
				return no(errors.New("the ledger is empty, so it has no checkpoint yet"))
			}
			c, err := key.Open(signed)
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
			key, _, err := state.Key(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(cmd, map[string]string{"key": key.String()}, func(p *page) { p.line("%s", key.PublicKey) })
		}),
	}
}

func (a *app) ledgerVerify() *cobra.Command {
	var files, keys []string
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
			if !gateway.HasState(config.State) {
				return fmt.Errorf("there is no ledger in %s: nothing has used it yet, or `state` in the configuration is wrong", config.State)
			}
			state, err := gateway.OpenState(cmd.Context(), config.State)
			if err != nil {
				return err
			}
			return errors.Join(a.verify(cmd, state, keys, files), state.Close())
		},
	}
	cmd.Flags().StringArrayVar(&files, "checkpoint", nil, "a checkpoint `FILE` that was kept elsewhere; may be repeated")
	cmd.Flags().StringArrayVar(&keys, "key", nil, "a public `KEY` to trust, instead of the state's own; may be repeated")
	return cmd
}

func (a *app) verify(cmd *cobra.Command, state *gateway.State, keys, files []string) (err error) {
	trusted := make([]ledger.PublicKey, len(keys))
	for i, key := range keys {
		if trusted[i], err = ledger.ParsePublicKey(key); err != nil {
			return err
		}
	}
	kept, err := readCheckpoints(files)
	if err != nil {
		return err
	}
	summary, err := state.Verify(cmd.Context(), trusted, kept...)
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

func readCheckpoints(files []string) (kept [][]byte, err error) {
	for _, file := range files {
		data, err := gateway.ReadFile("checkpoint", file)
		if err != nil {
			return nil, err
		}
		text, err := yamlfile.DecodeText(file, data)
		if err != nil {
			return nil, err
		}
		kept = append(kept, []byte(strings.TrimSpace(text)+"\n"))
	}
	return kept, nil
}
