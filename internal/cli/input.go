package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
)

// openInput opens the file that the arguments name, or standard input for "-" or none.
func openInput(cmd *cobra.Command, args ...string) (io.ReadCloser, error) {
	if len(args) == 0 || args[0] == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(args[0])
}
