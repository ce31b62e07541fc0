package cli

import (
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/visible"
	"github.com/proviso-gate/proviso/internal/driver/sandbox"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) executorCommand() *cobra.Command {
	return group("executor", "Build, certify and run agent logic that can plan but never act",
		onlyHere(a.executorBuild()), onlyHere(a.executorVet()),
		onlyHere(a.executorInspect()), onlyHere(a.executorCertify()),
		a.executorList(), a.executorRun(), a.executorResume(), a.executorRuns(), a.executorShow(), a.executorReplay(), a.executorAttest(),
	)
}

func (a *app) executorInspect() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE",
		Short: "Say whether a WebAssembly module is pure, and if not, why",
		Long: `List a WebAssembly module's imports, and say whether it can be certified. None
of it is run. Exit status 1 means that it is impure or malformed.`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, report, err := inspectFile(cmd, args[0])
			if err == nil {
				err = a.show(cmd, report, func(p *page) { describeModule(p, args[0], report) })
			}
			if err == nil && !report.Pure {
				return errSaidNo
			}
			return err
		},
	}
}

func inspectFile(cmd *cobra.Command, path string) (module []byte, report purity.Report, err error) {
	// One byte over the limit is enough for the report to refuse it.
	if module, err = gateway.ReadStart("module", path, purity.MaxModuleSize+1); err == nil {
		report, err = sandbox.Inspect(cmd.Context(), module, purity.Whitelist{})
	}
	return module, report, err
}

func describeModule(p *page, path string, r purity.Report) {
	const most = 40
	if r.Pure {
		p.line("%s is pure: it can reach nothing but these %d functions of the whitelist.", path, len(r.Imports))
	} else {
		p.line("%s cannot be an executor:", path)
		for _, problem := range r.Problems[:min(len(r.Problems), most)] {
			p.line("  - %s", problem)
		}
		if len(r.Imports) > 0 {
			p.line("It has %s:", phrase.Count(len(r.Imports), "import", "imports"))
		}
	}
	for _, i := range r.Imports[:min(len(r.Imports), most)] {
		p.row("  "+visible.Shorten(i.Module, 40)+"."+visible.Shorten(i.Name, 60), i.Kind)
	}
	if len(r.Imports) > most || len(r.Problems) > most {
		p.line("There is more, which --json lists.")
	}
}

func (a *app) executorList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the configured executors, and say why any is not admitted",
		Args:  arguments(0, 0),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, _ []string) error {
			executors, err := collect(op.Executors(cmd.Context()))
			if err != nil {
				return err
			}
			return a.show(cmd, executors, func(p *page) {
				if len(executors) == 0 {
					p.line("The configuration has no executors.")
					return
				}
				p.row("EXECUTOR", "TIER", "MODULE", "SIGNER", "UNTIL")
				for _, e := range executors {
					switch {
					case e.Problem != "":
						p.row(e.Name, "-", "not admitted", "", "")
					case e.Signer == "":
						p.row(e.Name, e.Tier, visible.Shorten(e.Module, 13), "", "")
					default:
						p.row(e.Name, e.Tier, visible.Shorten(e.Module, 13), e.Signer, timestamp(e.Expires))
					}
				}
				for _, e := range executors {
					if e.Problem != "" {
						p.line("")
						p.paragraph("", e.Problem)
					}
				}
			})
		}),
	}
}
