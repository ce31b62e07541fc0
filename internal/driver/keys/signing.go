package keys

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/proviso-gate/proviso/internal/core/textfile"
)

// The purposes of the keys that sign for all nodes, besides the ledger's.
const (
	Fence   = "fence"   // Ed25519, for the permits that fenced servers check
	Signals = "signals" // RSA, for Shared Signals
)

// ErrPurpose means that no key has the purpose that was named.
var ErrPurpose = errors.New("there is no such key: choose " + Fence + " or " + Signals)

// AddSigning makes a key, and once that is durable returns its public half: the
// base64 of its SubjectPublicKeyInfo, as in the body of a PEM file.
func (r Ring) AddSigning(purpose string) (public string, err error) {
	var key crypto.Signer
	switch purpose {
	case Fence:
		_, key, err = ed25519.GenerateKey(nil)
	case Signals:
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	default:
		err = ErrPurpose
	}
	if err != nil {
		return "", err
	}
	public = publicHalf(key)
	return public, save(r.signingPath(purpose, public), key)
}

// Signing returns the private half of a key.
func (r Ring) Signing(purpose, public string) (crypto.Signer, error) {
	path, problem := r.signingPath(purpose, public), "is missing"
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil {
		problem = "is not the one that the ledger records"
	}
	if block, _ := pem.Decode(textfile.Plain(data)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(crypto.Signer); ok && publicHalf(key) == public {
			return key, nil
		}
	}
	return nil, fmt.Errorf("the %s key %s %s: copy it from another node or a backup, or if it is lost, run `proviso key replace %[1]s`", purpose, path, problem)
}

// DropSigning destroys the private half of a key, if it is here.
func (r Ring) DropSigning(purpose, public string) error {
	if err := os.Remove(r.signingPath(purpose, public)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// signingPath names a file for its key, so that making one never overwrites another.
func (r Ring) signingPath(purpose, public string) string {
	digest := sha256.Sum256([]byte(public))
	return filepath.Join(string(r), fmt.Sprintf("%s-%x.pem", purpose, digest[:4]))
}

func publicHalf(key crypto.Signer) string {
	der, _ := x509.MarshalPKIXPublicKey(key.Public()) // it knows every kind that can be made or parsed
	return base64.StdEncoding.EncodeToString(der)
}
