package setup

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/door/hook"
	"github.com/proviso-gate/proviso/internal/gateway"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// checkHooks finds what would keep the hooks that init installed, for this deployment
// or as thin clients of any gateway, from running or from allowing anything.
func (d *doctor) checkHooks(ctx context.Context, folder string) {
	for _, host := range hook.Hosts {
		r, err := readHookRecord(host)
		if err != nil || r.Gateway == "" && (d.config == nil || !clientfile.SameFile(r.Config, d.config.Path)) {
			continue
		}
		again := fmt.Sprintf("proviso init --hooks %s -c %q", host.ID, r.Config)
		if r.Gateway != "" {
			again = fmt.Sprintf("proviso init --hooks %s --gateway %s, with a mandate's token in %s", host.ID, r.Gateway, tokenVariable)
		}
		problem := func(next, format string, args ...any) {
			d.add(Problem, "hooks", r.File, fmt.Sprintf(format, args...), next)
		}
		file, err := clientfile.ReadHooks(r.File)
		if err != nil {
			problem("until it can be read, no hook in it runs", "%v", err)
			continue
		}
		handler, _ := hookHandler(host, runtime.GOOS, r.Command) // as init has done already
		for _, event := range eventsOf(host) {
			if ownGroup(file, host, event) < 0 {
				problem(again, "%s has no hook of Proviso's for %s", r.File, event)
			} else if !hasGroup(file, event, handler) {
				d.add(Warning, "hooks", r.File, fmt.Sprintf("the hook for %s in %s has been changed, so some calls may go unchecked", event, r.File), "unless that is meant: "+again)
			}
		}
		for _, path := range append([]string{r.File}, projectSettings(host, folder)...) {
			if settings, err := clientfile.ReadHooks(path); err == nil && hooksOff(settings) != "" {
				problem("remove that", "%s has %s, so %s runs its tools unchecked", path, hooksOff(settings), host.Name)
			}
		}
		if at := ownGroup(file, host, host.Before); host == hook.Codex && at >= 0 && !codexTrusts(r.File, at) {
			problem("start Codex, and trust it under /hooks", "Codex skips the hook, as it is not trusted or is turned off")
		}
		if _, err := exec.LookPath(r.Command[0]); err != nil {
			problem(again, "the hooks of %s run %s, which is not there", host.Name, r.Command[0])
		}
		if r.Gateway == "" && d.config.Door(hook.ServerName) != "hook" {
			problem(again, "%s has no server %s with door: hook, so the hooks refuse every call", d.config.Path, hook.ServerName)
		}
		if token, err := ReadToken(r.tokenFile); err != nil {
			problem(again, "%v", err)
		} else if r.Gateway != "" {
			if err := r.askGateway(ctx, token); err != nil {
				problem("check that the gateway runs; for a new mandate: "+again, "the hooks of %s refuse every call, as they cannot use %s: %v", host.Name, r.Gateway, err)
			}
		} else if trouble := d.tokenTrouble(ctx, mandate.Token(token)); trouble != "" {
			problem("unless that is meant, run `proviso init --hooks "+host.ID+" --undo`, and then init again", "the hooks of %s have %s", host.Name, trouble)
		}
		d.checkPrivate(r.tokenFile, "a mandate's token")
	}
}

// askGateway asks as a thin hook would, and says why that would get nowhere.
func (r *hookRecord) askGateway(ctx context.Context, token string) error {
	config := client.Config{URL: r.Gateway, Token: token}
	if i := slices.Index(r.Command, "--ca-file") + 1; i > 0 && i < len(r.Command) {
		roots, err := gateway.ReadRoots(r.Command[i])
		if err != nil {
			return err
		}
		config.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	m, err := hooksMandate(ctx, config)
	if err == nil && m.Status != "active" {
		err = fmt.Errorf("the mandate %s is %s", m.ID, m.Status)
	}
	return err
}

// ExamineThin is [Examine] for an account that has no deployment of its own. It
// returns nil unless init has installed thin hooks there.
func ExamineThin(ctx context.Context, folder string) *Health {
	if !slices.ContainsFunc(hook.Hosts, func(h *hook.Host) bool { r, err := readHookRecord(h); return err == nil && r.Gateway != "" }) {
		return nil
	}
	d := new(doctor)
	d.checkHooks(ctx, folder)
	return d.health()
}

// codexTrusts reports whether Codex has a record of trust for the group in that
// place. Whether the record is still of the same command, only Codex can tell.
func codexTrusts(hooks string, group int) bool {
	config, err := clientfile.Read(filepath.Join(filepath.Dir(hooks), "config.toml"))
	return err == nil && config.Value([]string{"features"}, "hooks") != false && slices.ContainsFunc([]string{hooks, hook.Real(hooks)}, func(path string) bool {
		keys := []string{"hooks", "state", fmt.Sprintf("%s:pre_tool_use:%d:0", path, group)}
		return config.Value(keys, "trusted_hash") != nil && config.Value(keys, "enabled") != false
	})
}

func projectSettings(host *hook.Host, folder string) []string {
	return map[*hook.Host][]string{
		hook.ClaudeCode: {filepath.Join(folder, ".claude", "settings.json"), filepath.Join(folder, ".claude", "settings.local.json")},
		hook.Gemini:     {filepath.Join(folder, ".gemini", "settings.json")},
	}[host]
}

// hooksOff returns the setting that turns the hooks off, if a file has one.
func hooksOff(file *clientfile.File) string {
	switch disabled, _ := file.Value([]string{"hooksConfig"}, "disabled").([]any); {
	case file.Value(nil, "disableAllHooks") == true:
		return "disableAllHooks"
	case file.Value([]string{"hooksConfig"}, "enabled") == false:
		return "hooksConfig.enabled set to false"
	case slices.Contains(disabled, any("proviso")):
		return "proviso in hooksConfig.disabled"
	}
	return ""
}
