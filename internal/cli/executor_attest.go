package cli

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

func (a *app) executorAttest() *cobra.Command {
	var challenge client.Challenge
	var expires, out string
	cmd := &cobra.Command{
		Use:   "attest NAME|RUN",
		Short: "Sign, for another organisation, what an executor or a run is and where it runs",
		Long: `Sign that an executor passes the gate here, or that a run was planned by executors
that did. Another organisation checks that with "proviso verify", against its own
trust file and without the source. It is this gateway's word, not a hardware proof.`,
		Example: "  proviso executor attest payroll --nonce 7f3a91 -o payroll.attestation.json",
		Args:    cobra.MatchAll(arguments(1, 1), notEmpty("nonce", "out")),
		RunE: a.withOperator(func(cmd *cobra.Command, op *client.Operator, args []string) (err error) {
			challenge.Of = args[0]
			if challenge.Expires, err = parseWhen("--expires", expires, time.Now(), yamlfile.Ahead); err != nil {
				return err
			}
			attestation, err := op.Attest(cmd.Context(), challenge)
			if err != nil {
				return err
			}
			out = cmp.Or(out, args[0]+".attestation.json") // the gateway knows it, so it is a plain name
			if err := os.WriteFile(out, []byte(attestation.Envelope), 0o644); err != nil {
				return errors.Join(errors.New("the attestation cannot be saved"), err)
			}
			return a.show(cmd, map[string]any{"attestation": out, "key": attestation.Key, "expires": challenge.Expires}, func(p *page) {
				p.line("Wrote %s, which holds until %s.", out, timestamp(challenge.Expires))
				p.line("Its verifier's trust file needs the certifier's key, and this gateway's:")
				p.line("")
				p.line("    their-gateway: {role: environment, key: %q}", attestation.Key)
			})
		}),
	}
	cmd.Flags().StringVar(&challenge.Nonce, "nonce", "", "the verifier's `TEXT`, which shows that the attestation is fresh")
	cmd.Flags().StringVar(&expires, "expires", "7d", "`WHEN` it ends: 24h or 2027-01-31T18:00:00Z")
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `FILE` to write (default: NAME.attestation.json)")
	return cmd
}
