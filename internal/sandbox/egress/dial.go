package egress

import (
	"context"
	"net"
)

// Lists reports whether a grant names HOST:PORT. It looks nothing up.
func (grants Grants) Lists(address string) bool {
	to, err := parseTarget(address, 0)
	return err == nil && grants.allowsName(to)
}

// Dial connects the caller itself to HOST:PORT, under the rules of the proxy.
func (grants Grants) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := parseTarget(address, 0)
	if err != nil {
		return nil, err
	}
	p := Proxy{grants: grants, network: HostNetwork()}
	p.ctx = ctx
	return p.connect(to)
}
