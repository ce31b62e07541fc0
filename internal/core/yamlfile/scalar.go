package yamlfile

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Text returns a scalar as it was written, so 1.10 is "1.10" and true is "true".
func (n *Node) Text() (string, error) {
	switch n.kind {
	case Null:
		return "", n.mustBe("text", "give it a value, in quotes if that is null, ~ or starts with #")
	case List, Map:
		return "", n.mustBe("text", "if it is one value, "+quoteIt)
	default:
		return n.text, nil
	}
}

// WithText returns a String with other text, at the same place.
func (n *Node) WithText(text string) *Node {
	return &Node{src: n.src, line: n.line, column: n.column, name: n.name, kind: String, text: text}
}

// OneOf returns the value if it is one of the words.
func (n *Node) OneOf(words ...string) (string, error) {
	text, err := n.Text()
	if err == nil && !slices.Contains(words, text) {
		return "", n.Errorf("%s cannot be %.80q; %w", n.name, text, &ChoiceError{text, words})
	}
	return text, err
}

// Bool reads true or false.
func (n *Node) Bool() (bool, error) {
	switch n.text {
	case "true", "True", "TRUE":
		return true, nil
	case "false", "False", "FALSE":
		return false, nil
	}
	return false, n.mustBe("true or false", "write one of those two words")
}

// decimal captures a number's sign, whole part, fraction and exponent.
var decimal = regexp.MustCompile(`^(?:\+|(-))?(?:(\d+)(?:\.(\d*))?|\.(\d+))([eE][-+]?\d+)?$`)

// Number returns a finite number exactly, spelled as in JSON. It refuses 010,
// 0x10 and 1_000, on which versions of YAML disagree.
func (n *Node) Number() (string, error) {
	parts := decimal.FindStringSubmatch(n.text)
	if parts == nil {
		return "", n.mustBe("a finite number", "write plain digits, as in 5000 or 0.25")
	}
	sign, whole, fraction, exponent := parts[1], cmp.Or(parts[2], "0"), parts[3]+parts[4], parts[5]
	if len(whole) > 1 && whole[0] == '0' {
		return "", n.Errorf("%.80s could be octal or decimal; remove the leading zero, or put it in quotes if it is text", n.text)
	}
	if strings.Contains(n.text, ".") {
		whole += "." + cmp.Or(fraction, "0")
	}
	text := sign + whole + exponent
	power, _ := strconv.ParseFloat(strings.TrimLeft(exponent, "eE"), 64) // 0 where there is none
	if _, err := strconv.ParseFloat(text, 64); err != nil || len(text) > maxDigits || math.Abs(power) > maxDigits {
		return "", n.Errorf("the number %.40s is out of range; keep it below 1e308, and its digits and exponent within %d", text, maxDigits)
	}
	return text, nil
}

// maxDigits keeps exact arithmetic on a number cheap.
const maxDigits = 400

// Float returns the double nearest to a [Node.Number].
func (n *Node) Float() (float64, error) {
	text, err := n.Number()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(text, 64)
}

// Int reads a whole number.
func (n *Node) Int() (int, error) {
	i, err := strconv.Atoi(n.text)
	if err != nil {
		return 0, n.mustBe("a whole number", "write up to 18 plain digits, as in 3")
	}
	_, err = n.Number()
	return i, err
}

var duration = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?((?:\d+(?:\.\d+)?(?:h|ms|m|s))*)$`)

// maxDuration leaves room to add a duration to the time without overflow.
const maxDuration = 100 * 365 * 24 * time.Hour

// Duration reads a length of time, as [ParseDuration] does.
func (n *Node) Duration() (time.Duration, error) {
	d, err := ParseDuration(n.text)
	switch {
	case errors.Is(err, errTooLong):
		return 0, n.mustBe("at most 100 years", "shorten it")
	case err != nil:
		return 0, n.mustBe("a duration", err.Error())
	}
	return d, nil
}

var errTooLong = errors.New("a duration is at most 100 years")

// ParseDuration reads a length of time such as 45s, 5m, 1h30m or 7d. It is
// never negative, and only 0 may go without a unit.
func ParseDuration(text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	parts := duration.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return 0, errors.New("write a number and a unit, as in 45s, 5m, 24h or 7d")
	}
	days, errDays := time.ParseDuration(cmp.Or(parts[1], "0") + "h")
	rest, errRest := time.ParseDuration(cmp.Or(parts[2], "0"))
	if errDays != nil || errRest != nil || days > maxDuration/24 || rest > maxDuration-24*days {
		return 0, errTooLong
	}
	return 24*days + rest, nil
}
