package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/proviso-gate/proviso/internal/core/textfile"
)

// Collector is where spans go.
type Collector struct {
	URL     string // in whole
	Headers map[string]string
	Timeout time.Duration // of one batch with its retries; zero means 10 seconds
	Gzip    bool
	TLS     *tls.Config // nil means the system's roots
}

const variablePrefix = "OTEL_EXPORTER_OTLP_"

// variable returns an exporter's setting for traces, or else that for all signals.
func variable(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv(variablePrefix+"TRACES_"+name), os.Getenv(variablePrefix+name)))
}

// FindCollector reads the standard variables, and returns nil if traces are off. A
// configured collector takes the place of their endpoint and headers. No error
// quotes either of those.
func FindCollector(configured *Collector) (*Collector, error) {
	exporters := strings.FieldsFunc(strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")), func(r rune) bool { return r == ',' || r == ' ' })
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || len(exporters) > 0 && !slices.Contains(exporters, "otlp") {
		return nil, nil
	}
	var c Collector
	var err error
	switch {
	case configured != nil:
		c = *configured
	case variable("ENDPOINT") == "":
		return nil, nil
	case strings.EqualFold(variable("PROTOCOL"), "grpc"):
		return nil, errors.New(variablePrefix + "PROTOCOL is grpc; set it to http/protobuf, and name the collector's HTTP port, usually 4318")
	default:
		if c.URL, err = endpoint(); err != nil {
			return nil, err
		}
		if c.Headers, err = headerVariable(); err != nil {
			return nil, err
		}
	}
	if text := variable("TIMEOUT"); text != "" {
		ms, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, errors.New(variablePrefix + "TIMEOUT is not a number; give it in milliseconds, as in 10000")
		}
		c.Timeout = time.Duration(ms) * time.Millisecond
	}
	c.Gzip = strings.EqualFold(variable("COMPRESSION"), "gzip")
	if c.TLS, err = tlsVariables(); err != nil {
		return nil, err
	}
	return &c, nil
}

func endpoint() (string, error) {
	u, err := url.Parse(variable("ENDPOINT"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New(variablePrefix + "ENDPOINT is not an http or https address; write it whole, as in http://127.0.0.1:4318")
	}
	if os.Getenv(variablePrefix+"TRACES_ENDPOINT") == "" {
		u = u.JoinPath("v1", "traces")
	}
	return u.String(), nil
}

// headerVariable returns the headers that the environment has for a collector.
func headerVariable() (map[string]string, error) {
	headers := map[string]string{}
	for pair := range strings.SplitSeq(variable("HEADERS"), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); !paired || name == "" || strings.ContainsAny(name, " :") || err != nil || strings.ContainsFunc(name+value, unicode.IsControl) {
			return nil, errors.New(variablePrefix + "HEADERS cannot be read; write name=value,name=value, with %2C for a comma and %25 for a % in a value")
		}
		headers[name] = value
	}
	return headers, nil
}

func tlsVariables() (*tls.Config, error) {
	config := new(tls.Config)
	if path := variable("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(textfile.Plain(pem)) {
			return nil, fmt.Errorf("%sCERTIFICATE names %s; name a readable file of PEM certificates", variablePrefix, path)
		}
	}
	if cert, key := variable("CLIENT_CERTIFICATE"), variable("CLIENT_KEY"); cert != "" || key != "" {
		certPEM, certErr := os.ReadFile(cert)
		keyPEM, keyErr := os.ReadFile(key)
		pair, err := tls.X509KeyPair(textfile.Plain(certPEM), textfile.Plain(keyPEM))
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("%sCLIENT_CERTIFICATE and CLIENT_KEY must name a pair of PEM files: %w", variablePrefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
