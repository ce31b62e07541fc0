package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

func (a *app) policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Run a policy's test cases, with nothing running",
		Long: `Decide the cases in each FILE, compare the verdicts with those expected, and name
the rules that decided no case. The tests of policy.yaml are by default in
policy_test.yaml, beside it:

  version: 1
  cases:
    - name: a small payment to a safe customer
      tool: bank/pay
      args: {customer: acme, amount: 40}
      facts: {risk: {source: credit_check, score: 0.2}}
      verdict: allow

The exit status is 1 if a case fails, and 2 if a file has a mistake or no cases.`,
		Args: notEmpty("junit"),
	}
	junit := cmd.Flags().String("junit", "", "also write the results to `FILE`, as JUnit XML")
	strict := cmd.Flags().Bool("strict", false, "exit with status 1 if a rule decided no case")
	return a.withPolicy(cmd, func(src policySource, files []string) error {
		suite, err := runTests(src, files)
		if err == nil && *junit != "" {
			err = writeJUnit(*junit, suite)
		}
		if err == nil {
			err = a.show(cmd, suite, func(p *page) { describeSuite(p, src.path, suite) })
		}
		if err == nil && (suite.Failed > 0 || *strict && len(suite.Uncovered()) > 0) {
			return errSaidNo
		}
		return err
	})
}

func runTests(src policySource, files []string) (lab.Suite, error) {
	p, err := gateway.ParsePolicy(src.path, src.text)
	if err != nil {
		return lab.Suite{}, err
	}
	if extension := filepath.Ext(src.path); len(files) == 0 {
		files = []string{strings.TrimSuffix(src.path, extension) + "_test" + extension}
	}
	var all []lab.Case
	for _, file := range files {
		text, err := gateway.ReadFile("file of tests", file)
		if err != nil {
			return lab.Suite{}, fmt.Errorf("%w\n`proviso policy test --help` shows such a file", err)
		}
		cases, err := lab.RunCases(p, file, text, time.Now())
		if err != nil {
			return lab.Suite{}, err
		}
		all = append(all, cases...)
	}
	return lab.Tally(p, all), nil
}

func writeJUnit(path string, suite lab.Suite) error {
	// "--junit policy_test.yaml" is an easy slip, and would cost the tests.
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".yaml" || extension == ".yml" {
		return fmt.Errorf("--junit names the file to write, and would overwrite %s; give one such as results.xml", path)
	}
	text, err := suite.JUnit()
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write the results (%w); give --junit a file that can be written", err)
	}
	return nil
}

func describeSuite(p *page, path string, s lab.Suite) {
	for _, c := range s.Cases {
		if !c.Passed {
			p.line("FAIL %s:%d: %s", c.File, c.Line, c.Name)
			p.line("  %s", c.Failure())
			p.line("  %s", c.Got.Reason)
		}
	}
	uncovered := s.Uncovered()
	for _, r := range uncovered {
		p.line("%s:%d: the rule %q decided no case", path, r.Line, r.Name)
	}
	p.line("%d passed, %d failed; %d of %s covered", s.Passed, s.Failed, len(s.Rules)-len(uncovered), phrase.Count(len(s.Rules), "rule", "rules"))
}
