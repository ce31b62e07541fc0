// Package client calls a Proviso gateway's HTTP API.
//
// An [Agent] holds a mandate's token: it proposes actions, follows them, and
// delegates. An [Operator] holds a named credential: it manages mandates,
// reviews and the ledger. The other types are the API's own request and
// response bodies.
//
// A request lasts as long as its context allows. No redirect is followed, and
// nothing that changes the gateway is sent twice. After an error that is not an
// [*Error] with a status below 500, the change may or may not have been made.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Config says where a gateway is, and who calls it.
type Config struct {
	URL   string // such as http://127.0.0.1:7740
	Token string // a mandate's for an agent, a credential's for an operator
	// Transport sends the requests. Nil means [http.DefaultTransport].
	Transport http.RoundTripper
}

// Agent acts under one mandate. It is safe for concurrent use.
type Agent struct{ conn }

// Operator acts under one named credential. It is safe for concurrent use.
type Operator struct{ conn }

// NewAgent checks the configuration, and sends nothing.
func NewAgent(config Config) (*Agent, error) {
	c, err := newConn(config, "/v1/agent")
	if err != nil {
		return nil, err
	}
	return &Agent{c}, nil
}

// NewOperator checks the configuration, and sends nothing.
func NewOperator(config Config) (*Operator, error) {
	c, err := newConn(config, "/v1")
	if err != nil {
		return nil, err
	}
	return &Operator{c}, nil
}

// Page is part of a list. It may be short, or empty, without being the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" doc:"Pass this as after to get the next page. The last page has none."`
}

type conn struct {
	base, token string
	http        *http.Client
}

func newConn(config Config, prefix string) (conn, error) {
	u, err := url.Parse(config.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(config.URL, "?#") {
		return conn{}, errors.New("a gateway's URL is like http://127.0.0.1:7740, with no password or query")
	}
	return conn{strings.TrimRight(config.URL, "/") + prefix, config.Token, &http.Client{
		Transport:     config.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

type request struct {
	method, path string
	query        url.Values
	key          string // for idempotency
	body         any
}

// encoded is a body that is sent as it is.
type encoded []byte

// open returns the body of a successful response.
func (c conn) open(ctx context.Context, r request) (io.ReadCloser, error) {
	if strings.Contains(r.path+"/", "//") {
		return nil, &Error{Status: http.StatusNotFound, Code: CodeNotFound, Detail: "an ID cannot be empty"}
	}
	body, ready := r.body.(encoded)
	if !ready && r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	out, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.URL.RawQuery = r.query.Encode()
	out.Header.Set("Authorization", "Bearer "+c.token)
	if r.body != nil {
		out.Header.Set("Content-Type", "application/json")
		out.GetBody = nil // with it, net/http resends a keyed POST whose connection drops
	}
	if r.key != "" {
		out.Header.Set("Idempotency-Key", r.key)
	}
	in, err := c.http.Do(out)
	if err != nil {
		return nil, err
	}
	if in.StatusCode/100 != 2 {
		defer in.Body.Close()
		return nil, readError(in)
	}
	return in.Body, nil
}

func call[T any](ctx context.Context, c conn, r request) (answer T, err error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		return *new(T), fmt.Errorf("cannot read the gateway's answer: %w", err)
	}
	return answer, nil
}

func get[T any](ctx context.Context, c conn, path string, query url.Values) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func post[T any](ctx context.Context, c conn, path string, body any) (T, error) {
	return call[T](ctx, c, request{method: http.MethodPost, path: path, body: body})
}

// list fetches each page as it is reached. An error is the last thing yielded.
func list[T any](ctx context.Context, c conn, path string, filter url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query, _ := url.ParseQuery(filter.Encode()) // a copy, and never nil
		for {
			page, err := get[Page[T]](ctx, c, path, query)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("after", page.Next)
		}
	}
}

// segment keeps an ID or a name, even "..", to one segment of a path.
func segment(text string) string { return "/" + strings.ReplaceAll(url.PathEscape(text), ".", "%2E") }

// longPoll is below the idle time at which proxies end a request.
const longPoll = 25 * time.Second

// waiting asks for a long poll, in whole seconds.
func waiting(d time.Duration) url.Values {
	return url.Values{"wait": {strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)}}
}
