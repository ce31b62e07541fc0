package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"
)

// selfSigned returns a certificate for loopback that is its own authority, and its key.
func selfSigned() (cert, key string) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	encode := func(kind string, data []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
	}
	return encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private))),
		encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func deployTLS(t *testing.T) (d *deployment, cert string) {
	d = deploy(t, "servers:", "tls: {cert: gateway.crt, key: gateway.key}\nservers:")
	cert, key := selfSigned()
	d.write("gateway.crt", "\uFEFF"+strings.ReplaceAll(cert, "\n", "\r\n")) // as an editor on Windows saves it
	d.write("gateway.key", key)
	return d, cert
}

func TestTLSFollowsItsFiles(t *testing.T) {
	d, first := deployTLS(t)
	p := d.serve()
	shakes := func(cert string, version uint16) bool {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(cert))
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, MinVersion: version, MaxVersion: version}}
		conn, err := dialer.DialContext(t.Context(), "tcp", strings.TrimSuffix(strings.TrimPrefix(p.url, "https://"), "/mcp"))
		return err == nil && conn.Close() == nil
	}
	if !shakes(first, tls.VersionTLS12) || shakes(first, tls.VersionTLS11) {
		t.Error("the least version is not TLS 1.2")
	}

	second, key := selfSigned()
	d.write("gateway.crt", second)
	eventually(t, "half a renewal is noticed", func() bool {
		if !shakes(first, tls.VersionTLS13) {
			t.Fatal("half a renewal has ended the service")
		}
		return strings.Contains(p.logged(), "the earlier TLS certificate stays in use")
	})
	if out, status := d.run("serve"); status != 2 || !strings.Contains(out, "are not a certificate and its key") {
		t.Errorf("a gateway that starts now ends with %d: %s", status, out)
	}
	d.no("are not a certificate and its key", "doctor")
	d.write("gateway.key", key)
	eventually(t, "the new certificate is in use", func() bool { return shakes(second, tls.VersionTLS13) })
}

func TestClientsTrustAPrivateCA(t *testing.T) {
	d, _ := deployTLS(t)
	p, operator, agent := d.serve(), d.credential("ada", "admin"), d.grant()
	for _, c := range []struct{ command, ca, want string }{
		{"console", "", "set PROVISO_CA_FILE"},
		{"console", "gateway.key", "has no certificate"},
		{"console", "gateway.crt", strings.TrimSuffix(p.url, "/mcp") + "/console/link#"},
		{"stdio", "", "set PROVISO_CA_FILE"},
		{"stdio", "gateway.crt", "receipt 1"},
	} {
		cmd := d.command(c.command, "--gateway", p.url)
		cmd.Env = append(cmd.Environ(), "PROVISO_CA_FILE="+c.ca, "PROVISO_OPERATOR_TOKEN="+operator, "PROVISO_TOKEN="+agent.Token)
		cmd.Stdin = strings.NewReader(callMessage(1, "note", "{}") + "\n")
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), c.want) {
			t.Errorf("%s with the CA %q says %s, want %q", c.command, c.ca, out, c.want)
		}
	}
}
