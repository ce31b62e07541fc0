package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/closure"
)

// The format fixes this command's output and exit status, so that it can stand
// in for any other verifier. Hence it does not use the shared helpers.
func (a *app) closureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "closure FILE",
		Short: "Verify a bundle of closure evidence",
		Long: `Verify a Bounded Agent Closure 0.3 bundle, offline, and print the result as one
line of canonical JSON.

The exit status is 0 for every verdict (CLOSED, INCOMPLETE and UNKNOWN), and 1
if the bundle is rejected. So read "verdict": status 0 does not mean closed.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return closureUsage(cmd, nil)
			}
			result, err := verifyBundle(args[0])
			if err != nil {
				return printRejection(cmd, err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", result.Marshal())
			return err
		},
	}
	cmd.SetFlagErrorFunc(closureUsage)
	return cmd
}

func verifyBundle(path string) (*closure.Result, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(file, closure.MaxSize+1))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, closure.RejectedError{{"code": "FILE_READ_ERROR", "path": path}}
	}
	result, err := closure.Verify(data)
	if errors.Is(err, closure.ErrMalformed) {
		return nil, closure.RejectedError{{"code": "MALFORMED_JSON", "path": path}}
	}
	return result, err
}

func closureUsage(cmd *cobra.Command, _ error) error {
	return printRejection(cmd, closure.RejectedError{{"code": "USAGE_ERROR", "expected": "proviso closure FILE"}})
}

func printRejection(cmd *cobra.Command, err error) error {
	rejected, ok := errors.AsType[closure.RejectedError](err)
	if !ok {
		return err
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", rejected.Marshal()); err != nil {
		return err
	}
	return errSaidNo
}
