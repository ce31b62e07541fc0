package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// ConfigName is the name under which commands look for the configuration.
const ConfigName = "proviso.yaml"

func parseConfig(path string) (*yamlfile.Node, error) {
	source, err := readStart(path, yamlfile.MaxSize+1)
	if err == nil {
		return yamlfile.Parse(path, source)
	}
	problem, next := fmt.Sprintf("cannot read the configuration (%v)", err), "name a readable file with -c FILE"
	if errors.Is(err, fs.ErrNotExist) {
		problem, next = "there is no configuration at "+path, "make one with `proviso init`, or name yours with -c FILE"
	}
	if near := configNear(path); near != "" {
		next = "did you mean -c " + near + "?"
	}
	return nil, fmt.Errorf("%s; %s", problem, next)
}

// configNear finds the file that may have been meant: inside the path, with
// another extension, or in a folder above. It is only ever suggested, since to
// revoke in the wrong deployment would look like success.
func configNear(path string) string {
	near := []string{filepath.Join(path, ConfigName), strings.TrimSuffix(path, ".yaml") + ".yml", path + ".txt"}
	if here, err := os.Getwd(); err == nil && path == ConfigName {
		for up := ".."; here != filepath.Dir(here); here, up = filepath.Dir(here), filepath.Join(up, "..") {
			near = append(near, filepath.Join(up, ConfigName))
		}
	}
	for _, other := range near {
		if info, err := os.Stat(other); err == nil && info.Mode().IsRegular() {
			return other
		}
	}
	return ""
}
