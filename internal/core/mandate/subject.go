package mandate

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxSubject is the limit, in bytes, of an issuer and of a subject's ID.
const maxSubject = 512

// Subject is someone whom an identity provider vouches for: a token's iss and sub.
// Both are compared byte for byte.
type Subject struct {
	Issuer string `json:"issuer"`
	ID     string `json:"id"`
}

// Check reports what is wrong with a subject.
func (s Subject) Check() error {
	for _, text := range []string{s.Issuer, s.ID} {
		if text == "" || text != strings.TrimSpace(text) || len(text) > maxSubject || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return fmt.Errorf("a subject needs an issuer and an ID, each of 1 to %d bytes, without control characters or spaces around it", maxSubject)
		}
	}
	return nil
}

// Names returns the names that the ledger may know a person by, best first. The
// last is theirs alone, for when another person has had the label before.
func (s Subject) Names(label string) []string {
	mark := sha256.Sum256([]byte(s.Issuer + "\x00" + s.ID))
	own := fmt.Sprintf("#%x", mark[:8])
	if label == "" || !Plain(personPrefix+label+own) {
		return []string{personPrefix + own}
	}
	if strings.Contains(label, "#") { // which could pass for another's mark
		return []string{personPrefix + label + own}
	}
	return []string{personPrefix + label, personPrefix + label + own}
}
