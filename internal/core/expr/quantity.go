package expr

import (
	"math/big"

	"cel.dev/cel-go/common/types"

	"github.com/proviso-gate/proviso/internal/core/lazy"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// K and KB are left out: they mean 1000 to some and 1024 to others.
var (
	quantityText = lazy.Regexp(`^([-+]?)(\d{1,40}(?:\.\d{1,40})?|\.\d{1,40})(?:([eE][-+]?\d{1,2})| ?(?:([num])|([KMGTPE]i|[kMGTPE]|)B?))$`)
	multipliers  = map[string]*big.Rat{
		"": big.NewRat(1, 1), "n": big.NewRat(1, 1e9), "u": big.NewRat(1, 1e6), "m": big.NewRat(1, 1e3),
		"k": big.NewRat(1e3, 1), "M": big.NewRat(1e6, 1), "G": big.NewRat(1e9, 1), "T": big.NewRat(1e12, 1), "P": big.NewRat(1e15, 1), "E": big.NewRat(1e18, 1),
		"Ki": big.NewRat(1<<10, 1), "Mi": big.NewRat(1<<20, 1), "Gi": big.NewRat(1<<30, 1), "Ti": big.NewRat(1<<40, 1), "Pi": big.NewRat(1<<50, 1), "Ei": big.NewRat(1<<60, 1),
	}
)

// quantity reads a number with a unit, as an exact decimal.
func quantity(args ...Value) Value {
	s, ok := args[0].(types.String)
	if !ok {
		return Decimal(args[0])
	}
	parts := quantityText().FindStringSubmatch(string(s))
	if parts == nil {
		return types.NewErr("%.40q is not a quantity such as 500m, 2Gi, 10MiB or 5kB", string(s))
	}
	n, _ := new(big.Rat).SetString(parts[1] + parts[2] + parts[3])
	return decimal{n.Mul(n, multipliers[parts[4]+parts[5]])}
}

// duration is CEL's, and also reads days, as the rest of a policy does.
func duration(args ...Value) Value {
	if s, ok := args[0].(types.String); ok {
		if d, err := yamlfile.ParseDuration(string(s)); err == nil {
			return types.Duration{Duration: d}
		}
	}
	return args[0].ConvertToType(types.DurationType)
}
