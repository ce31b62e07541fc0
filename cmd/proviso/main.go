// Proviso is a gateway between AI agents and their tools.
package main

import (
	"os"

	"github.com/proviso-gate/proviso/internal/cli"
)

func main() { os.Exit(cli.Main()) }
