package console

import (
	"net/url"
	"slices"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

func (c *console) serverRoutes() {
	c.page("/servers", (*visit).servers)
	c.page("/servers/{id}", (*visit).server)
	c.form("/servers/{id}/accept", (*visit).acceptChange)
}

// The most tools, and diffs, on one page of a server.
const (
	toolRows = 200
	maxDiffs = 10
)

type serverRow struct {
	client.Server
	Frozen  bool
	Changed []string // the names of its tools that are out of service
}

// Tone colours its health.
func (s serverRow) Tone() string {
	return map[string]string{"up": "good", "down": "bad", "starting": "info"}[s.Health]
}

// serverRows adds what the state knows of each server.
func (v *visit) serverRows(servers ...client.Server) (rows []serverRow, _ error) {
	changed, frozen := map[string][]string{}, map[client.Scope]bool{}
	for pin, err := range v.op.Pins(v.ctx) {
		if err != nil {
			return nil, err
		}
		if server := tool.Name(pin.Tool).Server(); pin.Change != "" {
			changed[server] = append(changed[server], pin.Tool)
		}
	}
	for scope, err := range v.op.Frozen(v.ctx) {
		if frozen[scope] = true; err != nil {
			return nil, err
		}
	}
	for _, s := range servers {
		rows = append(rows, serverRow{s, frozen[client.Scope{Server: s.Name}] || frozen[client.Scope{All: true}], changed[s.Name]})
	}
	return rows, nil
}

func (v *visit) servers() error {
	servers, _, err := upTo(1000, v.op.Servers(v.ctx))
	if err != nil {
		return err
	}
	rows, err := v.serverRows(servers...)
	if err != nil {
		return err
	}
	return v.render("servers", rows)
}

type serverPage struct {
	serverRow
	Changes []toolChange
	Next    string
}

type toolChange struct {
	client.Pin
	Listing listing
}

// OutOfService reports whether a tool has changed.
func (p serverPage) OutOfService(name string) bool { return slices.Contains(p.Changed, name) }

func (v *visit) server() error {
	s, err := v.op.Server(v.ctx, v.id())
	if err != nil {
		return err
	}
	rows, err := v.serverRows(s)
	if err != nil {
		return err
	}
	page := serverPage{serverRow: rows[0]}
	for _, name := range page.Changed[:min(len(page.Changed), maxDiffs)] {
		pin, err := v.op.Pin(v.ctx, name)
		if err != nil {
			return err
		}
		page.Changes = append(page.Changes, toolChange{pin, diffListing(pin.Diff)})
	}
	page.Tools = page.Tools[1+slices.IndexFunc(page.Tools, func(t client.ServerTool) bool { return t.Name == v.in.URL.Query().Get("after") }):]
	if len(page.Tools) > toolRows {
		page.Tools, page.Next = page.Tools[:toolRows], page.Tools[toolRows-1].Name
	}
	return v.render("server", page)
}

// acceptChange has the tool in its address, since a field could not hold every name unchanged.
func (v *visit) acceptChange() error {
	_, err := v.op.Repin(v.ctx, v.in.URL.Query().Get("tool"), client.Repin{Change: v.field("change"), Note: v.field("note")})
	return v.finish("/servers/"+url.PathEscape(v.id()), err, "The change is accepted, and the tool is back in service.")
}
