package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/driver/builder"
)

func (a *app) executorBuild() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile Go source to a pure WebAssembly module",
		Long: `Compile the Go main package in DIR, or in this folder, to a module that imports
only from the whitelist. It needs the go command. Package guest is built in, so
a folder with one main.go will do. The same source, Go and Proviso give the same
bytes. Exit status 1 means that the source is at fault.`,
		Args: cobra.MatchAll(arguments(0, 1), notEmpty("out")),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := sourceFolder(args)
			if err != nil {
				return err
			}
			module, err := builder.Build(cmd.Context(), dir)
			if err != nil {
				return blameSource(err)
			}
			if out == "" {
				out = filepath.Base(dir) + ".wasm"
			}
			if err := os.WriteFile(out, module, 0o644); err != nil {
				return err
			}
			sum := fmt.Sprintf("%x", sha256.Sum256(module))
			return a.show(cmd, map[string]any{"file": out, "bytes": len(module), "sha256": sum}, func(p *page) {
				p.line("Wrote %s (%.1f MB), with the SHA-256 %s.", out, float64(len(module))/1e6, sum)
				p.line("Next: proviso executor certify %s", out)
			})
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the module's `FILE` (default: DIR's name and .wasm, in this folder)")
	return cmd
}

func sourceFolder(args []string) (string, error) {
	if len(args) == 0 {
		return os.Getwd()
	}
	return filepath.Abs(args[0])
}

func blameSource(err error) error {
	if _, ok := errors.AsType[builder.SourceError](err); ok {
		return no(err)
	}
	return err
}
