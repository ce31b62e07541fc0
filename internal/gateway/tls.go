package gateway

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso-gate/proviso/internal/core/textfile"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// lookEvery is how often, at most, a handshake looks at the files again.
const lookEvery = time.Second

func (c *Config) readTLS(r *configReader, n *yamlfile.Node) {
	if n == nil {
		return
	}
	fields, err := n.Fields("cert", "key")
	if !r.ok(err) {
		return
	}
	if fields.Get("cert") == nil || fields.Get("key") == nil {
		r.ok(n.Errorf("tls needs two PEM files, as in tls: {cert: gateway.crt, key: gateway.key}"))
	}
	setting(r, &c.TLS.Cert, fields.Get("cert"), c.readPath)
	setting(r, &c.TLS.Key, fields.Get("key"), c.readPath)
	if strings.HasPrefix(c.PublicURL, "http:") {
		r.ok(n.Errorf("with tls the gateway speaks only https, but public_url starts with http:; correct that"))
	}
}

// Scheme is what the gateway's own listener speaks.
func (c *Config) Scheme() string {
	if c.TLS.Cert != "" {
		return "https"
	}
	return "http"
}

// Secure puts TLS on a listener, if the configuration has it.
func (c *Config) Secure(listener net.Listener, log *slog.Logger) (net.Listener, error) {
	if c.TLS.Cert == "" {
		if bound, ok := listener.Addr().(*net.TCPAddr); ok && !bound.IP.IsLoopback() && !strings.HasPrefix(c.PublicURL, "https:") {
			log.Warn("listening beyond this machine without TLS: set tls, or put a TLS proxy in front and name it in public_url")
		}
		return listener, nil
	}
	pair := &keyPair{config: c, log: log}
	if err := pair.load(); err != nil {
		return nil, err
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: pair.get,
	}), nil
}

// keyPair follows the two files. A renewal writes one before the other, so a pair
// that cannot be used leaves the last good one in place.
type keyPair struct {
	config  *Config
	log     *slog.Logger
	current atomic.Pointer[tls.Certificate]

	mu        sync.Mutex
	looked    time.Time
	cert, key []byte // of the current one
	complaint string // the last that was logged
}

func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if p.mu.TryLock() { // a slow disk holds up one handshake, and not all
		defer p.mu.Unlock()
		if time.Since(p.looked) >= lookEvery {
			p.reload()
		}
	}
	return p.current.Load(), nil
}

func (p *keyPair) reload() {
	err := p.load()
	if err == nil {
		p.complaint = ""
	} else if err.Error() != p.complaint {
		p.complaint = err.Error()
		p.log.Error("the earlier TLS certificate stays in use", "error", err)
	}
}

func (p *keyPair) load() error {
	p.looked = time.Now()
	files := p.config.TLS
	cert, certErr := ReadFile("TLS certificate", files.Cert)
	key, keyErr := ReadFile("TLS key", files.Key)
	if err := errors.Join(certErr, keyErr); err != nil || p.cert != nil && bytes.Equal(cert, p.cert) && bytes.Equal(key, p.key) {
		return err
	}
	pair, err := tls.X509KeyPair(textfile.Plain(cert), textfile.Plain(key))
	if err != nil {
		return fmt.Errorf("%s and %s are not a certificate and its key (%w); give both as PEM, the gateway's own certificate first, and the key without a passphrase", files.Cert, files.Key, err)
	}
	p.cert, p.key = cert, key
	p.current.Store(&pair)

	p.log.Info("using a TLS certificate", "expires", pair.Leaf.NotAfter)
	if err := p.config.checkLeaf(pair.Leaf); err != nil {
		p.log.Warn(err.Error()) // and no more: a gateway that is up can still be told to stop an agent
	}
	return nil
}

func (c *Config) checkLeaf(leaf *x509.Certificate) error {
	if now := time.Now(); now.After(leaf.NotAfter) || now.Before(leaf.NotBefore) {
		return fmt.Errorf("clients will refuse the TLS certificate, which is valid only from %s to %s; renew it", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	if own, err := url.Parse(c.URL()); err == nil && leaf.VerifyHostname(own.Hostname()) != nil {
		return fmt.Errorf("the TLS certificate is not for %s, the host in the gateway's links; set public_url to one of its names %q", own.Hostname(), leaf.DNSNames)
	}
	return nil
}

// CheckTLS says why no gateway would start with the certificate, or no client take it.
func (c *Config) CheckTLS() error {
	if c.TLS.Cert == "" {
		return nil
	}
	pair := &keyPair{config: c, log: slog.New(slog.DiscardHandler)}
	if err := pair.load(); err != nil {
		return err
	}
	return c.checkLeaf(pair.current.Load().Leaf)
}

// ReadRoots returns the system's authorities, and those in a PEM file.
func ReadRoots(path string) (*x509.CertPool, error) {
	data, err := ReadFile("CA certificate", path)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(textfile.Plain(data)) {
		return nil, fmt.Errorf("%s has no certificate; give a PEM file, with a line -----BEGIN CERTIFICATE-----", path)
	}
	return roots, nil
}
