// Package signals is the door for Shared Signals. It takes identity providers'
// events by push (RFC 8935), and publishes what receivers need to check ours.
package signals

import (
	"context"
	"crypto"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/proviso-gate/proviso/internal/core/signal"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/driver/issuer"
	"github.com/proviso-gate/proviso/internal/driver/notify"
	"github.com/proviso-gate/proviso/internal/driver/store"
)

// Transmitter is a provider whose events are taken.
type Transmitter struct {
	Name string
	signal.Stream
	Keys *issuer.Issuer
}

// Door is both halves. Each is open only if it is configured.
type Door struct {
	Store        *store.Store
	Transmitters []Transmitter
	URL          string                                       // the gateway's, which is its issuer
	Key          func(context.Context) (crypto.Signer, error) // nil if it sends none
	Log          *slog.Logger
}

const keysPath = "/signals/jwks.json"

// Register adds the door's routes.
func (d *Door) Register(routes *http.ServeMux) {
	if len(d.Transmitters) > 0 {
		routes.HandleFunc("POST /signals", d.push)
	}
	if d.Key != nil {
		routes.HandleFunc("GET /.well-known/ssf-configuration", d.describe)
		routes.HandleFunc("GET "+keysPath, d.publishKey)
	}
}

func (d *Door) describe(w http.ResponseWriter, _ *http.Request) {
	access.Answer(w, http.StatusOK, map[string]any{
		"spec_version": "1_0", "issuer": d.URL, "jwks_uri": d.URL + keysPath,
		"delivery_methods_supported": []string{signal.Push}, "default_subjects": "ALL",
	})
}

func (d *Door) publishKey(w http.ResponseWriter, in *http.Request) {
	var public jose.JSONWebKey
	key, err := d.Key(in.Context())
	if err == nil {
		public, err = notify.PublicKey(key)
	}
	if err != nil {
		d.unavailable(w, err)
		return
	}
	access.Answer(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{public}})
}

func (d *Door) push(w http.ResponseWriter, in *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(10 * time.Second)) // every server of ours has one
	err := d.take(in)
	if refusal, ok := errors.AsType[*signal.RefusalError](err); ok {
		w.Header().Set("Content-Language", "en")
		access.Answer(w, http.StatusBadRequest, refusal)
	} else if err != nil {
		d.unavailable(w, err)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
}

// take returns nil only once the event's cut, if it has one, is durable.
func (d *Door) take(in *http.Request) error {
	from, payload, err := d.authenticate(in)
	if err != nil {
		return err
	}
	event, err := from.Read(payload)
	if err != nil { // only now is it worth a line: anyone can send the rest
		d.Log.Warn("a signal was refused", "transmitter", from.Name, "error", err)
	}
	if event == nil {
		return err
	}
	cut, err := d.Store.RevokeSubjects(in.Context(), event, "signal:"+from.Name)
	if err == nil {
		d.Log.Info("a session was revoked", "transmitter", from.Name, "mandates_cut", cut)
	}
	return err
}

func (d *Door) authenticate(in *http.Request) (from *Transmitter, payload []byte, _ error) {
	refuse := func(code, description string) (*Transmitter, []byte, error) {
		return nil, nil, &signal.RefusalError{Code: code, Description: description}
	}
	if media, _, _ := mime.ParseMediaType(in.Header.Get("Content-Type")); media != signal.MediaType {
		return refuse(signal.InvalidRequest, "its Content-Type must be "+signal.MediaType)
	}
	token, err := io.ReadAll(io.LimitReader(in.Body, issuer.MaxToken+1))
	if err != nil {
		return refuse(signal.InvalidRequest, "its body broke off")
	}
	signed, err := issuer.Parse(strings.TrimSpace(string(token)))
	if err != nil {
		return refuse(signal.InvalidRequest, err.Error())
	}
	typ, _ := signed.Signatures[0].Header.ExtraHeaders[jose.HeaderType].(string)
	if strings.TrimPrefix(strings.ToLower(typ), "application/") != signal.Type {
		return refuse(signal.InvalidRequest, "its typ must be "+signal.Type)
	}
	claimed := signal.Issuer(signed.UnsafePayloadWithoutVerification())
	i := slices.IndexFunc(d.Transmitters, func(t Transmitter) bool { return t.Issuer == claimed })
	if i < 0 {
		return refuse(signal.InvalidIssuer, "its iss is not that of a transmitter in the gateway's configuration")
	}
	payload, err = d.Transmitters[i].Keys.Verify(in.Context(), signed)
	if err != nil && !errors.Is(err, issuer.ErrUnavailable) {
		return refuse(signal.InvalidKey, err.Error())
	}
	return &d.Transmitters[i], payload, err
}

// unavailable asks for the request again.
func (d *Door) unavailable(w http.ResponseWriter, err error) {
	if !errors.Is(err, issuer.ErrUnavailable) { // whose cause is logged already
		d.Log.Error("cannot answer about signals", "error", err)
	}
	w.Header().Set("Retry-After", "10")
	http.Error(w, "the gateway cannot do this just now: try again", http.StatusServiceUnavailable)
}
