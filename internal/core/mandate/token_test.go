package mandate

import (
	"encoding/hex"
	"testing"
)

// Stored hashes must go on matching the tokens that agents hold.
func TestTokenFormat(t *testing.T) {
	token := NewToken([32]byte{0xfb, 0xff})
	if token != "proviso_-_8AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA" {
		t.Errorf("got the token %s", token)
	}
	if hash := token.Hash(); hex.EncodeToString(hash[:]) != "dd69defe316c854e14761ff78e6645fae0d8933e763a23925d30f8f14a370062" {
		t.Errorf("got the hash %x", hash)
	}
	if id := NewID([8]byte{0xab, 7: 1}); id != "man_ab00000000000001" {
		t.Errorf("got the ID %s", id)
	}
}
