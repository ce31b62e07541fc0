package setup

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// hookTimeout leaves room for the usual hold of a review.
const hookTimeout = time.Minute

var bareWord = regexp.MustCompile(`^[\w/.:-]+$`)

// hookHandler is the entry that makes a host run a command, and refuse the call
// as far as it can if that does not run.
func hookHandler(host *hook.Host, system string, words []string) (map[string]any, error) {
	quoted := slices.Clone(words)
	for i, word := range words {
		// Hosts put variables into a command before any shell sees its quotes. PowerShell
		// ends a quotation at a curly quote, and fish reads a backslash within one.
		if strings.ContainsAny(word, "$\n‘’‚‛") || system != "windows" && strings.Contains(word, `\`) {
			return nil, fmt.Errorf("%q cannot be written safely in a hook's command; use a path without $, backslashes or curly quotes", word)
		}
		if inner := map[bool]string{true: `''`, false: `'\''`}[system == "windows"]; !bareWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", inner) + "'"
		}
	}
	line := strings.Join(quoted, " ")
	handler := map[string]any{"type": "command", "timeout": int64(hookTimeout / host.Unit), "onFailure": "block"}
	switch {
	case system == "windows" && host == hook.ClaudeCode: // whose shell depends on what is installed
		handler["command"], handler["args"] = words[0], words[1:]
	case system == "windows":
		handler["command"] = "& " + line
	case host == hook.Gemini: // which takes silence for leave, whatever the status
		handler["command"] = line + " || { echo Proviso could not check this call. >&2; exit 2; }"
	default: // for versions without onFailure
		handler["command"] = line + " || exit 2"
	}
	if host == hook.Gemini {
		delete(handler, "onFailure")
		handler["name"] = "proviso"
	}
	return handler, nil
}

func eventsOf(host *hook.Host) []string { return append([]string{host.Before}, host.After...) }

// hookGroup has no matcher, and so covers every tool.
func hookGroup(handler map[string]any) map[string]any { return map[string]any{"hooks": []any{handler}} }

// ownGroup finds the group that has just Proviso's hook, or returns -1.
func ownGroup(file *clientfile.File, host *hook.Host, event string) int {
	return slices.IndexFunc(file.Hooks(event), func(group any) bool {
		fields, _ := group.(map[string]any)
		handlers, _ := fields["hooks"].([]any)
		text := fmt.Sprint(handlers)
		return len(handlers) == 1 && strings.Contains(text, "hook "+host.ID+" ") && strings.Contains(text, host.ID+tokenSuffix)
	})
}

// hasGroup reports whether an event has the hook just as init writes it.
func hasGroup(file *clientfile.File, event string, handler map[string]any) bool {
	return slices.ContainsFunc(file.Hooks(event), func(group any) bool { return fmt.Sprint(group) == fmt.Sprint(hookGroup(handler)) })
}

// setHooks leaves one hook of Proviso's on each event, or with no handler, none.
func setHooks(file *clientfile.File, host *hook.Host, handler map[string]any) error {
	for _, event := range slices.Backward(eventsOf(host)) {
		if handler != nil && hasGroup(file, event, handler) {
			continue
		}
		for i := ownGroup(file, host, event); i >= 0; i = ownGroup(file, host, event) {
			if err := file.RemoveHook(event, i); err != nil {
				return err
			}
		}
		if handler != nil {
			if err := file.AddHook(event, hookGroup(handler)); err != nil {
				return err
			}
		}
	}
	return nil
}
