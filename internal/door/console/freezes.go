package console

import (
	"slices"

	"github.com/proviso-gate/proviso/client"
)

func (c *console) freezeRoutes() {
	c.page("/freezes", showFreezes)
	c.form("/freeze", func(v *visit) error {
		_, err := v.op.Freeze(v.ctx, v.freeze())
		return v.finish(v.afterFreeze(), err, "Frozen. Nothing starts there until it is thawed, and what waits is kept.")
	})
	c.form("/thaw", func(v *visit) error {
		_, err := v.op.Thaw(v.ctx, v.freeze())
		return v.finish(v.afterFreeze(), err, "Thawed. What waited goes on, unless another freeze covers it.")
	})
}

func (v *visit) freeze() client.Freeze {
	return client.Freeze{Scope: client.Scope{Mandate: v.field("mandate"), Server: v.field("server"), All: v.field("all") != ""}, Note: v.field("note")}
}

func (v *visit) afterFreeze() string {
	if id := v.field("mandate"); id != "" {
		return mandatePath(id)
	}
	return "/freezes"
}

func (v *visit) frozen() (all []client.Scope, _ error) {
	for scope, err := range v.op.Frozen(v.ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, scope)
	}
	return all, nil
}

func showFreezes(v *visit) error {
	var page struct {
		All      bool
		Servers  map[string]bool // whether each is frozen; one may have left the configuration
		Mandates []client.Mandate
		Next     string
	}
	frozen, err := v.frozen()
	if err != nil {
		return err
	}
	page.All, page.Servers = slices.Contains(frozen, client.Scope{All: true}), map[string]bool{}
	for server, err := range v.op.Servers(v.ctx) {
		if err != nil {
			return err
		}
		page.Servers[server.Name] = false
	}
	for _, scope := range frozen {
		switch {
		case scope.Server != "":
			page.Servers[scope.Server] = true
		case scope.Mandate <= v.query("after"):
		case len(page.Mandates) == pageSize:
			page.Next = page.Mandates[pageSize-1].ID
		default:
			m, err := v.op.Mandate(v.ctx, scope.Mandate)
			if err != nil {
				return err
			}
			page.Mandates = append(page.Mandates, m)
		}
	}
	return v.render("freezes", page)
}
