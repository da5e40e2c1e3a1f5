package kafkatest

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"
)

// Start starts a broker for this test alone. A test that neither stops its
// broker nor changes its properties should use a Shared one, which is cheaper.
func Start(t testing.TB, properties ...string) *Broker {
	t.Helper()
	return start(t, Config{Properties: properties})
}

func start(t testing.TB, cfg Config) *Broker {
	t.Helper()
	return StartCluster(t, cfg).Brokers[0]
}

// StartCluster starts a cluster for this test alone. It skips the test if the stand-in cannot be such a cluster.
func StartCluster(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	c, err := OpenCluster(t.Context(), cfg)
	checkOpened(t, c, err)
	t.Cleanup(func() {
		if t.Failed() && c.temporary != "" {
			t.Logf("Kafka's logs and data are kept in %s", c.temporary)
			c.temporary = ""
		}
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Shared is one broker for all the tests of a package, started when the first
// of them asks for it. They keep apart by their topics; see Topic.
//
//	var shared kafkatest.Shared
//
//	func TestMain(m *testing.M) {
//		defer shared.Close()
//		m.Run()
//	}
type Shared struct {
	// Config may be set before the first use.
	Config Config

	once    sync.Once
	cluster *Cluster
	err     error
}

// Cluster returns the cluster. A test that harms it must mend it.
func (s *Shared) Cluster(t testing.TB) *Cluster {
	t.Helper()
	s.once.Do(func() { s.cluster, s.err = OpenCluster(context.Background(), s.Config) })
	checkOpened(t, s.cluster, s.err)
	return s.cluster
}

// Broker returns the first broker.
func (s *Shared) Broker(t testing.TB) *Broker {
	t.Helper()
	return s.Cluster(t).Brokers[0]
}

// Close ends the cluster, if any test asked for it.
func (s *Shared) Close() {
	if s.cluster != nil {
		_ = s.cluster.Close() // at worst a temporary directory stays
	}
}

// Topic returns a topic name that no other test has, even with -count.
func Topic() string { return "t-" + strings.ToLower(rand.Text()[:10]) }

func checkOpened(t testing.TB, c *Cluster, err error) {
	t.Helper()
	switch {
	case fallsBack(err):
		t.Skipf("this test cannot run against a stand-in: %v", err)
	case err != nil:
		t.Fatal(err)
	case !c.Brokers[0].Real():
		t.Log("Java or Maven is missing: this test runs against kfake, a stand-in, not Apache Kafka")
	}
}
