package node

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/hashicorp/go-sockaddr"
)

// port is one of those that a node listens on.
type port struct{ name, bind, advertise string }

func (c Config) httpPort() port   { return port{"http", c.HTTPAddr, c.HTTPAdvertise} }
func (c Config) etcdPort() port   { return port{"etcd", c.EtcdAddr, c.EtcdAdvertise} }
func (c Config) raftPort() port   { return port{"raft", c.RaftAddr, c.RaftAdvertise} }
func (c Config) gossipPort() port { return port{"gossip", c.GossipAddr, c.GossipAdvertise} }

// checkAddresses returns the first flag, with its value, that listens off loopback.
func (c Config) checkAddresses() (exposed string, err error) {
	ports := []port{c.httpPort(), c.raftPort(), c.gossipPort()}
	if c.EtcdAddr != "" {
		ports = append(ports, c.etcdPort())
	} else if c.EtcdAdvertise != "" {
		return "", errors.New("--etcd-advertise needs --etcd-addr")
	}
	for _, p := range ports {
		if err := checkAddress("--"+p.name+"-addr", p.bind); err != nil {
			return "", err
		}
		if p.advertise != "" {
			if err := checkAddress("--"+p.name+"-advertise", p.advertise); err != nil {
				return "", err
			}
		}
		if exposed == "" && !p.loopback() {
			exposed = "--" + p.name + "-addr " + p.bind
		}
	}
	for _, addr := range c.Join {
		if err := checkAddress("--join", addr); err != nil {
			return "", err
		}
	}
	return exposed, nil
}

func checkAddress(flag, addr string) error {
	_, number, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(number, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%s: %q is not HOST:PORT", flag, addr)
	}
	return nil
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

func (p port) loopback() bool {
	ip, _ := netip.ParseAddr(hostOf(p.bind))
	return ip.IsLoopback() || strings.EqualFold(hostOf(p.bind), "localhost")
}

// listen returns the listener, and the address at which others reach it.
func (p port) listen() (_ net.Listener, advertised string, err error) {
	host := hostOf(p.bind)
	if ip, _ := netip.ParseAddr(host); p.advertise == "" && (host == "" || ip.IsUnspecified()) {
		if host, _ = sockaddr.GetPrivateIP(); host == "" {
			return nil, "", fmt.Errorf("this machine has no private address to tell its peers; give --%s-advertise", p.name)
		}
	}
	listener, err := net.Listen("tcp", p.bind)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s; choose another address with --%s-addr: %w", p.bind, p.name, err)
	}
	if p.advertise != "" {
		return listener, p.advertise, nil
	}
	_, number, _ := net.SplitHostPort(listener.Addr().String())
	return listener, net.JoinHostPort(host, number), nil
}
