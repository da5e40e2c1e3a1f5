package peernet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

// start returns a node that looks for every other one at peer.
func start(t *testing.T, cluster, id string, peer net.Listener) *Network {
	n := New(Config{Cluster: cluster, ID: id, Listener: listen(t), Resolve: func(id string) (string, bool) {
		return peer.Addr().String(), id != "unknown"
	}})
	t.Cleanup(n.Close)
	return n
}

func TestServicesShareThePort(t *testing.T) {
	b := start(t, "c", "b", nil)
	a := start(t, "c", "a", b.Listener(Raft))
	connect := func(service Service) (dialled, accepted net.Conn) {
		return must(a.Dial(t.Context(), "b", service)), must(b.Listener(service).Accept())
	}
	_, cut := connect(Raft)
	near, far := connect(Calls)

	a.Cut("b", Raft)
	b.Listener(Raft).Close()
	if rest := must(io.ReadAll(cut)); len(rest) > 0 {
		t.Errorf("the service was given %q", rest)
	}
	must(near.Write([]byte("x")))
	must(io.ReadFull(far, make([]byte, 1)))

	b.Close()
	must(io.ReadAll(near))
	if _, err := b.Listener(Calls).Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept after Close = %v", err)
	}
}

func TestOnlyTheIntendedNodeAnswers(t *testing.T) {
	b := start(t, "c", "b", nil)
	for want, test := range map[string]struct {
		cluster, id string
		service     Service
	}{
		"another cluster": {"d", "b", Raft},
		"another node":    {"c", "z", Raft},
		"not known yet":   {"c", "unknown", Raft},
		"compatible":      {"c", "b", serviceCount},
	} {
		_, err := start(t, test.cluster, "a", b.Listener(Raft)).Dial(t.Context(), test.id, test.service)
		if !errors.Is(err, ErrDial) || errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("Dial = %v, want an error with %q", err, want)
		}
	}
}

func TestWhatCountsAsRefused(t *testing.T) {
	hangUp := func(linger int) func(net.Listener) {
		return func(l net.Listener) {
			go func() {
				c := must(l.Accept()).(*net.TCPConn)
				_, _, _ = readHello(c)
				_ = c.SetLinger(linger)
				c.Close()
			}()
		}
	}
	for name, behave := range map[string]func(net.Listener){
		"no listener": func(l net.Listener) { l.Close() },
		"closed":      hangUp(-1),
		"reset":       hangUp(0),
	} {
		peer := listen(t)
		a := start(t, "c", "a", peer)
		behave(peer)
		if _, err := a.Dial(t.Context(), "b", Watch); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: Dial = %v", name, err)
		}
	}

	// The kernel still completes connections for a process that is frozen.
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := start(t, "c", "a", listen(t)).Dial(ctx, "b", Watch); err == nil || errors.Is(err, ErrRefused) {
		t.Errorf("silence: Dial = %v", err)
	}
}

func FuzzAnswer(f *testing.F) {
	const ids = "\x01\x01cb"
	f.Add([]byte(preamble + "\x01" + ids + "payload"))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		rest := bytes.NewBuffer(input)
		service, err := answerHello(struct {
			io.Reader
			io.Writer
		}{rest, io.Discard}, (&Network{cfg: Config{Cluster: "c", ID: "b"}}).judge)
		if err == nil && (service >= serviceCount || string(input) != preamble+string(rune(service))+ids+rest.String()) {
			t.Errorf("%q was welcomed to service %d", input, service)
		}
	})
}
