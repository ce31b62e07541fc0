package purity

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// What WASI's functions can do, by the beginning of their names.
var wasiPowers = []struct{ prefix, could, instead string }{
	{"fd_write", "write to files, sockets and the terminal", "return text with output_write, or emit an event"},
	{"fd_", "read or change open files", "call a file server's tool with directive_mcp_call"},
	{"path_", "open, change or delete files", "call a file server's tool with directive_mcp_call"},
	{"sock_", "use the network", "ask with directive_http_request"},
	{"clock_", "read the clock, so that a plan would not repeat", "take the time from the input"},
	{"random_", "draw random numbers, so that a plan would not repeat", "take a seed from the input"},
	{"environ_", "read environment variables, which may hold secrets", "take settings from the input"},
	{"args_", "read the command line", "take settings from the input"},
	{"poll_", "sleep, or wait for files and sockets", "ask with directive_wait"},
	{"proc_", "end or signal the process", "return a status from plan"},
	{"", "call the operating system", "remove the code that uses it"},
}

// explain says what an import that is not on the whitelist could do, and what
// to do instead.
func explain(m *wasm.Module, imp wasm.Import) string {
	name := shown(imp.Module) + "." + shown(imp.Name)
	i := lookup(imp.Name)
	switch {
	case imp.Kind != wasm.KindFunc:
		return fmt.Sprintf("%s is an imported %s, through which the module could share state with the outside: define the %[2]s in the module", name, imp.Kind)
	case strings.HasPrefix(imp.Module, "wasi"):
		for _, power := range wasiPowers {
			if strings.HasPrefix(imp.Name, power.prefix) {
				return fmt.Sprintf("%s could %s: %s", name, power.could, power.instead)
			}
		}
	case imp.Module == "gojs":
		return name + " could run any JavaScript: build with `proviso executor build`"
	case imp.Module == "env" && imp.Name == "abort":
		return name + " could run any code that the host supplies: build AssemblyScript with `--use abort=`"
	case i >= 0 && imp.Module != ImportModule:
		return fmt.Sprintf("%s could run any code that the host supplies: import it from the module %s", name, ImportModule)
	case i >= 0 && !m.Types[imp.Func].Equal(functions[i].Type):
		return fmt.Sprintf("%s has the type %.80s, so it is not the function on the whitelist: declare it as %s", name, m.Types[imp.Func], functions[i].Type)
	case i >= 0:
		return turnedOff(functions[i])
	case imp.Module == ImportModule:
		return fmt.Sprintf("%s does not exist: use %s, %s, %s, or %s and one of %s",
			name, InputLen, InputRead, OutputWrite, DirectivePrefix, strings.Join(directiveTypes, ", "))
	}
	return name + " could run any code that the host supplies: link that code into the module, or ask for its effect with a directive"
}

func turnedOff(f Function) string {
	return fmt.Sprintf("%s.%s could ask for %s directives, which this deployment's whitelist leaves out: remove the call, or allow that type",
		ImportModule, f.Name, f.Directive)
}

// shown makes a name from a module safe to print.
func shown(name string) string {
	if quoted := strconv.QuoteToASCII(name[:min(len(name), 80)]); name == "" || quoted != `"`+name+`"` {
		return quoted
	}
	return name
}

func malformed(err error) string {
	return fmt.Sprintf("it is not a WebAssembly 2.0 module (%v): build it again for wasm32, without later features", err)
}

func overLimit[N int | int64](subject string, n N, things string, limit N) string {
	return fmt.Sprintf("%s has %d %s, and the limit is %d: make it smaller, or split it", subject, n, things, limit)
}
