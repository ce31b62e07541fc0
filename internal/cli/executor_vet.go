package cli

import (
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/govet"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/driver/builder"
)

type vetReport struct {
	Passed   bool            `json:"passed"`
	Packages []string        `json:"packages"`
	Findings []govet.Finding `json:"findings"`
	Program  string          `json:"program,omitzero"`
	Signed   *certified      `json:"signed,omitzero"`
}

func (a *app) executorVet() *cobra.Command {
	var (
		c   certifier
		out string
	)
	cmd := &cobra.Command{
		Use:   "vet [DIR]",
		Short: "Check Go source for ways to act, and build it as a native program (tier 2)",
		Long: `Check the Go main package in DIR, or in this folder, and all that it imports, for
ways to act other than by a directive. Exit status 1 means that some were found.

With -o, build a native program from the bytes that passed, and write a signed
statement of that beside it, as FILE.cert.

This catches accidents, and proves nothing. For code that you do not trust, use
"proviso executor build".`,
		Args: cobra.MatchAll(arguments(0, 1), notEmpty("out", "key", "name")),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f := cmd.Flags(); out == "" && (f.Changed("key") || f.Changed("name") || f.Changed("expires")) {
				return usageError(cmd, errors.New("there is nothing to sign: name the program with -o"))
			}
			dir, err := sourceFolder(args)
			if err != nil {
				return err
			}
			vetted, err := builder.Vet(cmd.Context(), dir)
			if err != nil {
				return blameSource(err)
			}
			r := vetReport{Passed: len(vetted.Findings) == 0, Packages: vetted.Packages}
			for _, f := range vetted.Findings {
				f.File = fromHere(f.File)
				r.Findings = append(r.Findings, f)
			}
			if r.Passed && out != "" {
				program, source, err := vetted.Build(cmd.Context())
				if err != nil {
					return blameSource(err)
				}
				signed, err := c.sign(out, func(terms purity.Terms, key ed25519.PrivateKey) ([]byte, error) {
					sealed, err := purity.Vet(program, source, terms, key)
					if err != nil {
						return nil, err
					}
					return sealed, writeProgram(out, program)
				})
				if err != nil {
					return err
				}
				r.Program, r.Signed = out, &signed
			}
			if err := a.show(cmd, r, r.describe); err != nil || r.Passed {
				return err
			}
			return errSaidNo
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "build the program to this `FILE`, and sign for it")
	c.flags(cmd)
	return cmd
}

func (r vetReport) describe(p *page) {
	for _, f := range r.Findings {
		p.line("%s:%d: %s", f.File, f.Line, f.Message)
	}
	if r.Passed {
		p.line("Found no way to act in %s.", phrase.Count(len(r.Packages), "package", "packages"))
	}
	if r.Signed != nil {
		p.line("Wrote %s.", r.Program)
		r.Signed.describe(p)
	}
}

// writeProgram replaces a file whole, since the old program may be running.
func writeProgram(path string, program []byte) error {
	if err := os.WriteFile(path+".new", program, 0o755); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return errors.Join(err, os.Remove(path+".new"))
	}
	return nil
}

// fromHere shortens the path of a file that is under the present folder.
func fromHere(path string) string {
	here, _ := os.Getwd() // without it, the path stays whole
	if short, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(short) {
		return short
	}
	return path
}
