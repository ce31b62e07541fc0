package gateway

import (
	"net/http"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/door/access"
	"github.com/proviso-gate/proviso/internal/door/admission"
	"github.com/proviso-gate/proviso/internal/door/authzen"
)

// enforcerRoutes opens the doors for other gateways and for clusters, if a server has one.
func (g *Gateway) enforcerRoutes(routes *http.ServeMux) {
	enforcers := access.Enforcers{Guard: access.Guard{Hosts: g.config.Hosts, Origins: g.config.Origins}, Store: g.State.Store, Log: g.options.Log}
	gateways := &authzen.Door{Enforcers: enforcers, Broker: g.broker, URL: g.config.URL()}
	clusters := &admission.Door{Enforcers: enforcers, Broker: g.broker, Clusters: map[string]admission.Cluster{}}
	for name, s := range g.config.outside {
		switch s.door {
		case action.AuthZEN:
			gateways.Servers = append(gateways.Servers, authzen.Server{Name: name, Enforcers: s.enforcers, Issuer: s.issuer, Hold: s.hold})
		case action.Admission:
			clusters.Clusters[name] = admission.Cluster{Enforcers: s.enforcers, Issuer: s.issuer, Agents: s.agents}
		default:
		}
	}
	if len(gateways.Servers) > 0 {
		gateways.Register(routes)
	}
	if len(clusters.Clusters) > 0 {
		clusters.Register(routes)
	}
}
