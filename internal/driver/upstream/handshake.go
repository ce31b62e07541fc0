package upstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso-gate/proviso/internal/core/mcpwire"
)

// handshake finds an era that the server speaks. The gateway declares no
// capability but tasks, because it relays no request from a server.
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
	s.capabilities = mcpwire.Get(result, "capabilities")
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
	params := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":{},"clientInfo":%s}`, mcpwire.Legacy, self)
	answer, err := s.request(ctx, request{method: mcpwire.Initialize, params: params})
	result, err := s.resultOf(mcpwire.Initialize, answer, err)
	if err != nil {
		return err
	}
	version, _ := mcpwire.Text(mcpwire.Get(result, "protocolVersion"))
	if !mcpwire.IsLegacy(version) {
		return fmt.Errorf("it chose the unknown protocol version %.10q", version)
	}
	s.revision.Store(version)
	s.capabilities = mcpwire.Get(result, "capabilities")
	return s.transport.send(ctx, mcpwire.Message{Method: mcpwire.Initialized})
}

// listen holds open the stream on which the server announces changes, until
// the session ends or the server refuses. A legacy child needs none.
func (s *session) listen() {
	if !mcpwire.IsTrue(mcpwire.Get(s.capabilities, "tools", "listChanged")) {
		return
	}
	hold := s.subscribe
	if s.version() != mcpwire.Modern {
		web, ok := s.transport.(*httpTransport)
		if !ok {
			return
		}
		hold = web.holdStream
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
		if !sleep(s.ctx, pause, nil) {
			return
		}
	}
}

func (s *session) subscribe() (refused bool) {
	params := jsontext.Value(`{"notifications":{"toolsListChanged":true}}`)
	answer, err := s.request(s.ctx, request{method: mcpwire.Listen, params: params})
	return answer.Error != nil || isRefusal(err)
}
