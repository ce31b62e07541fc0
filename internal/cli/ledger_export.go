package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
)

func (a *app) ledgerExport() *cobra.Command {
	var payloads bool
	var out, action string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the whole ledger, signed, for checking elsewhere",
		Long: `Write the whole ledger as JSON Lines, under a signed checkpoint.
"proviso verify" checks it with nothing but the public key.`,
		Example: "  proviso ledger export --out ledger.jsonl",
		Args:    cobra.MatchAll(arguments(0, 0), notEmpty("action")),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) (err error) {
			var body io.ReadCloser
			if action == "" {
				body, err = op.Export(cmd.Context(), client.Contents{Payloads: payloads})
			} else {
				body, err = op.Proof(cmd.Context(), action, client.Contents{Payloads: payloads})
			}
			if err != nil {
				return err
			}
			defer body.Close()
			if out == "" {
				_, err = io.Copy(cmd.OutOrStdout(), body)
			} else {
				err = saveWhole(out, body)
			}
			if err != nil {
				return fmt.Errorf("the export is not complete: %w", err)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&payloads, "payloads", false, "include arguments, results and notes")
	cmd.Flags().StringVar(&action, "action", "", "only the entries about the action `ID`, with their proof")
	cmd.Flags().StringVarP(&out, "out", "o", "", "write to this `FILE` instead of standard output")
	return cmd
}

// saveWhole leaves an earlier file as it is unless all of the new one arrives.
func saveWhole(name string, from io.Reader) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or leave out --out", name)
	}
	draft, err := os.CreateTemp(filepath.Dir(name), ".export-*")
	if err != nil {
		return fmt.Errorf("cannot write in the folder %s (%w); name another with --out", filepath.Dir(name), errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = io.Copy(draft, from)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), name)
}
