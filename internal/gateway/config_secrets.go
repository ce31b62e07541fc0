package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// place matches where a mistake is, at the start of its message.
var place = regexp.MustCompile(`^.*?:\d+:\d+`)

// ReadSecrets reads a file of variables. One that is not there has none.
func ReadSecrets(path string) (map[string]string, error) {
	values := map[string]string{}
	if _, err := os.Stat(path); path == "" || errors.Is(err, fs.ErrNotExist) {
		return values, nil
	}
	source, err := ReadFile("file of secrets", path)
	if err != nil {
		return nil, err
	}
	var entries []yamlfile.Entry
	root, err := yamlfile.Parse(path, source)
	if errors.Is(err, yamlfile.ErrEmpty) {
		return values, nil
	}
	if err == nil {
		entries, err = root.Entries()
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		values[entries[i].Name], err = entries[i].Value.Text()
	}
	if err != nil { // which may quote a secret
		return nil, fmt.Errorf(`%s: this cannot be read as a secret; write each name once, on a line such as NAME: "value"`, place.FindString(err.Error()))
	}
	return values, nil
}

// withSecrets returns a reader that has the file of secrets behind the environment.
func (c *Config) withSecrets() *configReader {
	r := &configReader{file: c.Secrets, secrets: c.draftSecrets}
	if r.secrets == nil {
		var err error
		r.secrets, err = ReadSecrets(c.Secrets)
		r.dry = !r.ok(err) // or each of its variables would be called missing
	}
	return r
}

// variable looks in the environment, and then among the secrets.
func (r *configReader) variable(name string) (value string, set bool) {
	value, set = os.LookupEnv(name)
	if name == "PWD" { // only a shell keeps that true
		if dir, err := os.Getwd(); err == nil && filepath.Dir(dir) != dir {
			return dir, true
		}
		return "", set // the root is where a desktop app or a service starts, by nobody's choice
	}
	if secret, found := r.secrets[name]; found {
		if value == "" {
			value, set = secret, true
		}
		r.private = append(r.private, value)
	}
	return value, set
}

// Draft is [LoadConfig] for files that are yet to be written.
func Draft(path string, source []byte, secrets map[string]string) (*Config, error) {
	root, err := yamlfile.Parse(path, source)
	if err != nil {
		return nil, err
	}
	c, err := readConfig(path, root)
	if err == nil {
		c.draftSecrets = secrets
	}
	return c, err
}
