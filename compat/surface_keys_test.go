package compat

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v3"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/lab"
)

// keySurface asks the readers themselves. It puts a wrong key in each map of the
// files in testdata/keys.txtar, and a wrong word in each value, and lists the
// choices that come back.
func keySurface(t *testing.T) (lines []string) {
	files := policy.Files{}
	for _, file := range must(txtar.ParseFile("testdata/keys.txtar")).Files {
		files[file.Name] = string(file.Data)
	}
	rules := must(policy.Parse("policy.yaml", []byte(files["policy.yaml"]), files.Read))
	config := filepath.Join(t.TempDir(), "proviso.yaml")
	for name, read := range map[string]func(text []byte) error{
		"proviso.yaml": func(text []byte) error {
			check(os.WriteFile(config, text, 0o600))
			return errorOf(gateway.LoadConfig(config))
		},
		"policy.yaml":      func(text []byte) error { return errorOf(policy.Parse("", text, files.Read)) },
		"policy_test.yaml": func(text []byte) error { return errorOf(lab.RunCases(rules, "", text, began)) },
		"trust.yaml":       func(text []byte) error { return errorOf(purity.ParseTrust("", text)) },
	} {
		if err := read([]byte(files[name])); err != nil {
			t.Fatalf("%s in testdata/keys.txtar is no longer read: %v", name, err)
		}
		lines = append(lines, listKeys(name, files[name], read)...)
	}
	return lines
}

func errorOf[T any](_ T, err error) error { return err }

// ownNames are the keys whose choices are the policy's own rules and tools.
var ownNames = []string{".rule", ".tool"}

func listKeys(name, text string, read func([]byte) error) (lines []string) {
	const wrong = "zzzzzzzz"
	var root yaml.Node
	check(yaml.Unmarshal([]byte(text), &root))
	choices := func(n *yaml.Node, changed yaml.Node) []string {
		before := *n
		defer func() { *n = before }()
		*n = changed
		if e, is := errors.AsType[*yamlfile.ChoiceError](read(must(yaml.Marshal(&root)))); is && strings.EqualFold(e.Given, wrong) {
			return e.Choices
		}
		return nil
	}
	word := yaml.Node{Kind: yaml.ScalarNode, Value: wrong}
	var visit func(place string, n *yaml.Node)
	visit = func(place string, n *yaml.Node) {
		switch n.Kind {
		case yaml.MappingNode:
			keys := choices(n, yaml.Node{Kind: n.Kind, Content: append(slices.Clone(n.Content), &word, &word)})
			for _, key := range keys {
				lines = append(lines, place+"."+key)
			}
			for pair := range slices.Chunk(n.Content, 2) {
				if keys == nil { // its writer names them
					visit(place+".*", pair[1])
				} else {
					visit(place+"."+pair[0].Value, pair[1])
				}
			}
		case yaml.SequenceNode:
			for _, item := range n.Content {
				visit(place+"[]", item)
			}
		default:
			if !slices.ContainsFunc(ownNames, func(key string) bool { return strings.HasSuffix(place, key) }) {
				for _, choice := range choices(n, word) {
					lines = append(lines, place+" may be "+choice)
				}
			}
		}
	}
	visit(name+" ", root.Content[0])
	return lines
}

func TestBreaksOfKeysAreNoticed(t *testing.T) {
	// The source is a reader's keys, and then the words that the first of them takes.
	tryChanges(t, "mode listen: enforce observe", func(source string) []string {
		keys, words, _ := strings.Cut(source, ":")
		return listKeys("file", "mode: enforce", func(text []byte) error {
			fields, err := must(yamlfile.Parse("", text)).Fields(strings.Fields(keys)...)
			if err != nil {
				return err
			}
			return errorOf(fields.Get("mode").OneOf(strings.Fields(words)...))
		})
	},
		change{"listen", "listen drain", ""},
		change{"listen", "address", "gone: file .listen"},
		change{" observe", "", "gone: file .mode may be observe"},
	)
}
