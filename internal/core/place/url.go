package place

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/lazy"
)

// MaxURL is the longest URL, in bytes.
const MaxURL = 64 << 10

// URL is an absolute URL whose scheme, host and port every reader agrees on.
type URL struct {
	Scheme string // in lower case
	Host   string // as [Host] gives it; empty only for a file
	Port   string // the scheme's own if none was written, or else empty
	path   string // as written
}

var (
	absolute  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)([^?#]*)(.*)$`)
	authority = regexp.MustCompile(`^(\[[^\]]*\]|[^:]*)(?::([1-9]\d{0,4}))?$`)
	domain    = lazy.Regexp(`^[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*$`)
	numeric   = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[[:xdigit:]]*)$`)
	slash     = regexp.MustCompile(`(?i)%2f|%5c|%3b|;`) // servlets cut a name at a semicolon
	onDrive   = regexp.MustCompile(`^/[A-Za-z][:|]`)
	ports     = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ftp": "21"}
)

// ParseURL reads a URL of the form scheme://host/path, or file:///path.
func ParseURL(s string) (URL, error) {
	u, err := parseURL(s)
	if err != nil { // without the URL, which may hold a password
		return URL{}, fmt.Errorf("the URL is unclear: %w", err)
	}
	return u, nil
}

func parseURL(s string) (u URL, err error) {
	if len(s) > MaxURL {
		return u, fmt.Errorf("it is longer than the limit of %d bytes", MaxURL)
	}
	if !visible(s) || strings.ContainsAny(s, `\ `) {
		return u, errors.New("it has a backslash, a space or a character that cannot be seen")
	}
	parts := absolute.FindStringSubmatch(s)
	if parts == nil {
		return u, errors.New("it does not start as https:// does")
	}
	u.Scheme, u.path = strings.ToLower(parts[1]), parts[3]
	if u.Scheme == "file" {
		if parts[2] != "" || parts[4] != "" {
			return u, errors.New("a file is named by file:/// and a path alone")
		}
		return u, nil
	}
	// Up to the slash, since some readers do not end the host at ? or #.
	if start, _, _ := strings.Cut(s[len(parts[1])+len("://"):], "/"); strings.Contains(start, "@") {
		return u, errors.New("it has a user name, which can pass for its host")
	}
	address := authority.FindStringSubmatch(parts[2])
	if address == nil {
		return u, errors.New("its port is not a plain number")
	}
	if port, _ := strconv.Atoi(address[2]); port > 65535 {
		return u, errors.New("its port is past 65535")
	}
	u.Port = cmp.Or(address[2], ports[u.Scheme])
	u.Host, err = Host(address[1])
	return u, err
}

// Size is the length of the path as written.
func (u URL) Size() int { return len(u.path) }

// Path returns the path decoded, and as [CleanPath] gives it.
func (u URL) Path() (string, error) {
	decoded, err := url.PathUnescape(cmp.Or(u.path, "/"))
	if err != nil || slash.MatchString(u.path) {
		return "", fmt.Errorf("the path %.80q has a semicolon, an escaped slash or a broken escape, which servers read differently", u.path)
	}
	if u.Scheme == "file" && onDrive.MatchString(path.Clean(decoded)) {
		if decoded = decoded[1:]; !drive.MatchString(decoded) {
			return "", fmt.Errorf("the path %.80q may be on a drive, but does not start as /C:/ does", u.path)
		}
	}
	return CleanPath(decoded)
}

// Host returns a name in lower case and without a final dot, or an IP address in
// its one standard form and without brackets.
func Host(s string) (string, error) {
	name := strings.TrimSuffix(s, ".")
	inner, bracketed := strings.CutPrefix(s, "[")
	inner, closed := strings.CutSuffix(inner, "]")
	switch ip, err := netip.ParseAddr(inner); {
	case err == nil && bracketed == closed && (ip.Is4() && !bracketed || ip.Is6() && !ip.Is4In6() && ip.Zone() == ""):
		return ip.String(), nil
	case err == nil || numeric.MatchString(name):
		return "", fmt.Errorf("the host %.80q may be an IP address, but is not written as 192.0.2.1 or 2001:db8::1 is", s)
	case len(name) > 253 || !domain().MatchString(name):
		return "", fmt.Errorf("the host %.80q is not a name of ASCII letters, digits, - and _, with dots between", s)
	}
	return strings.ToLower(name), nil
}

// IsIP reports whether a host is an IP address, and not a name.
func IsIP(s string) (bool, error) {
	host, err := Host(s)
	_, notIP := netip.ParseAddr(host)
	return notIP == nil, err
}

// IsLoopback reports whether a host, without brackets or a port, is the machine
// that reads it. It is for the gateway's own addresses, and not for rules.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// InDomain reports whether a host is the given one, or a name below it.
func InDomain(s, parent string) (bool, error) {
	host, err := Host(s)
	if err != nil {
		return false, err
	}
	parent, err = Host(parent)
	return err == nil && (host == parent || strings.HasSuffix(host, "."+parent)), err
}
