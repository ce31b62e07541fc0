package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
)

// warnOfUnknownTools only warns, as a server or a tool may be added later.
func (a *app) warnOfUnknownTools(cmd *cobra.Command, op *client.Operator, texts []string) {
	servers, err := a.serverNames(cmd, op)
	if err != nil {
		return
	}
	warn := func(text, why, next string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "proviso: warning: %s\n", printable(fmt.Sprintf("%s covers nothing, as %s; %s", text, why, next)))
	}
	pins, _ := collect(op.Pins(cmd.Context())) // without them, only servers are checked
	globs, _ := tool.ParseGlobs(texts...)      // they have been checked
	for _, glob := range globs {
		server, bare, _ := strings.Cut(glob.String(), "/")
		var seen []string
		for _, pin := range pins {
			if name, ok := strings.CutPrefix(pin.Tool, server+"/"); ok {
				seen = append(seen, name)
			}
		}
		switch {
		case tool.OwnServer(server):
		case !slices.ContainsFunc(servers, glob.MatchServer):
			warn(glob.String(), "no such server is configured", yamlfile.Suggest(server, servers))
		case seen != nil && !strings.ContainsAny(bare, "*/") && !slices.Contains(seen, bare):
			warn(glob.String(), server+" has listed no such tool so far", yamlfile.Suggest(bare, seen))
		}
	}
}

// serverNames asks the gateway that was named, or else the configuration.
func (a *app) serverNames(cmd *cobra.Command, op *client.Operator) (names []string, _ error) {
	if remote, _ := a.remote(cmd); remote == "" {
		config, err := gateway.LoadConfig(a.configPath)
		if err != nil {
			return nil, err
		}
		return config.AllServers(), nil
	}
	servers, err := collect(op.Servers(cmd.Context()))
	for _, s := range servers {
		names = append(names, s.Name)
	}
	return names, err
}
