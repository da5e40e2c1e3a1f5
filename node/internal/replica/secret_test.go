package replica

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/testutil/wait"
	"github.com/tenure/tenure/node/internal/peernet"
)

func setSecret(t *testing.T, keys *peernet.Keys, secret byte) {
	if err := keys.Set([][32]byte{{secret}}); err != nil {
		t.Fatal(err)
	}
}

// startSecured returns a cluster whose nodes share a secret, and each one's keys by its id.
func startSecured(t *testing.T) (*cluster, map[string]*peernet.Keys) {
	c, keys := newCluster(t, 3, 3), map[string]*peernet.Keys{}
	c.configure = func(cfg *Config) {
		cfg.Keys = new(peernet.Keys)
		setSecret(t, cfg.Keys, 1)
		keys[cfg.Dir.ID()] = cfg.Keys
	}
	c.start(c.nodes...)
	return c, keys
}

func (c *cluster) anyCampaigned() bool {
	return slices.ContainsFunc(c.nodes, func(n *node) bool { return strings.Contains(n.logs.String(), campaignLine) })
}

func TestACrashIsSeenThroughTLS(t *testing.T) {
	t.Parallel()
	c, _ := startSecured(t)
	// TLS hides from a link whether the followers are watching yet, so a crash that came too early is repeated.
	wait.Until(t, "a witness has campaigned", func() bool {
		leader := c.settle()
		c.write("a")
		c.stop(leader)
		for deadline := time.Now().Add(3 * time.Second); !c.anyCampaigned() && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		c.unsettle()
		c.start(leader)
		return c.anyCampaigned()
	})
}

func TestALeaderWithAnotherSecretHasNotCrashed(t *testing.T) {
	t.Parallel()
	c, keys := startSecured(t)
	leader := c.settle()
	c.write("a")
	setSecret(t, keys[leader.id], 2)
	leader.RecheckPeers()
	for _, n := range c.others(leader) {
		dials := &c.link(n, leader).dials
		before := dials.Load()
		wait.Until(t, n.name+" has been turned away three times", func() bool { return dials.Load() >= before+3 })
	}
	if c.anyCampaigned() {
		t.Error("a follower took the leader for crashed")
	}
}
