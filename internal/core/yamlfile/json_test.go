package yamlfile

import (
	"errors"
	"strings"
	"testing"
)

func TestJSONError(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"é\": yes}": "a.json:2:8: invalid JSON: invalid character 'y'",
		"{\n  \"a\": [":    "a.json:2:9: invalid JSON: the text ends too early",
		"[]":               "a.json: not an object",
	} {
		if got := JSONError("a.json", text, errors.New("not an object")); !strings.HasPrefix(got.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, got, want)
		}
	}
}
