package gateway

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestTheLogHidesSecretsWhereverALineHasThem(t *testing.T) {
	const secret = "p@ss/word-of-ours"
	config, err := Draft("proviso.yaml", []byte("version: 1\nlog: {level: warn}\ndatabase: postgres://u:p%40ss%2Fword-of-ours@127.0.0.1:1,127.0.0.1:2/db\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, json := range []bool{false, true} {
		var out strings.Builder
		log := config.Log(&out, json)
		log.Info("below the level")
		log.With("with", secret).WithGroup("group").Warn(secret, "error", errors.New(secret), slog.Group("inner", "list", []string{secret}),
			"behind", struct{ Pointer *string }{new(secret)}, "jwt", "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln", "count", 7)
		if text := out.String(); strings.Count(text, "[secret]") != 5 || strings.Contains(text, "word-of") || strings.Contains(text, "below") {
			t.Errorf("the log has %s", text)
		}
	}
}
