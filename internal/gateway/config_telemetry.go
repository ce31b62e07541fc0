package gateway

import (
	"log/slog"

	"github.com/proviso-gate/proviso/internal/core/yamlfile"
	"github.com/proviso-gate/proviso/internal/driver/telemetry"
)

// telemetrySpec is the keys log, metrics and traces.
type telemetrySpec struct {
	logLevel      slog.Level
	logJSON       bool
	metricsListen string         // empty means that only auditors get them
	traces        *yamlfile.Node // with its variables unread
}

func (c *Config) checkTelemetry(r *configReader, fields yamlfile.Fields) {
	if n := fields.Get("log"); n != nil {
		if log, err := n.Fields("level", "format"); r.ok(err) {
			setting(r, &c.logLevel, log.Get("level"), readLogLevel)
			setting(r, &c.logJSON, log.Get("format"), readLogFormat)
		}
	}
	if n := fields.Get("metrics"); n != nil {
		if metrics, err := n.Fields("listen"); r.ok(err) {
			setting(r, &c.metricsListen, metrics.Get("listen"), readAddress)
		}
	}
	c.traces = fields.Get("traces")
	dry := &configReader{dry: true}
	c.readTraces(dry)
	r.ok(dry.err())
}

// readTraces returns nil where the key is left out.
func (c *Config) readTraces(r *configReader) *telemetry.Collector {
	if c.traces == nil {
		return nil
	}
	fields, err := c.traces.Fields("url", "headers")
	if !r.ok(err) {
		return nil
	}
	if fields.Get("url") == nil {
		r.ok(c.traces.Errorf("traces needs the collector's url, as in http://127.0.0.1:4318/v1/traces"))
	}
	to := &telemetry.Collector{Headers: readHeaders(r, fields.Get("headers"))}
	setting(r, &to.URL, fields.Get("url"), readCollectorURL)
	return to
}

func readCollectorURL(n *yamlfile.Node) (string, error) {
	address, err := readServerURL(n)
	if err != nil {
		return "", n.Errorf("url is not an http or https address; write it whole, as in http://127.0.0.1:4318/v1/traces")
	}
	return address, nil
}

func readLogLevel(n *yamlfile.Node) (level slog.Level, err error) {
	name, err := n.OneOf("debug", "info", "warn", "error")
	if err == nil {
		err = level.UnmarshalText([]byte(name))
	}
	return level, err
}

func readLogFormat(n *yamlfile.Node) (json bool, err error) {
	format, err := n.OneOf("text", "json")
	return format == "json", err
}
