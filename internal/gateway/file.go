package gateway

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// ParsePolicy parses the text of the policy at path, and reads the files that it names.
func ParsePolicy(path string, source []byte) (*policy.Policy, error) {
	return policy.Parse(path, source, PolicyFiles(path))
}

// PolicyFiles reads the files that the policy at path names.
func PolicyFiles(path string) policy.Reader {
	return func(named string) ([]byte, error) { return ReadFile("policy", beside(path, named)) }
}

// beside returns the path of a file that another one names.
func beside(file, named string) string {
	if filepath.IsAbs(named) {
		return named
	}
	return filepath.Join(filepath.Dir(file), named)
}

// ReadFile reads a small file that a user has named, such as a policy. Kind
// says what it is, for the error.
func ReadFile(kind, path string) ([]byte, error) {
	data, err := ReadStart(kind, path, yamlfile.MaxSize+1)
	if len(data) > yamlfile.MaxSize {
		return nil, fmt.Errorf("the %s %s is past the limit of %d MiB; check that it is the right file", kind, path, yamlfile.MaxSize>>20)
	}
	return data, err
}

// ReadText is [ReadFile] for text, which it returns as [yamlfile.DecodeText] does.
func ReadText(kind, path string) (string, error) {
	data, err := ReadFile(kind, path)
	if err != nil {
		return "", err
	}
	return yamlfile.DecodeText(path, data)
}

// ReadStart is [ReadFile] for the first bytes of a file of any size.
func ReadStart(kind, path string, size int64) ([]byte, error) {
	data, err := readStart(path, size)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s at %s; write one there, or correct the path", kind, path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s (%w); name a readable file", kind, err)
	}
	return data, nil
}

func readStart(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, size))
	return data, errors.Join(err, file.Close())
}
