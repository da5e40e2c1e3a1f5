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
	b, err := Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Kafka's log and data are kept in %s", b.temporary)
			b.temporary = ""
		}
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	noteStandIn(t, b)
	return b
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
	once   sync.Once
	broker *Broker
	err    error
}

// Broker returns the broker.
func (s *Shared) Broker(t testing.TB) *Broker {
	t.Helper()
	s.once.Do(func() { s.broker, s.err = Open(context.Background(), Config{}) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	noteStandIn(t, s.broker)
	return s.broker
}

// Close ends the broker, if any test asked for it.
func (s *Shared) Close() {
	if s.broker != nil {
		_ = s.broker.Close() // at worst a temporary directory stays
	}
}

// Topic returns a topic name that no other test has, even with -count.
func Topic() string { return "t-" + strings.ToLower(rand.Text()[:10]) }

func noteStandIn(t testing.TB, b *Broker) {
	t.Helper()
	if !b.Real() {
		t.Log("Java or Maven is missing: this test runs against kfake, a stand-in, not Apache Kafka")
	}
}
