package ask

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/proviso-gate/proviso/internal/driver/web"
)

// Endpoint takes questions by POST.
type Endpoint struct {
	URL     string
	Headers map[string]string
}

var client = web.NewClient(nil, 0)

// Ask is [Program.Ask] over HTTP, where what is said is why it could not be reached.
// The error goes into evidence, so it is in our own words: the URL may hold a secret.
func (e Endpoint) Ask(ctx context.Context, question []byte, limit int) (answer, said []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(question))
	if err != nil {
		return nil, nil, errors.New("its url is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // never sent; lets net/http replace an idle connection that had closed
	for name, value := range e.Headers {
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		said = []byte(failure.Err.Error())
	}
	if err != nil {
		return nil, said, errors.New("it could not be reached")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("it answered with HTTP status %d, and only 200 will do", response.StatusCode)
	}
	switch answer, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); {
	case err != nil:
		return nil, nil, errors.New("its answer broke off")
	case len(answer) > limit:
		return nil, nil, tooLong(limit)
	}
	return answer, nil, nil
}
