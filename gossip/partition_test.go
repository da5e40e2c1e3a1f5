package gossip

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
)

// cuttable is a transport that sends nothing while it is cut.
type cuttable struct {
	memberlist.NodeAwareTransport
	cut *atomic.Bool
}

func (c cuttable) WriteToAddress(b []byte, to memberlist.Address) (time.Time, error) {
	if c.cut.Load() {
		return time.Now(), nil
	}
	return c.NodeAwareTransport.WriteToAddress(b, to)
}

func (c cuttable) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if c.cut.Load() {
		return nil, errors.New("cut")
	}
	return c.NodeAwareTransport.DialAddressTimeout(to, timeout)
}

func TestAPartitionHealsAfterMemberlistHasForgottenThePeer(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	var cut atomic.Bool
	tune := func(conf *memberlist.Config) {
		conf.Transport = cuttable{conf.Transport.(memberlist.NodeAwareTransport), &cut}
		conf.GossipToTheDeadTime = 0 // as if every partition were long
	}
	var nodes []node
	for n := range 2 {
		cfg := config(t, n) // neither has a Join address to fall back on
		cfg.tune = tune
		nodes = append(nodes, startNode(t, cfg))
	}
	if _, err := nodes[0].list.Join([]string{nodes[1].Addr()}); err != nil {
		t.Fatal(err)
	}
	nodes[1].awaitStatuses(api.Alive, api.Alive)
	cut.Store(true)
	nodes[0].awaitStatuses(api.Alive, api.Unreachable)
	nodes[1].awaitStatuses(api.Unreachable, api.Alive)
	cut.Store(false)
	for _, n := range nodes {
		n.awaitStatuses(api.Alive, api.Alive)
	}
}
