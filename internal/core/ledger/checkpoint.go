package ledger

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Checkpoint commits to the first Size entries of a ledger.
type Checkpoint struct {
	Size int64
	Root tlog.Hash
}

// PublicKey checks the checkpoints of one ledger.
type PublicKey struct {
	text     string
	verifier note.Verifier
}

// ParsePublicKey reads the form that [PublicKey.String] gives.
func ParsePublicKey(text string) (PublicKey, error) {
	verifier, err := note.NewVerifier(text)
	if err != nil {
		return PublicKey{}, errors.New("that is not a ledger's public key, which has the form proviso/NAME+HASH+KEY")
	}
	return PublicKey{text, verifier}, nil
}

// String returns the key as a signed note's verifier key.
func (k PublicKey) String() string { return k.text }

// Name returns the part of the key that signatures name it by.
func (k PublicKey) Name() string { return k.verifier.Name() }

// Open is [OpenCheckpoint] with this key.
func (k PublicKey) Open(signed []byte) (Checkpoint, error) { return OpenCheckpoint(signed, k) }

// OpenCheckpoint returns the checkpoint in a note, if one of the keys signed it.
func OpenCheckpoint(signed []byte, keys ...PublicKey) (Checkpoint, error) {
	n, err := openNote("checkpoint", signed, keys)
	if err != nil {
		return Checkpoint{}, err
	}
	lines := strings.Split(n.Text, "\n")
	if len(lines) >= 4 && lines[0] == n.Sigs[0].Name {
		size, sizeErr := strconv.ParseInt(lines[1], 10, 64)
		root, rootErr := tlog.ParseHash(lines[2])
		if sizeErr == nil && rootErr == nil && size >= 0 {
			return Checkpoint{size, root}, nil
		}
	}
	return Checkpoint{}, errors.New("it is signed, but it is not a checkpoint")
}

// ClaimedSize returns the size that a checkpoint states, whoever signed it.
func ClaimedSize(signed []byte) (size int64, ok bool) {
	var name string
	_, err := fmt.Sscanf(string(signed), "%s\n%d\n", &name, &size)
	return size, err == nil
}

// OpenExact returns a note's text and the key that signed it. A note may
// otherwise carry signatures of strangers, and spell base64 in several ways;
// here no byte of it can change. Kind says what it is, for the error.
func OpenExact(kind string, signed []byte, keys ...PublicKey) (text string, signer PublicKey, err error) {
	n, err := openNote(kind, signed, keys)
	if err != nil {
		return "", signer, err
	}
	sig := n.Sigs[0]
	if _, err := base64.StdEncoding.Strict().DecodeString(sig.Base64); err != nil || string(signed) != fmt.Sprintf("%s\n— %s %s\n", n.Text, sig.Name, sig.Base64) {
		return "", signer, errors.New("its signature was respelt, or another was added")
	}
	return n.Text, keys[slices.IndexFunc(keys, func(k PublicKey) bool { return k.Name() == sig.Name })], nil
}

func openNote(kind string, signed []byte, keys []PublicKey) (*note.Note, error) {
	verifiers := map[string]note.Verifier{} // a key given twice would be ambiguous
	for _, k := range slices.Backward(keys) {
		verifiers[k.Name()] = k.verifier
	}
	n, err := note.Open(signed, note.VerifierList(slices.Collect(maps.Values(verifiers))...))
	if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
		return nil, fmt.Errorf("it is not signed by the key %s", strings.Join(slices.Sorted(maps.Keys(verifiers)), " or "))
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a valid signed %s: %w", kind, err)
	}
	return n, nil
}

// Key signs checkpoints.
type Key struct {
	PublicKey
	private ed25519.PrivateKey
}

// NewKey returns the key of a ledger, which is named after its public half.
func NewKey(private ed25519.PrivateKey) (*Key, error) {
	public := private.Public().(ed25519.PublicKey)
	digest := sha256.Sum256(public)
	text, err := note.NewEd25519VerifierKey(fmt.Sprintf("proviso/%x", digest[:8]), public)
	if err != nil {
		return nil, err
	}
	key, err := ParsePublicKey(text)
	return &Key{key, private}, err
}

// Sign returns the checkpoint as a signed note.
func (k *Key) Sign(c Checkpoint) ([]byte, error) {
	return k.SignText(fmt.Sprintf("%s\n%d\n%s\n", k.verifier.Name(), c.Size, c.Root))
}

// SignText returns text as a signed note. Its first line must say what it is:
// one that starts with the key's name is a checkpoint.
func (k *Key) SignText(text string) ([]byte, error) {
	return note.Sign(&note.Note{Text: text}, signer{k.verifier, k.private})
}

type signer struct {
	note.Verifier
	private ed25519.PrivateKey
}

func (s signer) Sign(message []byte) ([]byte, error) { return ed25519.Sign(s.private, message), nil }
