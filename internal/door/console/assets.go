package console

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"
)

type asset struct {
	name, mediaType string
	data            []byte
}

// assets has one file of each kind, joined from those in assets/. Its name holds
// its hash, so it can be cached for good.
var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	for kind, mediaType := range map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"} {
		names, _ := fs.Glob(files, "assets/*"+kind) // what is embedded can be read
		var joined []byte
		for _, name := range names {
			data, _ := files.ReadFile(name)
			joined = append(joined, data...)
		}
		sum := sha256.Sum256(joined)
		all[kind] = asset{fmt.Sprintf("%x%s", sum[:6], kind), mediaType, joined}
	}
	return all
})

func assetPath(kind string) string { return root + "/assets/" + assets()[kind].name }

// serveAsset answers another release's name too, since a page may come from a
// node that has not been upgraded yet.
func serveAsset(w http.ResponseWriter, in *http.Request) {
	name := in.PathValue("name")
	a, ok := assets()[path.Ext(name)]
	if !ok {
		http.NotFound(w, in)
		return
	}
	if name == a.name {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", a.mediaType)
	_, _ = w.Write(a.data)
}
