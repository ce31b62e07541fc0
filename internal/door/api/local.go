package api

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/proviso-gate/proviso/internal/core/mandate"
)

// LocalURL is the URL to give a client whose transport is [Local].
const LocalURL = "http://localhost"

// Local returns a transport that answers in this process. Whoever can open the
// state can do anything to it, so on operators' routes the caller is an admin of
// that name. It is no [http.Handler], and so cannot be put on a network by mistake.
func Local(config Config, name string) http.RoundTripper {
	return local{newServer(config, &mandate.Operator{Name: name, Role: mandate.Admin})}
}

// InProcess returns a transport to the handler of a running gateway's API. Unlike
// [Local] it grants nothing: each request needs a token, as on the network.
func InProcess(api http.Handler) http.RoundTripper { return local{api} }

type local struct{ server http.Handler }

// RoundTrip returns once the handler has begun its response, which then streams.
func (l local) RoundTrip(out *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(out.Context())
	in := out.Clone(ctx)
	if in.Body == nil {
		in.Body = http.NoBody
	}
	reader, writer := io.Pipe()
	body := &localBody{reader, cancel, make(chan struct{})}
	w := &localWriter{PipeWriter: writer, header: http.Header{}, begun: make(chan *http.Response, 1)}
	go func() {
		defer close(body.handled)
		defer in.Body.Close()
		defer w.finish()
		l.server.ServeHTTP(w, in)
	}()
	response := <-w.begun
	response.Request, response.Body = out, body
	return response, nil
}

type localWriter struct {
	*io.PipeWriter
	header http.Header
	begun  chan *http.Response
	sent   bool
}

func (w *localWriter) Header() http.Header { return w.header }

func (w *localWriter) WriteHeader(status int) {
	if !w.sent {
		w.sent = true
		w.begun <- &http.Response{
			StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)), Header: w.header.Clone(), ContentLength: -1,
		}
	}
}

func (w *localWriter) Write(p []byte) (int, error) {
	w.Flush()
	return w.PipeWriter.Write(p)
}

func (w *localWriter) Flush() { w.WriteHeader(http.StatusOK) }

// finish is deferred. As on a network, a handler that aborts breaks its body off.
func (w *localWriter) finish() {
	var err error
	if aborted := recover(); aborted != nil {
		err = fmt.Errorf("%w: %v", io.ErrUnexpectedEOF, aborted)
	}
	w.Flush()
	w.CloseWithError(err)
}

type localBody struct {
	*io.PipeReader
	cancel  context.CancelFunc
	handled chan struct{}
}

// Close waits for the handler, so that the state can be closed afterwards.
func (b *localBody) Close() error {
	b.cancel()
	err := b.PipeReader.Close()
	<-b.handled
	return err
}
