package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Check a policy, and try calls against it", a.policyCheckCommand(), a.policyTestCommand(), a.policyDecideCommand(),
		a.policyAuditCommand(), a.policyReplayCommand(), a.policyCalibrateCommand(), a.policyTrainCommand())
}

// policySource is a policy file that has been read, but not yet parsed.
type policySource struct {
	path   string
	text   []byte
	config *gateway.Config // nil if -p named the file, and no -c was given
}

// withPolicy gives a command the flag -p, and the file that it or else the
// configuration names.
func (a *app) withPolicy(cmd *cobra.Command, run func(policySource, []string) error) *cobra.Command {
	var src policySource
	cmd.Flags().StringVarP(&src.path, "policy", "p", "", "the policy `FILE` (default: the one that the configuration names)")
	_ = cmd.MarkFlagFilename("policy", "yaml", "yml")
	check := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && !cmd.Flags().Changed("policy") && isPolicyFile(args[0]) {
			return usageError(cmd, fmt.Errorf("%s is a policy, so name it with -p %[1]s", args[0]))
		}
		if check == nil {
			return nil
		}
		return check(cmd, args)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if src.path == "" || cmd.Flags().Changed("config") {
			src.config, err = gateway.LoadConfig(a.configPath)
			if _, absent := os.Stat(a.configPath); absent != nil {
				return fmt.Errorf("%w\nto use a policy without a configuration, add -p FILE", err)
			}
			if err != nil {
				return err
			}
			src.path = cmp.Or(src.path, src.config.Policy)
		}
		if src.text, err = gateway.ReadFile("policy", src.path); err != nil {
			return err
		}
		return run(src, args)
	}
	return cmd
}

// isPolicyFile tells a policy from the files of tests and records that commands take as arguments.
func isPolicyFile(path string) bool {
	if ext := filepath.Ext(path); ext != ".yaml" && ext != ".yml" {
		return false
	}
	source, _ := gateway.ReadFile("policy", path)
	root, err := yamlfile.Parse(path, source)
	if err != nil {
		return false
	}
	entries, _ := root.Entries()
	return slices.ContainsFunc(entries, func(e yamlfile.Entry) bool { return e.Name == "rules" })
}
