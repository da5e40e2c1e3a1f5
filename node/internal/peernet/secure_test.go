package peernet

import (
	"errors"
	"io"
	"net"
	"testing"
)

// keys returns the keys of secrets that are each one letter, or nil for none.
func keys(t *testing.T, secrets string) *Keys {
	if secrets == "" {
		return nil
	}
	k := new(Keys)
	setKeys(t, k, secrets)
	return k
}

func setKeys(t *testing.T, k *Keys, secrets string) {
	var seeds [][32]byte
	for _, letter := range []byte(secrets) {
		seeds = append(seeds, [32]byte{letter})
	}
	if err := k.Set(seeds); err != nil {
		t.Fatal(err)
	}
}

func startSecured(t *testing.T, id, secrets string, peer net.Listener) *Network {
	n := New(Config{Cluster: "c", ID: id, Listener: listen(t), Keys: keys(t, secrets), Resolve: func(string) (string, bool) {
		return peer.Addr().String(), true
	}})
	t.Cleanup(n.Close)
	return n
}

func TestNodesConnectOnlyIfEachAcceptsTheOthersSecret(t *testing.T) {
	for _, c := range []struct {
		dialler, listener string
		connects          bool
	}{
		{"a", "a", true}, {"ab", "a", true}, {"ab", "ba", true}, {"ba", "b", true},
		{"a", "b", false}, {"ba", "a", false}, {"a", "ba", false}, {"", "a", false}, {"a", "", false},
	} {
		b := startSecured(t, "b", c.listener, nil)
		_, err := startSecured(t, "a", c.dialler, b.Listener(Watch)).Dial(t.Context(), "b", Watch)
		if c.connects && err != nil || !c.connects && (!errors.Is(err, ErrSecret) || errors.Is(err, ErrRefused)) {
			t.Errorf("%+v: Dial = %v", c, err)
		}
	}
}

func TestARetiredSecretLosesItsConnections(t *testing.T) {
	b := startSecured(t, "b", "ba", nil)
	connect := func(secrets string) (near, far net.Conn) {
		return must(startSecured(t, "a", secrets, b.Listener(Calls)).Dial(t.Context(), "b", Calls)), must(b.Listener(Calls).Accept())
	}
	retired, _ := connect("ab")
	near, far := connect("b")
	setKeys(t, b.cfg.Keys, "b")
	b.Recheck()
	must(io.ReadAll(retired))
	must(near.Write([]byte("x")))
	must(io.ReadFull(far, make([]byte, 1)))
}

func TestWithKeysOnlyAnUnansweredHelloCountsAsRefused(t *testing.T) {
	peer := listen(t)
	a := startSecured(t, "a", "a", peer)
	for _, answers := range []bool{true, false} {
		go func() {
			c := must(peer.Accept())
			defer c.Close()
			if answers {
				must(answerHello(c, judgeOpening))
			}
		}()
		if _, err := a.Dial(t.Context(), "b", Watch); err == nil || errors.Is(err, ErrRefused) == answers {
			t.Errorf("answers %v: Dial = %v", answers, err)
		}
	}
}
