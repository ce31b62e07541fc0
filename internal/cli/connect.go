package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/driver/store"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// The environment. Tokens are never flags, which other accounts could read.
const (
	gatewayVariable  = "PROVISO_GATEWAY"
	operatorVariable = "PROVISO_OPERATOR_TOKEN"
	caVariable       = "PROVISO_CA_FILE"
	agentVariable    = "PROVISO_TOKEN"
)

type runFunc = func(cmd *cobra.Command, args []string) error

// withOperator makes a command that calls the API as an operator.
func (a *app) withOperator(run func(cmd *cobra.Command, op *client.Operator, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		return a.connect(cmd, func(config client.Config) error {
			if config.Token = variable(operatorVariable); config.Token == "" && config.Transport == nil {
				return errors.New(operatorVariable + " is not set: it takes an operator's token, and `proviso operator add` makes one where the gateway runs")
			}
			if config.Transport == nil {
				config.Transport = http.DefaultTransport
			}
			if !a.json {
				config.Transport = &modeNotice{next: config.Transport, to: cmd.ErrOrStderr()}
			}
			op, err := client.NewOperator(config)
			if err != nil {
				return err
			}
			if err = run(cmd, op, args); unknownMandate(err) {
				return suggestMandates(cmd, op, args, err)
			}
			return err
		})
	}
}

// withAgent makes a command that calls the API under a mandate.
func (a *app) withAgent(run func(cmd *cobra.Command, agent *client.Agent, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		return a.connect(cmd, func(config client.Config) (err error) {
			if config.Token, err = agentToken(); err != nil {
				return err
			}
			agent, err := client.NewAgent(config)
			if err != nil {
				return err
			}
			return run(cmd, agent, args)
		})
	}
}

const howToGrant = "`proviso mandate grant --name NAME --tools GLOB` makes one"

func agentToken() (string, error) {
	if token := variable(agentVariable); token != "" {
		return token, nil
	}
	return "", errors.New(agentVariable + " is not set: it takes a mandate's token, and " + howToGrant)
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// connect finds the API: that of the gateway which was named, or else one in
// this process, on the local state.
func (a *app) connect(cmd *cobra.Command, use func(client.Config) error) error {
	remote, err := a.remote(cmd)
	if err != nil {
		return err
	}
	if remote != "" {
		return withStatus(use(client.Config{URL: remote}))
	}
	config, err := gateway.LoadConfig(a.configPath)
	if err != nil {
		return err
	}
	state, err := gateway.OpenState(cmd.Context(), config)
	if err != nil {
		return err
	}
	local := gateway.Local(config, state, gateway.Options{Version: version(), Log: quietLog(cmd)}, operator())
	if err = errors.Join(withStatus(use(local)), closeState(cmd, state)); err == nil && state.RolledBack() && !a.json {
		fmt.Fprintf(cmd.ErrOrStderr(), "proviso: warning: %v; see `proviso state recover --help`\n", store.ErrRolledBack)
	}
	return err
}

// remote returns the URL of the gateway that was named, if one was. It leaves no
// doubt about which deployment is meant: to freeze the wrong one looks like success.
func (a *app) remote(cmd *cobra.Command) (string, error) {
	address := cmp.Or(a.gateway, variable(gatewayVariable))
	switch {
	case cmd.Flags().Changed("gateway") && a.gateway == "":
		return "", usageError(cmd, errors.New("--gateway cannot be empty: give a URL, or leave the flag out"))
	case cmd.Flags().Changed("config") && address != "":
		return "", usageError(cmd, errors.New("-c names local state, and --gateway or "+gatewayVariable+" a running gateway: give only one"))
	}
	if address != "" {
		if err := trustCA(); err != nil {
			return "", err
		}
	}
	return strings.TrimSuffix(strings.TrimRight(address, "/"), "/mcp"), nil // which is the URL that serve prints
}

// trustCA adds a private authority to those that the gateway's clients trust. They
// all use the default transport, and a process that is one starts no server.
var trustCA = sync.OnceValue(func() error {
	path := variable(caVariable)
	if path == "" {
		return nil
	}
	roots, err := gateway.ReadRoots(path)
	if err != nil {
		return fmt.Errorf("%s: %w", caVariable, err)
	}
	http.DefaultTransport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return nil
})

// onlyHere marks a command that cannot work through a gateway.
func onlyHere(top *cobra.Command) *cobra.Command {
	top.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		name := strings.TrimPrefix(top.CommandPath(), "proviso ")
		if cmd.Flags().Changed("gateway") {
			return fmt.Errorf("%s works only on this machine's files: leave out --gateway", name)
		}
		if variable(gatewayVariable) != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "proviso: %s works only on this machine's files, so %s does not apply\n", name, gatewayVariable)
		}
		return nil
	}
	return top
}

// collect reads a list to its end.
func collect[T any](list iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// operator names, for the ledger, the account that runs this command.
func operator() string {
	if u, err := user.Current(); err == nil {
		return mandate.LocalName(u.Username)
	}
	return mandate.LocalName("uid " + strconv.Itoa(os.Getuid()))
}
