package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/sleep"
)

// handshake finds an era that the server speaks.
//
// Over HTTP the modern era comes first, as it has no session to lose. A child
// is asked to initialize first: a modern one must refuse that promptly, whereas
// a legacy one may meet server/discover with silence, or exit.
func (s *session) handshake(ctx context.Context, version string) error {
	self := mcpwire.Implementation(version)
	first, second := s.initialize, s.discover
	if s.overHTTP() {
		first, second = second, first
	}
	err := first(ctx, self)
	if err != nil && ctx.Err() == nil && !isUnsent(err) {
		again := second(ctx, self)
		if again == nil || again.Error() == err.Error() {
			err = again
		} else {
			err = fmt.Errorf("%w, and then %w", err, again)
		}
	}
	s.established = err == nil
	return err
}

func (s *session) discover(ctx context.Context, self jsontext.Value) error {
	s.revision.Store(mcpwire.Modern)
	s.protocolMeta = fmt.Appendf(nil, `{%q:%q,%q:{"extensions":{%q:{}}},%q:%s}`,
		mcpwire.MetaVersion, mcpwire.Modern, mcpwire.MetaCapabilities, mcpwire.TasksExtension, mcpwire.MetaClientInfo, self)
	answer, err := s.request(ctx, request{method: mcpwire.Discover})
	result, err := s.resultOf(mcpwire.Discover, answer, err)
	if err != nil {
		return err
	}
	s.profile = readProfile(result)
	for offered := range mcpwire.Elements(mcpwire.Get(result, "supportedVersions")) {
		if version, _ := mcpwire.Text(offered); version == mcpwire.Modern {
			return nil
		}
	}
	return errors.New("it does not offer protocol version " + mcpwire.Modern)
}

func (s *session) initialize(ctx context.Context, self jsontext.Value) error {
	s.revision.Store("")
	s.protocolMeta = nil
	declared := mcpwire.Answerable(jsontext.Value(`{"sampling":{},"elicitation":{},"roots":{"listChanged":true}}`), s.server.permits)
	if declared == nil {
		declared = jsontext.Value(`{}`)
	}
	params := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`, mcpwire.Legacy, declared, self)
	answer, err := s.request(ctx, request{method: mcpwire.Initialize, params: params})
	result, err := s.resultOf(mcpwire.Initialize, answer, err)
	if err != nil {
		return err
	}
	version := mcpwire.GetText(result, "protocolVersion")
	if !mcpwire.IsLegacy(version) {
		return fmt.Errorf("it chose the unknown protocol version %.10q", version)
	}
	s.revision.Store(version)
	s.profile = readProfile(result)
	err = s.transport.send(ctx, mcpwire.Message{Method: mcpwire.Initialized})
	if err == nil && s.offers(mcpwire.SetLevel) && s.server.permits(mcpwire.SetLevel) {
		// Clients want different levels, so the gateway does the filtering.
		bounded, cancel := context.WithTimeout(ctx, noteTimeout)
		defer cancel()
		_, _ = s.request(bounded, request{method: mcpwire.SetLevel, params: jsontext.Value(`{"level":"debug"}`)})
	}
	return err
}

func readProfile(result jsontext.Value) profile {
	return profile{mcpwire.Get(result, "capabilities"), mcpwire.GetText(result, "instructions")}
}

func (srv *server) permits(method string) bool {
	return srv.Permits != nil && srv.Permits(tool.Join(srv.Name, method))
}

// declare adds to a modern request's _meta what its client agrees to.
func (s *session) declare(meta jsontext.Value, caller *Caller) jsontext.Value {
	if caller == nil || s.version() != mcpwire.Modern {
		return meta
	}
	if caller.Capabilities != nil {
		extensions := mcpwire.Get(meta, mcpwire.MetaCapabilities, "extensions")
		meta = mcpwire.With(meta, mcpwire.MetaCapabilities, mcpwire.With(caller.Capabilities, "extensions", extensions))
	}
	if caller.LogLevel != "" {
		meta = mcpwire.With(meta, mcpwire.MetaLogLevel, mcpwire.Quote(caller.LogLevel))
	}
	return meta
}

// listen holds open the stream on which the server announces changes, until
// the session ends or the server refuses. A legacy child needs none.
func (s *session) listen() {
	var wanted jsontext.Value
	for _, list := range []mcpwire.List{mcpwire.Tools, mcpwire.Prompts, mcpwire.Resources} {
		if mcpwire.IsTrue(mcpwire.Get(s.capabilities, list.Capability, "listChanged")) {
			wanted = mcpwire.With(wanted, list.Capability+"ListChanged", jsontext.Value(`true`))
		}
	}
	hold := func() bool { return s.subscribe(wanted) }
	switch web, overHTTP := s.transport.(*httpTransport); {
	case s.version() == mcpwire.Modern && wanted != nil:
	case s.version() != mcpwire.Modern && overHTTP && (wanted != nil || s.offers(mcpwire.Subscribe) || s.asks()):
		hold = web.holdStream
	default:
		return
	}
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		since := time.Now()
		if refused := hold(); refused {
			return
		}
		if time.Since(since) >= lasting {
			pause = minPause
		}
		// The server may have restarted. Listing finds that out before a call does.
		signal(s.stale)
		if !sleep.For(s.ctx, pause) {
			return
		}
	}
}

// asks reports whether a legacy server may have something to say to a client.
func (s *session) asks() bool {
	return slices.ContainsFunc([]string{mcpwire.Sample, mcpwire.Elicit, mcpwire.ListRoots, mcpwire.SetLevel}, s.server.permits)
}

func (s *session) subscribe(wanted jsontext.Value) (refused bool) {
	answer, err := s.request(s.ctx, request{
		method: mcpwire.Listen, params: mcpwire.With(nil, "notifications", wanted),
		acknowledged: func(jsontext.Value) { signal(s.stale) }, // it says nothing of changes before it began
	})
	return answer.Error != nil || isRefusal(err)
}
