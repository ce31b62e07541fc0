package upstream

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	maxLogLine = 1024 // bytes; the rest of a line is dropped
	logBurst   = 100  // lines in each logWindow
	logWindow  = 10 * time.Second
	tailLines  = 10
)

// childLog logs what a child prints besides messages, within bounds, and keeps
// the last lines to explain its death.
type childLog struct {
	log *slog.Logger

	mu          sync.Mutex
	tail        []string
	windowStart time.Time
	inWindow    int
}

func newChildLog(log *slog.Logger) *childLog { return &childLog{log: log} }

func (l *childLog) follow(stderr io.Reader) {
	in := bufio.NewReaderSize(stderr, maxLogLine)
	for continued := false; ; {
		line, more, err := in.ReadLine()
		if err != nil {
			return
		}
		if !continued && len(bytes.TrimSpace(line)) > 0 {
			l.add("stderr", line)
		}
		continued = more
	}
}

func (l *childLog) add(stream string, line []byte) {
	text := clip(string(line[:min(len(line), maxLogLine+1)]), maxLogLine)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tail = append(l.tail, text); len(l.tail) > tailLines {
		l.tail = l.tail[1:]
	}
	if time.Since(l.windowStart) > logWindow {
		l.windowStart, l.inWindow = time.Now(), 0
	}
	switch l.inWindow++; {
	case l.inWindow <= logBurst:
		l.log.Info("the server printed a line", stream, text)
	case l.inWindow == logBurst+1:
		l.log.Warn("the server prints too much: some lines are not logged")
	}
}

// lastLines returns them as attributes for the log.
func (l *childLog) lastLines() []any {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tail) == 0 {
		return nil
	}
	return []any{"last_output", strings.Join(l.tail, "\n")}
}

// clip shortens text to about limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
