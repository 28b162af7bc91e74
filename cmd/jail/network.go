package main

import (
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/jail/jail/nsjail"
)

func (o *options) addHost(host string) error {
	o.config.AllowHosts = append(o.config.AllowHosts, host)
	return nil
}

func (o *options) addPort(spec string) error {
	i := strings.LastIndex(spec, ":")
	outside, inside := spec[:max(i, 0)], spec[i+1:]
	var port nsjail.Port
	if address, number, err := net.SplitHostPort(outside); err == nil {
		port.Address, outside = address, number
	}
	host, errHost := strconv.ParseUint(outside, 10, 16)
	sandbox, errSandbox := strconv.ParseUint(inside, 10, 16)
	if errHost != nil || errSandbox != nil || host == 0 || sandbox == 0 {
		return errors.New("write the host's port and the sandbox's, such as 8080:80 or 0.0.0.0:8080:80")
	}
	port.Host, port.Sandbox = uint16(host), uint16(sandbox)
	o.config.Publish = append(o.config.Publish, port)
	return nil
}
