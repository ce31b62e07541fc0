package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/driver/login"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func (a *app) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login SERVER",
		Short: "Log in to a remote server that uses OAuth",
		Long: `Log in to a remote server that uses OAuth, through a browser on this machine.
The tokens stay in the state, and running gateways use and refresh them.`,
		Args: arguments(1, 1),
		RunE: a.withLogin(func(cmd *cobra.Command, config *gateway.Config, l *login.Login) error {
			ctx, stop := untilSignal(cmd)
			defer stop()
			err := l.In(ctx, func(address string) {
				fmt.Fprintf(cmd.ErrOrStderr(), "Open this address in a browser on this machine, if none opens by itself:\n\n  %s\n\n", printable(address))
				if attended() {
					openBrowser(context.WithoutCancel(ctx), address)
				}
			})
			if err != nil {
				return no(fmt.Errorf("cannot log in to %s: %w", l.Server, err))
			}
			probed := config.Probe(ctx, l.Server, version(), nil)
			if errors.Is(probed.Err, upstream.ErrLogin) {
				return no(fmt.Errorf("%s refuses the token that it asked for; check the account's rights, and oauth.scopes", l.Server))
			} else if probed.Err != nil {
				return no(fmt.Errorf("the login is saved, but %s does not work: %w", l.Server, probed.Err))
			}
			return a.show(cmd, map[string]any{"server": l.Server, "tools": len(probed.Tools)}, func(p *page) {
				p.line("Logged in to %s, which has %s. Running gateways connect within 30 seconds.", l.Server, phrase.Count(len(probed.Tools), "tool", "tools"))
			})
		}),
	}
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout SERVER",
		Short: "Delete a server's login, and ask for its tokens to be revoked",
		Args:  arguments(1, 1),
		RunE: a.withLogin(func(cmd *cobra.Command, _ *gateway.Config, l *login.Login) error {
			found, revoked, err := l.Out(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(cmd, map[string]any{"server": l.Server, "deleted": found, "revoked": revoked}, func(p *page) {
				switch {
				case !found:
					p.line("There is no login to %s.", l.Server)
				case revoked:
					p.line("Logged out of %s. Its authorization server accepted the revocation.", l.Server)
				default:
					p.line("Logged out of %s. The tokens are deleted here but not revoked: end Proviso's access in your account there.", l.Server)
				}
			})
		}),
	}
}

func (a *app) withLogin(run func(*cobra.Command, *gateway.Config, *login.Login) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		config, err := gateway.LoadConfig(a.configPath)
		if err != nil {
			return err
		}
		l, err := config.Login(args[0])
		if err != nil {
			return err
		}
		return run(cmd, config, l)
	}
}

// attended reports whether a person is there to see a question and answer it.
func attended() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// openBrowser may fail unseen, since the address has been printed.
func openBrowser(ctx context.Context, address string) {
	opener := exec.CommandContext(ctx, "xdg-open", address)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.CommandContext(ctx, "open", address)
	case "windows":
		opener = exec.CommandContext(ctx, "rundll32", "url.dll,FileProtocolHandler", address)
	}
	go func() { _ = opener.Run() }()
}
