package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Path is the path of an operation, such as /accounts/{account}/payments.
// Whatever fills its parameters, it keeps its segments.
type Path struct{ template string }

var (
	pathParameter = regexp.MustCompile(`\{[A-Za-z_][\w.-]*\}`)
	// pathPrefix matches as much of a path as is well formed.
	pathPrefix = regexp.MustCompile(`^(?:[\w/.~!$&'()*+,;=:@-]|%[[:xdigit:]]{2}|` + pathParameter.String() + `)*`)
	dotSegment = regexp.MustCompile(`(?i)/(\.|%2e){1,2}(/|$)`)
)

// ParsePath checks a path as an operation declares it.
func ParsePath(template string) (Path, error) {
	rest := template[len(pathPrefix.FindString(template)):]
	switch {
	case !strings.HasPrefix(template, "/"):
		return Path{}, errors.New("a path starts with /, as in /accounts/{account}; the rest of the address belongs in base_url")
	case strings.Contains(template, "${"):
		return Path{}, errors.New("a path cannot read a variable; put that part in base_url, or write {name} for an argument")
	case strings.HasPrefix(rest, "?"):
		return Path{}, errors.New("a path cannot have a query; list its arguments under query, or put fixed ones in base_url")
	case strings.HasPrefix(rest, "{"), strings.HasPrefix(rest, "}"):
		return Path{}, fmt.Errorf("%.40q is no parameter; write {name}, with letters, digits, _, - and . in the name", rest)
	case rest != "":
		return Path{}, fmt.Errorf("a path cannot hold %.1q; write it as %s", rest, escape(fmt.Sprintf("%.1s", rest)))
	case dotSegment.MatchString(template):
		return Path{}, errors.New("a path cannot have . or .. as a segment; shorten base_url instead")
	}
	return Path{template}, nil
}

func (p Path) String() string { return p.template }

// Parameters returns the names in braces, each once.
func (p Path) Parameters() (names []string) {
	for _, braced := range pathParameter.FindAllString(p.template, -1) {
		if name := strings.Trim(braced, "{}"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// fill returns the path with arguments for its parameters, escaped.
func (p Path) fill(args map[string]any) (string, error) {
	path := p.template
	for _, name := range p.Parameters() {
		value, given := args[name]
		if !given {
			return "", fmt.Errorf("the argument %q is missing", name)
		}
		text, err := parameterText(name, value)
		if err != nil {
			return "", err
		}
		if err := checkSegment(text); err != nil {
			return "", fmt.Errorf("the argument %q is part of a URL's path, so it %w", name, err)
		}
		path = strings.ReplaceAll(path, "{"+name+"}", escape(text)) // which leaves no braces
	}
	return path, nil
}

// structural are the characters that give a path its shape, and the look-alikes
// that Windows turns into slashes.
const structural = `/\?#;%` + "\u2044\u2215\u2216"

// checkSegment refuses what escaping would not make safe. Proxies and servers
// decode a path, some of them twice, and then normalize, trim and resolve it.
func checkSegment(text string) error {
	for _, r := range text {
		if !unicode.IsGraphic(r) || strings.ContainsAny(norm.NFKC.String(string(r)), structural) {
			return fmt.Errorf("cannot hold %q", r)
		}
	}
	if strings.TrimFunc(norm.NFKC.String(text), func(r rune) bool { return r == '.' || unicode.IsSpace(r) }) == "" {
		return errors.New("cannot be empty, or only dots and spaces")
	}
	return nil
}

// parameterText spells an argument for a URL.
func parameterText(name string, value any) (string, error) {
	switch value := value.(type) {
	case string:
		if len(value) > maxLocation {
			return "", errLongLocation
		}
		return value, nil
	case bool:
		return strconv.FormatBool(value), nil
	case json.Number:
		return withoutExponent(string(value)), nil
	}
	return "", fmt.Errorf("the argument %q is part of a URL, so it must be a string, a number or a boolean", name)
}

// withoutExponent writes 1e3 as 1000, which a server would otherwise read as 1,
// or as text. The number comes from strictjson, which bounds its exponent.
func withoutExponent(number string) string {
	if !strings.ContainsAny(number, "eE") {
		return number
	}
	exact, _ := new(big.Rat).SetString(number)
	places, _ := exact.FloatPrec()
	return exact.FloatString(places)
}

// escape leaves only letters, digits and -._~ as they are.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
