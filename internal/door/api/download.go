package api

import (
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

const (
	zipType   = "application/zip"
	linesType = "application/jsonl"
)

// download is a route whose answer is a file.
func download(path, id, summary, contentType string) huma.Operation {
	op := get(path, id, summary)
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{contentType: {}}}}
	return op
}

// stream breaks the connection after an error, so that half a file never looks whole.
func (s *server) stream(contentType string, write func(io.Writer) error) func(huma.Context) {
	return func(ctx huma.Context) {
		ctx.SetHeader("Content-Type", contentType)
		if err := write(ctx.BodyWriter()); err != nil {
			if ctx.Context().Err() == nil {
				s.Log.Error("cannot finish a download", "error", err)
			}
			panic(http.ErrAbortHandler)
		}
	}
}
