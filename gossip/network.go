package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const lookupTimeout = 5 * time.Second

// network is memberlist's transport, with an advertised address of our choice
// and connections that end with a context.
//
// An answer to a join must name the node that gives it, or the joiner would
// conclude that nobody there has a cluster. Memberlist also answers while it is
// not on its own list: before Create returns, and after Leave. So it gets no
// connection before open, and can write to none once the context has ended.
type network struct {
	*memberlist.NetTransport
	ctx        context.Context
	advertised netip.AddrPort
	dnsAddr    string // what advertised was resolved from, if that was a name

	opened   chan struct{}
	accepted chan net.Conn
	shutDown chan struct{}
	once     sync.Once
}

func listen(ctx context.Context, bindAddr, advertiseAddr string, logger *log.Logger) (*network, error) {
	binds, err := resolve(ctx, bindAddr)
	if err != nil {
		return nil, fmt.Errorf("gossip address: %w", err)
	}
	bind := binds[0]
	n := &network{
		ctx: ctx, advertised: bind,
		opened: make(chan struct{}), accepted: make(chan net.Conn), shutDown: make(chan struct{}),
	}
	if advertiseAddr != "" {
		advertised, err := resolve(ctx, advertiseAddr)
		if err != nil {
			return nil, fmt.Errorf("advertised gossip address: %w", err)
		}
		n.advertised = advertised[0]
	}
	if n.advertised.Addr().IsUnspecified() {
		return nil, fmt.Errorf("peers cannot reach the gossip address %s: set --gossip-advertise to one that they can", n.advertised)
	}

	// A port that the system picks as free for TCP may be taken for UDP.
	for range 10 {
		n.NetTransport, err = memberlist.NewNetTransport(&memberlist.NetTransportConfig{
			BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: logger,
		})
		if err == nil || bind.Port() != 0 {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for gossip on %s; choose another address with --gossip-addr: %w", bindAddr, err)
	}

	port := cmp.Or(n.advertised.Port(), uint16(n.GetAutoBindPort()))
	n.advertised = netip.AddrPortFrom(n.advertised.Addr(), port)
	if host, _, _ := splitAddr(cmp.Or(advertiseAddr, bindAddr)); net.ParseIP(host) == nil {
		n.dnsAddr = net.JoinHostPort(host, strconv.Itoa(int(port)))
	}
	go n.accept()
	return n, nil
}

// open lets memberlist answer.
func (n *network) open() { close(n.opened) }

// accept hands connections to memberlist, and hangs up on those that come too early.
func (n *network) accept() {
	for {
		select {
		case conn := <-n.NetTransport.StreamCh():
			select {
			case <-n.opened:
			default:
				conn.Close()
				continue
			}
			select {
			case n.accepted <- n.bind(conn):
			case <-n.ctx.Done():
			}
		case <-n.shutDown:
			return
		}
	}
}

func (n *network) StreamCh() <-chan net.Conn { return n.accepted }

func (n *network) Shutdown() error {
	defer n.once.Do(func() { close(n.shutDown) })
	return n.NetTransport.Shutdown()
}

func (n *network) addr() string { return cmp.Or(n.dnsAddr, n.advertised.String()) }

func (n *network) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return n.advertised.Addr().AsSlice(), int(n.advertised.Port()), nil
}

func (n *network) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(n.ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return n.bind(conn), nil
}

func (n *network) bind(conn net.Conn) net.Conn {
	return &boundConn{Conn: conn, ctx: n.ctx, unbind: context.AfterFunc(n.ctx, func() { conn.Close() })}
}

// A boundConn is closed when a context ends.
type boundConn struct {
	net.Conn
	ctx    context.Context
	unbind func() bool
}

// Write fails as soon as the context has ended, though the closing comes later.
func (c *boundConn) Write(b []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}

func (c *boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

func splitAddr(addr string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("address %s: the port must be a number up to 65535", addr)
	}
	return cmp.Or(host, "0.0.0.0"), uint16(number), nil
}

// resolve returns at least one address for a host:port, those of IPv4 first.
func resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	host, port, err := splitAddr(addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	addrs := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip.Unmap(), port)
	}
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	return slices.Compact(addrs), nil
}

// libraryLog passes memberlist's lines to slog at the debug level. Even its
// errors are routine, such as each failed probe of a peer that is down.
type libraryLog struct{ log *slog.Logger }

func newLibraryLog(to *slog.Logger) *log.Logger { return log.New(libraryLog{to}, "", 0) }

func (l libraryLog) Write(line []byte) (int, error) {
	l.log.Debug(strings.TrimSpace(string(line)), "library", "memberlist")
	return len(line), nil
}
