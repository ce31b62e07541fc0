package cli

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/keys"
)

// certifier holds the flags of a command that signs for a file.
type certifier struct{ key, name, expires string }

func (c *certifier) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.key, "key", "", "the certifier's Ed25519 private key, a PEM `FILE` (default: your account's own, made on first use)")
	cmd.Flags().StringVar(&c.name, "name", "", "the executor's `NAME` (default: the file's)")
	cmd.Flags().StringVar(&c.expires, "expires", "365d", "`WHEN` the certificate ends: 90d or 2027-01-31T18:00:00Z")
}

// certified is a certificate that has been written.
type certified struct {
	Name        string    `json:"name"`
	Certificate string    `json:"certificate"` // its file
	Key         string    `json:"key"`
	Expires     time.Time `json:"expires"`
}

// sign writes what seal makes beside the file at path, as PATH.cert.
func (c *certifier) sign(path string, seal func(purity.Terms, ed25519.PrivateKey) ([]byte, error)) (_ certified, err error) {
	terms := purity.Terms{Name: c.name, Issued: time.Now()}
	if terms.Name == "" {
		terms.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
	if terms.Expires, err = parseWhen("--expires", c.expires, terms.Issued, yamlfile.Ahead); err != nil {
		return certified{}, err
	}
	key, err := c.privateKey()
	if err != nil {
		return certified{}, err
	}
	sealed, err := seal(terms, key)
	if err != nil {
		return certified{}, err
	}
	done := certified{terms.Name, path + purity.CertificateSuffix, purity.PublicKeyOf(key).String(), terms.Expires.UTC().Truncate(time.Second)}
	return done, os.WriteFile(done.Certificate, sealed, 0o644)
}

// privateKey keeps the default outside any state, so that a gateway cannot certify.
func (c *certifier) privateKey() (ed25519.PrivateKey, error) {
	if c.key != "" {
		key, err := keys.Load(c.key)
		if err != nil {
			return nil, fmt.Errorf("%w; `openssl genpkey -algorithm ed25519 -out FILE` makes a key, or leave --key out", err)
		}
		return key, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("there is no place for your certifier's key (%w): name one with --key", err)
	}
	return keys.LoadOrCreate(filepath.Join(dir, "proviso", "certifier.pem"))
}

func (c certified) describe(p *page) {
	p.line("Wrote %s, which holds until %s.", c.Certificate, timestamp(c.Expires))
	p.line("A gateway accepts it if its trust.yaml has the signer's key:")
	p.line("")
	p.line("  version: 1")
	p.line("  keys:")
	p.line("    our-certifier: {role: certifier, key: %q}", c.Key)
}

func (a *app) executorCertify() *cobra.Command {
	var c certifier
	cmd := &cobra.Command{
		Use:   "certify FILE",
		Short: "Prove a module pure, and sign its certificate",
		Long: `Inspect a WebAssembly module and, if it is pure, write its signed certificate
beside it as FILE.cert. Exit status 1 means that it is impure or malformed.`,
		Args: cobra.MatchAll(arguments(1, 1), notEmpty("key", "name")),
		RunE: func(cmd *cobra.Command, args []string) error {
			module, report, err := inspectFile(cmd, args[0])
			if err != nil {
				return err
			}
			if !report.Pure {
				return no(report.Err())
			}
			done, err := c.sign(args[0], func(terms purity.Terms, key ed25519.PrivateKey) ([]byte, error) {
				return purity.Certify(module, terms, key)
			})
			if err != nil {
				return err
			}
			return a.show(cmd, done, done.describe)
		},
	}
	c.flags(cmd)
	return cmd
}
