package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/evidence"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/lab"
)

// formatFlags gives a command the flags that say how to read records.
func formatFlags(cmd *cobra.Command) func() (lab.Format, error) {
	name := cmd.Flags().String("tool", "", "only calls of this `TOOL`, which is also that of records that name none")
	columns := cmd.Flags().StringArray("column", nil, "read a value from a CSV column of another name, as `NAME=HEADING`")
	set := cmd.Flags().StringArray("set", nil, "give all records one value, as `NAME=VALUE`")
	decimal := cmd.Flags().String("decimal", "", "the CSV's decimal `MARK`, point or comma, where its numbers leave that open")
	return func() (f lab.Format, err error) {
		f.Now = time.Now()
		if f.Decimal = map[string]byte{"point": '.', "comma": ','}[*decimal]; f.Decimal == 0 && *decimal != "" {
			return f, usageError(cmd, errors.New("--decimal is point or comma"))
		}
		if f.Columns, err = assignments(cmd, "column", *columns); err == nil {
			f.Set, err = assignments(cmd, "set", *set)
		}
		if err == nil && *name != "" {
			f.Tool, err = tool.ParseName(*name)
		}
		return f, err
	}
}

func assignments(cmd *cobra.Command, flag string, items []string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range items {
		name, value, _ := strings.Cut(item, "=")
		if value == "" || values[name] != "" {
			return nil, usageError(cmd, fmt.Errorf("--%s takes each name once, with = and a value, and not %q", flag, item))
		}
		values[name] = value
	}
	return values, nil
}

// fileRecords reads files one after another, and standard input for "-".
func fileRecords(cmd *cobra.Command, p *policy.Policy, f lab.Format, files ...string) lab.Records {
	tick := ticker(cmd, "records read")
	read := func(name string, visit func(*lab.Record) error) error {
		input, err := openInput(cmd, name)
		if err != nil {
			return fmt.Errorf("cannot read it (%w); name a file of CSV or JSON Lines", errors.Unwrap(err))
		}
		defer func() { _ = input.Close() }()
		return lab.ReadRecords(p, input, f)(func(r *lab.Record) error { tick(); return visit(r) })
	}
	return func(visit func(*lab.Record) error) error {
		for _, name := range files {
			if err := read(name, visit); err != nil {
				if name == "-" {
					name = "standard input"
				}
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
}

// ledgerLines reads the ledger of the local state, or of the gateway that was named.
func (a *app) ledgerLines(cmd *cobra.Command) lab.Export {
	return func(visit func(evidence.Line) error) error {
		return a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			if whole, err := op.Ledger(cmd.Context()); err != nil || whole.Entries == 0 {
				return err
			}
			keys, err := op.Keys(cmd.Context())
			if err != nil {
				return err
			}
			key, err := ledger.ParsePublicKey(keys.Current)
			if err != nil {
				return err
			}
			body, err := op.Export(cmd.Context(), client.Contents{Payloads: true})
			if err != nil {
				return err
			}
			defer body.Close()
			lines, err := evidence.NewReader(body, key)
			if err != nil {
				return err
			}
			tick := ticker(cmd, "entries read")
			return lines.Each(func(line evidence.Line) error { tick(); return visit(line) })
		})(cmd, nil)
	}
}

// ticker counts steps of work, and says how many every two seconds.
func ticker(cmd *cobra.Command, what string) func() {
	steps, last := 0, time.Now()
	return func() {
		if steps++; steps%64 == 0 && time.Since(last) > 2*time.Second {
			fmt.Fprintf(cmd.ErrOrStderr(), "%d %s\n", steps, what)
			last = time.Now()
		}
	}
}
