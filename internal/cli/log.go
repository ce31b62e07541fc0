package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/gateway"
)

// quietLog is for a command that has a gateway inside it. It says what goes wrong as the command would, and once.
func quietLog(cmd *cobra.Command) *slog.Logger {
	return slog.New(plainLog{to: cmd.ErrOrStderr(), said: new(sync.Map)})
}

type plainLog struct {
	to    io.Writer
	said  *sync.Map
	attrs []slog.Attr
}

func (plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (l plainLog) WithGroup(string) slog.Handler { return l }

func (l plainLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return plainLog{l.to, l.said, slices.Concat(l.attrs, attrs)}
}

func (l plainLog) Handle(_ context.Context, r slog.Record) error {
	parts := []string{"proviso: " + r.Message}
	for _, attr := range slices.Concat(l.attrs, slices.Collect(r.Attrs)) {
		parts = append(parts, fmt.Sprintf("%s: %v", attr.Key, attr.Value))
	}
	line := strings.Join(parts, "; ")
	if _, again := l.said.LoadOrStore(line, true); again {
		return nil
	}
	_, err := fmt.Fprintln(l.to, printable(line))
	return err
}

func (a *app) log(cmd *cobra.Command, config *gateway.Config) *slog.Logger {
	return config.Log(cmd.ErrOrStderr(), a.json)
}
