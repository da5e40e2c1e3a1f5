package faultnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tenure/tenure/internal/child"
	"github.com/tenure/tenure/internal/testutil/freeport"
)

const (
	patience = time.Minute            // for what must happen
	moment   = 100 * time.Millisecond // for what must not
)

// TestMain lets the test binary be a host that sends one line to an address.
func TestMain(m *testing.M) {
	if addr := os.Getenv("FAULTNET_DIAL"); addr != "" {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			panic(err)
		}
		fmt.Fprintln(conn, "hello")
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newNetwork(t *testing.T) *Network {
	t.Parallel()
	n, err := New()
	if errors.Is(err, errors.ErrUnsupported) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	t.Cleanup(must(n, err).Close)
	return n
}

// A server is the host "server", behind a proxy at addr.
type server struct {
	*net.TCPListener
	addr string
}

func newServer(t *testing.T, n *Network, plane Plane) server {
	port := must(freeport.Reserve())
	t.Cleanup(port.Release)
	listener := must(net.Listen("tcp", port.Addr())).(*net.TCPListener)
	t.Cleanup(func() { listener.Close() })
	return server{listener, must(n.Proxy("server", plane, port.Addr()))}
}

func (s server) accept(t *testing.T, within time.Duration) net.Conn {
	_ = s.SetDeadline(time.Now().Add(within))
	conn, err := s.Accept()
	if err != nil {
		return nil
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func dial(t *testing.T, n *Network, host string, s server) net.Conn {
	conn := must(n.Dialer(host).Dial("tcp", s.addr))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func send(conn net.Conn, text string) { must(io.WriteString(conn, text)) }

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(moment))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want silence", n, err)
	}
}

func expectEnd(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if n, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want the end of the connection", n, err)
	}
}

func TestACutHoldsOneDirectionOfOneHostOnOnePlane(t *testing.T) {
	n := newNetwork(t)
	raft, web := newServer(t, n, Raft), newServer(t, n, HTTP)
	a, fromA := dial(t, n, "a", raft), raft.accept(t, patience)
	b, fromB := dial(t, n, "b", raft), raft.accept(t, patience)
	aWeb, fromAWeb := dial(t, n, "a", web), web.accept(t, patience)

	heal := n.Cut(Link{Raft, "a", "server"})
	send(a, "held")
	send(fromA, "back")
	send(b, "other host")
	send(aWeb, "other plane")
	expect(t, a, "back")
	expect(t, fromB, "other host")
	expect(t, fromAWeb, "other plane")
	a.Close()
	expectSilence(t, fromA)

	heal()
	expect(t, fromA, "held")
	expectEnd(t, fromA)
}

func TestADialGivenUpAcrossACutNeverArrives(t *testing.T) {
	n := newNetwork(t)
	s := newServer(t, n, Raft)
	n.Isolate(AllPlanes, "server")
	abandoned, kept := dial(t, n, "a", s), dial(t, n, "a", s)
	send(abandoned, "lost")
	send(kept, "kept")
	_ = abandoned.(*net.TCPConn).CloseWrite()
	expectEnd(t, abandoned)
	n.Heal()
	expect(t, s.accept(t, patience), "kept")
	if s.accept(t, moment) != nil {
		t.Error("the abandoned connection arrived")
	}
}

func TestProcessesAndTheirDescendantsAreKnown(t *testing.T) {
	for name, argv := range map[string][]string{
		"process":    {os.Args[0]},
		"descendant": {"sh", "-c", `"$0"; exit`, os.Args[0]},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t)
			s := newServer(t, n, HTTP)
			// Traffic from any other host would not be seen here.
			seen := make(chan string, 1)
			n.LoseReply(Link{HTTP, "worker", "server"}, func(request []byte) bool {
				seen <- string(request)
				return false
			})
			n.Launch("worker", func() int {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Env = append(os.Environ(), "FAULTNET_DIAL="+s.addr)
				p := must(child.Start(cmd))
				t.Cleanup(p.Kill)
				return p.Pid()
			})
			expect(t, s.accept(t, patience), "hello\n")
			if len(seen) == 0 {
				t.Error("the connection was not taken for the worker's")
			}
		})
	}
}

func TestABurstOfConnectionsSharesALookAtTheProcesses(t *testing.T) {
	const burst = 200
	h := &newNetwork(t).hosts
	var begun, done sync.WaitGroup
	begun.Add(burst)
	h.looking.Lock()
	for socket := range uint64(burst) {
		done.Go(func() {
			begun.Done()
			h.launched(socket)
		})
	}
	begun.Wait()
	h.looking.Unlock()
	done.Wait()
	if looks := h.looks.Load(); looks == 0 || looks > burst/2 {
		t.Errorf("%d connections took %d looks", burst, looks)
	}
}

func TestADeadHostLooksDead(t *testing.T) {
	n := newNetwork(t)
	s := newServer(t, n, Raft)
	conn := dial(t, n, "a", s)
	s.accept(t, patience).Close()
	s.Close()
	expectEnd(t, conn)
	if conn, err := n.Dialer("a").Dial("tcp", s.addr); err == nil {
		defer conn.Close()
		expectEnd(t, conn)
	}
}

func TestDelay(t *testing.T) {
	n := newNetwork(t)
	s := newServer(t, n, Raft)
	conn, accepted := dial(t, n, "a", s), s.accept(t, patience)
	n.Delay(moment, Link{Raft, Anyone, "a"})
	sent := time.Now()
	send(accepted, "late")
	expect(t, conn, "late")
	if took := time.Since(sent); took < moment {
		t.Errorf("arrived after %v; want at least %v", took, moment)
	}
}

func TestLoseReply(t *testing.T) {
	n := newNetwork(t)
	s := newServer(t, n, HTTP)
	lost := n.LoseReply(Link{HTTP, "a", "server"}, func(request []byte) bool { return bytes.HasPrefix(request, []byte("PUT")) })
	exchange := func(request string) net.Conn {
		conn, accepted := dial(t, n, "a", s), s.accept(t, patience)
		send(conn, request)
		expect(t, accepted, request)
		send(accepted, "ok")
		return conn
	}
	expect(t, exchange("GET"), "ok")
	expectEnd(t, exchange("PUT"))
	<-lost
	expect(t, exchange("PUT"), "ok")
}

func TestKafkaClientsAreToldOfTheProxy(t *testing.T) {
	n := newNetwork(t)
	s, other := newServer(t, n, Kafka), newServer(t, n, Kafka)
	frame := func(addr string) string {
		return "\x00\x00\x00\x0d" + string(kafkaAddress(netip.MustParseAddrPort(addr)))
	}
	conn, accepted := dial(t, n, "a", s), s.accept(t, patience)
	reply := frame(s.Addr().String())
	send(accepted, reply[:8])
	expectSilence(t, conn)
	send(accepted, reply[8:])
	expect(t, conn, frame(s.addr))
	send(accepted, frame(other.Addr().String()))
	expect(t, conn, frame(other.addr))
}

func TestAResetLosesWhatACutHeldBack(t *testing.T) {
	n := newNetwork(t)
	s := newServer(t, n, Raft)
	conn, accepted := dial(t, n, "a", s), s.accept(t, patience)
	spared, sparedAccepted := dial(t, n, "b", s), s.accept(t, patience)
	link := Link{Raft, "a", Anyone}
	heal := n.Cut(link)
	send(conn, "lost")
	n.Reset(link)
	heal()
	if got, err := io.ReadAll(accepted); len(got) > 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %q, %v", got, err)
	}
	send(spared, "kept")
	expect(t, sparedAccepted, "kept")
}

func TestGossipPackets(t *testing.T) {
	n := newNetwork(t)
	gossiper := func(host string) (*net.UDPConn, netip.AddrPort) {
		socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		t.Cleanup(func() { socket.Close() })
		return socket, netip.MustParseAddrPort(must(n.Proxy(host, Gossip, socket.LocalAddr().String())))
	}
	a, aAddr := gossiper("a")
	b, bAddr := gossiper("b")
	bridge, bridgeAddr := gossiper("bridge")
	receive := func(socket *net.UDPConn, want string, wantFrom netip.AddrPort) {
		t.Helper()
		_ = socket.SetReadDeadline(time.Now().Add(patience))
		packet := make([]byte, 100)
		size, from, err := socket.ReadFromUDPAddrPort(packet)
		if string(packet[:size]) != want || from != wantFrom {
			t.Fatalf("received %q from %v, %v; want %q from %v", packet[:size], from, err, want, wantFrom)
		}
	}

	heal := n.Partition(Gossip, []string{"a"}, []string{"b"})
	must(a.WriteToUDPAddrPort([]byte("dropped"), bAddr))
	must(a.WriteToUDPAddrPort([]byte("over"), bridgeAddr))
	receive(bridge, "over", aAddr)
	must(bridge.WriteToUDPAddrPort([]byte("the bridge"), bAddr))
	receive(b, "the bridge", bridgeAddr)
	heal()
	must(a.WriteToUDPAddrPort([]byte("healed"), bAddr))
	receive(b, "healed", aAddr)
}
