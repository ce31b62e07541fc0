package closure

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv"
)

// output returns what a verifier prints for a bundle.
func output(t *testing.T, bundle []byte) []byte {
	t.Helper()
	result, err := Verify(bundle)
	if rejected, ok := errors.AsType[RejectedError](err); ok {
		return rejected.Marshal()
	}
	if errors.Is(err, ErrMalformed) {
		return RejectedError{{"code": "MALFORMED_JSON"}}.Marshal()
	}
	if err != nil {
		t.Fatal(err)
	}
	return result.Marshal()
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestFixtures(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "vectors/closure/fixtures"), "*.expected.json"))
	if err != nil || len(paths) != 8 {
		t.Fatalf("found %d fixtures, %v", len(paths), err)
	}
	for _, path := range paths {
		got := output(t, readFile(t, strings.TrimSuffix(path, ".expected.json")+".json"))
		if want := readFile(t, path); string(got)+"\n" != string(want) {
			t.Errorf("%s:\n got %s\nwant %s", path, got, want)
		}
	}
}

func TestVectors(t *testing.T) {
	for file, count := range map[string]int{"upstream.jsonl": 51, "corpus.jsonl": 600, "raw.jsonl": 35} {
		if n := checkVectors(t, testenv.Shared(t, "vectors/closure/"+file)); n != count {
			t.Errorf("%s has %d cases, not %d", file, n, count)
		}
	}
}

func checkVectors(t *testing.T, path string) (count int) {
	t.Helper()
	for line := range bytes.Lines(readFile(t, path)) {
		var c struct {
			Name             string
			Bundle, Expected json.RawMessage
			Input            []byte `json:"input_base64"`
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		if c.Bundle != nil {
			c.Input = c.Bundle
		}
		if got := output(t, c.Input); !reflect.DeepEqual(normative(t, got), normative(t, c.Expected)) {
			t.Errorf("%s:\n got %s\nwant %s", c.Name, got, c.Expected)
		}
		count++
	}
	return count
}

var (
	// Matching pairs and other escapes first leaves the group to lone surrogates.
	loneSurrogate = regexp.MustCompile(`\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f]..)|\\.`)
	opaqueMember  = regexp.MustCompile(`(/stability_(?:contract|witness))/.*`)
)

// normative returns the part of an output on which verifiers must agree.
func normative(t *testing.T, output []byte) any {
	t.Helper()
	// encoding/json would read every lone surrogate as U+FFFD.
	output = loneSurrogate.ReplaceAllFunc(output, func(escape []byte) []byte {
		if len(escape) == len(`\ud800`) {
			return []byte(`\` + string(escape))
		}
		return escape
	})
	var whole map[string]any
	if err := json.Unmarshal(output, &whole); err != nil {
		t.Fatal(err)
	}
	entries, _ := whole["errors"].([]any)
	places := map[string]bool{}
	for _, entry := range entries {
		switch entry := entry.(map[string]any); {
		case entry["code"] == "MALFORMED_JSON":
			delete(entry, "path")
		case entry["code"] != "SCHEMA_VALIDATION_ERROR":
			return whole
		case entry["keyword"] != "if":
			places[opaqueMember.ReplaceAllString(entry["instance_path"].(string), "$1")] = true
		}
	}
	if len(places) > 0 {
		whole["errors"] = places
	}
	return whole
}
