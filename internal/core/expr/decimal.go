package expr

import (
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/proviso-gate/proviso/internal/core/certify"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
)

// decimal is an exact number. Division keeps it exact, so it is really a
// fraction. It never changes.
type decimal struct{ rat *big.Rat }

var decimalType = types.NewOpaqueType("decimal")

// maxDecimalBits stops repeated products from growing without end.
const maxDecimalBits = 8192

func newDecimal(r *big.Rat) Value {
	if r.Num().BitLen()+r.Denom().BitLen() > maxDecimalBits {
		return types.NewErr("a decimal has grown past the limit of %d bits", maxDecimalBits)
	}
	return decimal{r}
}

// big.Rat alone would also read 1/3, 0x10 and 1_000.
var decimalText = regexp.MustCompile(`^[-+]?\d+(\.\d+)?([eE][-+]?\d{1,3})?$`)

// Decimal returns a number, or a string that spells one, as an exact decimal.
// A double stands for the shortest decimal that names it.
func Decimal(v Value) Value {
	if s, ok := v.(types.String); ok {
		if len(s) > strictjson.MaxNumberLength || !decimalText.MatchString(string(s)) {
			return types.NewErr("%.40q is not a decimal such as 12.50", string(s))
		}
		r, _ := new(big.Rat).SetString(string(s))
		return newDecimal(r)
	}
	n, ok := Number(v)
	if !ok {
		return mistyped("a finite number", v)
	}
	return decimal{n.Written()}
}

// FromNumber returns a double as a double, and any other number as a decimal.
func FromNumber(n certify.Number) Value {
	if f, binary := n.Float(); binary {
		return types.Double(f)
	}
	return decimal{n.Rat()}
}

// String returns every digit, or 40 more than it takes for them to repeat.
func (d decimal) String() string {
	places, exact := d.rat.FloatPrec()
	if exact {
		return d.rat.FloatString(places)
	}
	return strings.TrimRight(d.rat.FloatString(places+len(d.rat.Denom().String())+40), "0")
}

func (d decimal) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("a decimal is not a %v", t)
}

func (d decimal) ConvertToType(t ref.Type) Value {
	switch t {
	case types.TypeType:
		return decimalType
	case types.StringType:
		return types.String(d.String())
	case types.DoubleType:
		f, _ := d.rat.Float64()
		return finite(f)
	case types.IntType, types.UintType:
		return types.String(new(big.Int).Quo(d.rat.Num(), d.rat.Denom()).String()).ConvertToType(t)
	}
	return types.NewErr("a decimal is not a %s", t.TypeName())
}

func (d decimal) Equal(other Value) Value { return equal(d, other) }
func (d decimal) Type() ref.Type          { return decimalType }
func (d decimal) Value() any              { return d.rat }

// ParseNumber reads a JSON number without changing what it says: as an int, as
// a double where the text is how that double prints, and else as a decimal.
func ParseNumber(text string) Value {
	exponent := strings.IndexByte(text, 'e') >= 0 || strings.IndexByte(text, 'E') >= 0
	if !exponent && strings.IndexByte(text, '.') < 0 {
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(i)
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	// Past 2^53 the print of a double is also an integer that is not that double.
	if err != nil || f <= -maxWhole || f >= maxWhole {
		return Decimal(types.String(text))
	}
	if len(text) <= 16 && !exponent { // 15 digits always survive
		return types.Double(f)
	}
	written := canonicalNumber(text)
	for _, precision := range []int{-1, 15, 16} {
		if canonicalNumber(strconv.FormatFloat(f, 'e', precision, 64)) == written {
			return types.Double(f)
		}
	}
	return Decimal(types.String(text))
}
