package gateway

import (
	"context"
	"encoding/base64"
	"io"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/proviso-gate/proviso/internal/core/lazy"
	"github.com/proviso-gate/proviso/internal/core/notice"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/engine/broker"
)

// Log returns the log that the configuration describes. It is JSON also if json is set.
func (c *Config) Log(to io.Writer, json bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.logLevel}
	var handler slog.Handler = slog.NewTextHandler(to, options)
	if json || c.logJSON {
		handler = slog.NewJSONHandler(to, options)
	}
	log, _ := c.hiding(slog.New(handler))
	return log
}

// hiding puts a [hidingLog] in front of a log, unless it has one.
func (c *Config) hiding(log *slog.Logger) (*slog.Logger, *hider) {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	if h, ok := log.Handler().(hidingLog); ok {
		return log, h.hider
	}
	// Most commands log nothing, and need not read any secret.
	h := &hider{configured: sync.OnceValue(func() *broker.Secrets { return secretsOf(c.everySecret()) })}
	return slog.New(hidingLog{log.Handler(), h}), h
}

// hider knows more than the broker's secrets. Those are taken out of results too,
// where a database's password that is a common word would do harm.
type hider struct {
	configured func() *broker.Secrets
	servers    atomic.Pointer[broker.Secrets] // with the tokens of their logins, once a gateway runs
}

// tokens matches the gateway's own, of which it keeps only hashes, and JWTs.
var tokens = lazy.Regexp(`proviso_[\w-]{43,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`)

func (h *hider) hide(text string) string {
	text = h.configured().Hide(text)
	if servers := h.servers.Load(); servers != nil {
		text = servers.Hide(text)
	}
	if strings.Contains(text, "proviso_") || strings.Contains(text, "eyJ") {
		text = tokens().ReplaceAllLiteralString(text, "[secret]")
	}
	return text
}

// everySecret passes over what cannot be read, since this process cannot leak that.
func (c *Config) everySecret() []string {
	secrets := append(c.readableSecrets(), os.Getenv("PGPASSWORD"))
	endpoint := func(address string, headers map[string]string) {
		secrets = append(secrets, credentials(upstream.Config{URL: address, Headers: headers})...)
	}
	if address, err := c.DatabaseURL(); err == nil {
		endpoint(address, nil)
		// A list of hosts is not a URL to net/url.
		if before, _, found := strings.Cut(address, "@"); found {
			endpoint(before+"@host", nil)
		}
	}
	r := c.withSecrets()
	if c.oidc != nil {
		_, oidc := c.readOIDC(r)
		secrets = append(secrets, oidc.ClientSecret)
	}
	for _, entry := range c.receiverEntries {
		to := c.readReceiver(r, entry)
		endpoint(to.URL, to.Headers)
		if u, err := url.Parse(to.URL); err == nil && to.Kind != notice.Signals { // to know it is often enough to post
			secrets = append(secrets, to.URL, u.Path)
		}
		for _, key := range to.Secrets {
			secrets = append(secrets, base64.StdEncoding.EncodeToString(key))
		}
	}
	for _, entry := range c.sources {
		secrets = append(secrets, c.readSource(r, entry).Secrets...)
	}
	scorers, _ := c.readScorers(r)
	for _, s := range scorers {
		endpoint(s.URL, s.Headers)
	}
	configured := c.readTraces(r)
	if to, _ := telemetry.FindCollector(configured); to != nil {
		endpoint(to.URL, nil)
		for _, value := range to.Headers { // whatever their names, as with x-honeycomb-team
			endpoint("", map[string]string{"Authorization": value})
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(secrets, r.private...))))
}

// hidingLog keeps secrets out of a log, and adds the trace of a line's context.
type hidingLog struct {
	slog.Handler
	*hider
}

func (h hidingLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return hidingLog{h.Handler.WithAttrs(h.hideAttrs(attrs)), h.hider}
}

func (h hidingLog) WithGroup(name string) slog.Handler {
	return hidingLog{h.Handler.WithGroup(name), h.hider}
}

func (h hidingLog) Handle(ctx context.Context, record slog.Record) error {
	hidden := slog.NewRecord(record.Time, record.Level, h.hide(record.Message), record.PC)
	hidden.AddAttrs(h.hideAttrs(slices.Collect(record.Attrs))...)
	hidden.AddAttrs(telemetry.LogAttrs(ctx)...)
	return h.Handler.Handle(ctx, hidden)
}

func (h hidingLog) hideAttrs(attrs []slog.Attr) []slog.Attr {
	hidden := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		value := attr.Value.Resolve()
		switch value.Kind() {
		case slog.KindGroup:
			value = slog.GroupValue(h.hideAttrs(value.Group())...)
		case slog.KindString, slog.KindDuration, slog.KindAny: // always as text, or a handler could spell out more than was searched
			value = slog.StringValue(h.hide(value.String()))
		default:
		}
		hidden[i] = slog.Attr{Key: attr.Key, Value: value}
	}
	return hidden
}
