package purity

import (
	"errors"
	"fmt"
	"slices"

	"github.com/proviso-gate/proviso/internal/core/wasm"
)

// Proof is an upper bound on what a module can ask for.
type Proof struct {
	Profile   int `json:"profile"`
	Whitelist struct {
		Version int    `json:"version"`
		SHA256  string `json:"sha256"`
	} `json:"whitelist"`
	// Imports has the line of each imported [Function], in the file's order.
	// One that is imported twice is listed once, which bounds a proof's size.
	Imports []string `json:"imports"`
}

// classify returns the lines of the pure imports, and what is wrong with the rest.
func (w Whitelist) classify(m *wasm.Module) (pure, problems []string) {
	if len(m.Imports) > maxImports {
		problems = append(problems, overLimit("it", len(m.Imports), "imports", maxImports))
	}
	for _, imp := range m.Imports[:min(len(m.Imports), maxListed)] {
		i := lookup(imp.Name)
		if imp.Module != ImportModule || imp.Kind != wasm.KindFunc || !w.has(i) || !m.Types[imp.Func].Equal(functions[i].Type) {
			problems = append(problems, explain(m, imp))
		} else if !slices.Contains(pure, lines[i]) {
			pure = append(pure, lines[i])
		}
	}
	return pure, slices.Compact(problems)
}

// Admits checks a proof on its own: it must be of a profile and a whitelist
// known here, and each import must be on that whitelist and on this one.
func (w Whitelist) Admits(p Proof) error {
	theirs, known := KnownWhitelist(p.Whitelist.SHA256)
	if p.Profile != ProfileVersion || p.Whitelist.Version != WhitelistVersion || !known {
		return fmt.Errorf("%w: its profile or whitelist is unknown here; certify the module again, or upgrade Proviso", ErrProof)
	}
	for _, line := range p.Imports {
		i := slices.Index(lines, line)
		if !theirs.has(i) {
			return fmt.Errorf("%w: it lists %.80q, which is not on its own whitelist", ErrProof, line)
		}
		if !w.has(i) {
			return Problems{turnedOff(functions[i])}
		}
	}
	return nil
}

// ErrProof is a proof that is signed, but untrue or not understood.
var ErrProof = errors.New("the certificate's proof does not hold")

// check derives the proof from the module's imports, and compares.
func (w Whitelist) check(p Proof, module []byte) error {
	m, err := wasm.ParseImports(module)
	if err != nil {
		return Problems{malformed(err)}
	}
	derived, problems := w.classify(m)
	if problems != nil {
		return Problems(problems)
	}
	if !slices.Equal(derived, p.Imports) {
		return fmt.Errorf("%w: it does not list the module's imports; certify the module again", ErrProof)
	}
	return w.Admits(p)
}
