package purity

import (
	"errors"
	"fmt"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// maxListed bounds a report. A module with this many imports is refused anyway.
const maxListed = 10_000

// Report says whether a module can be certified, and if not, why.
type Report struct {
	// Pure is true if there are no problems of any kind.
	Pure     bool     `json:"pure"`
	Imports  []Import `json:"imports"`
	Problems Problems `json:"problems"`
}

// Import is something that a module needs from outside. Its names are the
// module's own, and may hold control characters.
type Import struct {
	Module string `json:"module"`
	Name   string `json:"name"`
	Kind   string `json:"kind"` // function, table, memory or global
}

// Problems are the reasons why a module cannot be an executor, in plain words.
type Problems []string //nolint:errname // it is also a report's list

func (p Problems) Error() string {
	text := "the module cannot be an executor: " + strings.Join(p[:min(len(p), 3)], "; ")
	if len(p) > 3 {
		text += fmt.Sprintf("; and %d more, which `proviso executor inspect` lists", len(p)-3)
	}
	return text
}

// Err returns the problems, or nil if there are none.
func (r Report) Err() error {
	if r.Pure {
		return nil
	}
	return r.Problems
}

// CheckSize refuses a file that is too large to be read as a module.
func CheckSize(module []byte) error {
	if len(module) > MaxModuleSize {
		return Problems{overLimit("it", len(module), "bytes", MaxModuleSize)}
	}
	return nil
}

// Inspect checks a module against the whitelist and the profile. It lists the
// imports whenever they can be read, and returns the parsed module if it is
// pure. A runtime must still check the types of its operands.
func Inspect(module []byte, w Whitelist) (Report, *wasm.Module) {
	r := Report{Imports: []Import{}, Problems: Problems{}}
	if errors.As(CheckSize(module), &r.Problems) {
		return r, nil
	}
	m, err := wasm.Parse(module)
	var unfit []string
	if err == nil {
		unfit = checkProfile(m)
	} else {
		unfit = []string{malformed(err)}
		m, _ = wasm.ParseImports(module)
	}
	if m != nil {
		for _, imp := range m.Imports[:min(len(m.Imports), maxListed)] {
			r.Imports = append(r.Imports, Import{imp.Module, imp.Name, imp.Kind.String()})
		}
		_, impure := w.classify(m)
		r.Problems = append(r.Problems, impure...)
	}
	r.Problems = append(r.Problems, unfit...)
	if r.Pure = len(r.Problems) == 0; !r.Pure {
		return r, nil
	}
	return r, m
}
