package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/phrase"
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
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			c, err := op.Checkpoint(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(cmd, c, func(p *page) {
				for line := range strings.Lines(c.Signed) {
					p.line("%s", strings.TrimSuffix(line, "\n"))
				}
			})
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
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("unexpected argument %q: this checks the state, and `proviso verify PATH` a report or an export", args[0]))
			}
			return nil
		},
		PreRunE: a.needLedger,
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			return a.verifyLedger(cmd, op, keys, files)
		}),
	}
	cmd.Flags().StringArrayVar(&files, "checkpoint", nil, "a checkpoint `FILE` that was kept elsewhere; may be repeated")
	cmd.Flags().StringArrayVar(&keys, "key", nil, "a public `KEY` to trust instead of the state's own, or a file of them; may be repeated")
	return cmd
}

// needLedger keeps a wrong path from being made into an empty ledger, which would verify.
func (a *app) needLedger(cmd *cobra.Command, _ []string) error {
	if remote, err := a.remote(cmd); remote != "" || err != nil {
		return err
	}
	config, err := gateway.LoadConfig(a.configPath)
	if err != nil {
		return err
	}
	state, err := gateway.OpenUsedState(cmd.Context(), config)
	if err != nil {
		return err
	}
	return state.Close()
}

func (a *app) verifyLedger(cmd *cobra.Command, op *client.Operator, given, files []string) error {
	keys, err := readKeys(given)
	if err != nil {
		return err
	}
	kept, err := readCheckpoints(files)
	if err != nil {
		return err
	}
	v, err := op.Verify(cmd.Context(), client.Audit{Keys: keys, Checkpoints: kept})
	if err != nil {
		return err
	}
	if !v.Verified {
		flaw := &ledger.FlawError{Index: *cmp.Or(v.Entry, new(int64)), Problem: v.Problem}
		if err = flaw; a.json {
			err = errors.Join(err, writeJSON(cmd.OutOrStdout(), map[string]any{"verified": false, "entry": flaw.Index, "problem": flaw.Problem}))
		}
		return no(fmt.Errorf("the ledger does NOT verify: %w", err))
	}
	return a.show(cmd, v, func(p *page) {
		p.line("The ledger verifies: %s, root %s. No attempt follows a cut.", phrase.Count(v.Entries, "entry", "entries"), v.Root)
		if v.Erased > 0 {
			p.line("Erased: %s.", phrase.Count(v.Erased, "payload", "payloads"))
		}
		if remote, _ := a.remote(cmd); remote != "" {
			p.line("That is the gateway's own word. To check for yourself, use `proviso ledger export` and `proviso verify`.")
		}
		if len(kept) == 0 {
			p.line("To rule out a return to an earlier state too, pass --checkpoint with one kept from `proviso ledger checkpoint`.")
		}
	})
}

// signatureDash finds what a shell's code page, or e-mail, has made of the dash
// before a signature. The dash is not among the signed bytes.
var signatureDash = regexp.MustCompile(`^\S{1,3} (proviso/\S+ \S+)$`)

func readCheckpoints(files []string) (kept []string, err error) {
	for _, file := range files {
		text, err := gateway.ReadText("checkpoint", file)
		if err != nil {
			return nil, err
		}
		var note strings.Builder
		for line := range strings.Lines(strings.TrimSpace(text)) {
			fmt.Fprintln(&note, signatureDash.ReplaceAllString(strings.TrimSpace(line), "— $1"))
		}
		// A wrong file says nothing against the ledger.
		if !strings.HasPrefix(note.String(), "proviso/") || !strings.Contains(note.String(), "\n\n— ") {
			return nil, fmt.Errorf("%s is not a checkpoint: keep all that `proviso ledger checkpoint` prints, as UTF-8", file)
		}
		kept = append(kept, note.String())
	}
	return kept, nil
}
