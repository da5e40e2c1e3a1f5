package clustertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// startLoneSite starts one node on the shared broker, for a test of what only Apache Kafka does.
func startLoneSite(t *testing.T) (*site, *kafkatest.Broker) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t)
	if !broker.Real() {
		t.Skip("this test needs Apache Kafka")
	}
	return startSite(t, rig.Config{Nodes: 1, Kafka: broker.Addr(), Flags: []string{"--kafka-partitions", "1"}}), broker
}

// reader returns the command line of a command that reads the feed.
func (s *site) reader(args ...string) []string {
	return s.CLI(append(args, "--kafka-brokers", s.broker, "--kafka-topic", s.Topic)...)
}

func awaitFile(t *testing.T, file, text string) {
	t.Helper()
	wait.Until(t, fmt.Sprintf("%s to hold %q", file, text), func() bool {
		content, _ := os.ReadFile(file)
		return strings.Contains(string(content), text)
	})
}

// awaitKey does not use WaitFor, which would have the mirror read every checkpoint.
func awaitKey(t *testing.T, m *mirror.Mirror, key string) {
	t.Helper()
	wait.For(t, key+" to be mirrored", func() error {
		if _, ok := m.Get(key); !ok {
			return fmt.Errorf("the status is %+v", m.Status())
		}
		return nil
	})
}

func incompressible(size int) []byte {
	var text []byte
	for len(text) < size {
		text = append(text, rand.Text()...)
	}
	return text
}

func TestAQuietMirrorCostsLittleWhateverOthersWrite(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const routes, rate, window, limit = 50, 50, 15 * time.Second, 2000
	kafka := kafkatest.StartCluster(t, kafkatest.Config{Metered: true})
	s := startSite(t, rig.Config{Nodes: 1, Kafka: kafka.Addrs()[0], Flags: []string{"--kafka-partitions", "12", "--kafka-timeout", "1m"}})
	for i := range routes {
		s.route(api.Route{Prefix: fmt.Sprintf("/tenant%d/", i), Topic: fmt.Sprintf("%s-tenant%d", s.Topic, i)})
	}
	revision := s.commit(api.Put("/tenant0/a", nil))
	wait.Within(t, 4*wait.Patience, "600 partitions to be made", func() error {
		status, err := s.store.Status(t.Context())
		return errors.Join(err, wait.Equal(published(status, revision), true))
	})
	s.broker = kafka.Meter.Addr()
	m := s.openMirror(mirror.Config{Prefix: "/tenant0/"})

	writeElsewhere := func(d time.Duration) (last uint64) {
		ticker := time.NewTicker(time.Second / rate)
		defer ticker.Stop()
		for began, n := time.Now(), 0; time.Since(began) < d; n++ {
			<-ticker.C
			last = s.commit(api.Put(fmt.Sprint("/tenant1/", n%100), []byte("v")))
		}
		return last
	}
	first := writeElsewhere(2 * time.Second) // Connecting is not counted.
	before, began := kafka.Meter.Read(), time.Now()
	last := writeElsewhere(window)
	traffic, seconds := kafka.Meter.Read().Since(before), time.Since(began).Seconds()
	t.Logf("%.0f bytes and %.1f requests a second, beside %.0f writes", float64(traffic.BytesReceived)/seconds, float64(traffic.Requests)/seconds, float64(last-first)/seconds)
	if traffic.BytesReceived == 0 || float64(traffic.BytesReceived)/seconds > limit {
		t.Errorf("the mirror's traffic in %.0f s was %+v; want at most %d bytes a second", seconds, traffic, limit)
	}
	if status := m.Status(); status.Stale || status.Err != nil || status.Revision <= first {
		t.Errorf("the mirror has not kept up: %+v", status)
	}
	s.commit(api.Put("/tenant0/b", nil))
	awaitKey(t, m.Mirror, "/tenant0/b")
	m.wantNoRequests(t)
}

func TestReadersMakeProgressUnderAQuota(t *testing.T) {
	s, broker := startLoneSite(t)
	for _, reader := range []string{"mirror", "tail"} {
		check(t, broker.SetQuota(s.Topic+reader, kafkatest.ConsumerByteRate, 50_000))
	}
	config := mirror.Config{CacheFile: filepath.Join(s.Dir, "cache"), Kafka: api.KafkaConnection{ClientID: s.Topic + "mirror"}}
	awaitPublished(t, s.Leader(), s.commit(api.Put("/a", nil)))
	away := s.openMirror(config)
	s.awaitStore(away.Mirror, "/")
	check(t, away.Close())
	for i := range 20 { // More than the quota lets through in one fetch, in batches that are not.
		awaitPublished(t, s.Leader(), s.commit(api.Put(fmt.Sprint("/backlog/", i), incompressible(40_000))))
	}

	tail := s.Spawn("tail", s.reader("tail", "--until-end", "--prefix", "/backlog/19", "--kafka-client-id", s.Topic+"tail")...)
	m := s.openMirror(config)
	awaitThrottle := func(text string) {
		wait.Until(t, "the mirror to say "+text, func() bool { return strings.Contains(fmt.Sprint(m.Status().Err), text) })
	}
	awaitThrottle("throttled by a Kafka quota")
	awaitKey(t, m.Mirror, "/backlog/19")
	m.wantNoRequests(t)
	tail.WaitLog("throttled by a Kafka quota")
	tail.WaitLog("PUT /backlog/19")
	check(t, wait.Equal(tail.Wait(), 0))

	// In base64 this makes a record of 700 KB, which Kafka never delivers. The mirror must go round it.
	s.commit(api.Put("/large", append(incompressible(524_000), 0xff)))
	awaitThrottle("throttled by a Kafka quota")
	awaitKey(t, m.Mirror, "/large")
	s.commit(api.Put("/after", nil))
	s.awaitStore(m.Mirror, "/")
	check(t, wait.Equal(m.requests.Load(), 1))
}

func TestAKilledMirrorNeedsNoSnapshotWhenOnlyItsMarkerHasExpired(t *testing.T) {
	s, broker := startLoneSite(t)
	cache := filepath.Join(s.Dir, "cache")
	command := s.Spawn("mirror", s.reader("mirror", "--out", filepath.Join(s.Dir, "out"), "--cache", cache)...)
	command.WaitLog("msg=updated")
	s.commit(api.Put("/before", nil))
	awaitFile(t, cache, "/before")
	command.Kill()
	check(t, broker.Expire(s.Topic, 0))
	awaitPublished(t, s.Leader(), s.commit(api.Put("/after", nil)))
	s.awaitStore(s.openMirrorAsGiven(mirror.Config{CacheFile: cache}), "/") // It has no client with which to ask for one.
}

func TestAReleasedMirrorFollowsTheFeedAndItsCacheOpens(t *testing.T) {
	s, _ := startLoneSite(t)
	cache, out := filepath.Join(s.Dir, "cache"), filepath.Join(s.Dir, "out")
	argv := s.reader("mirror", "--prefix", "/app/", "--out", out, "--cache", cache)
	argv[0] = released.Tenure(t)
	command := s.Spawn("released", argv...)
	command.WaitLog("msg=updated")
	s.commit(api.Put("/app/before", []byte("1")))
	awaitFile(t, out, "/app/before")
	command.Stop()

	s.commit(api.Put("/app/after", []byte("2")))
	m := s.openMirrorAsGiven(mirror.Config{Prefix: "/app/", CacheFile: cache}) // It has no client, so only the cache can start it.
	awaitKey(t, m, "/app/after")
	item, _ := m.Get("/app/before")
	check(t, wait.Equal(string(item.Value), "1"))
}

func TestTailShowsTheEarlierRecordsOfAnUnpublishedPrefix(t *testing.T) {
	s, _ := startLoneSite(t)
	awaitPublished(t, s.Leader(), s.commit(api.Put("/secret/early", []byte("1")), api.Put("/other", nil)))
	s.route(api.Route{Prefix: "/secret/"})
	awaitPublished(t, s.Leader(), s.commit(api.Put("/secret/late", []byte("2"))))
	result := rig.Exec(t, "", s.reader("tail", "--until-end", "--prefix", "/secret/")...)
	if !strings.Contains(result.Stdout, "PUT /secret/early") || strings.Contains(result.Stdout, "late") || strings.Contains(result.Stdout, "other") ||
		!strings.Contains(result.Stderr, "no route publishes /secret/ now") {
		t.Errorf("tail gave %+v", result)
	}
}

func TestMirrorsGoOnOnceAFrozenBrokerIsReplaced(t *testing.T) {
	tier.Alone(t)
	const timeout = 10 * time.Second // the default
	// If a commit marker is on its way to the broker as it freezes, Kafka's own
	// coordinator allows no further transaction for this long, by default 30 s.
	kafka := kafkatest.StartCluster(t, kafkatest.Config{Brokers: 3, Properties: []string{"request.timeout.ms=4000"}})
	s := startSite(t, rig.Config{Nodes: 1, Kafka: strings.Join(kafka.Addrs(), ","), Flags: []string{"--kafka-partitions", "3"}})
	awaitPublished(t, s.Leader(), s.commit(api.Put("/a", nil)))
	frozen, err := kafka.Leader(api.CheckpointTopic(s.Topic), 0)
	check(t, err)
	mirrors := []countedMirror{s.openMirror(mirror.Config{})}
	s.broker = frozen.Addr() // This one is told of no other.
	mirrors = append(mirrors, s.openMirror(mirror.Config{}))
	s.commit(api.Put("/b", nil))
	for _, m := range mirrors {
		awaitKey(t, m.Mirror, "/b")
	}

	check(t, frozen.Freeze())
	revision := s.commit(api.Put("/c", nil), api.Put("/d", nil), api.Put("/e", nil))
	wait.Until(t, "a new leader", func() bool {
		leader, err := kafka.Leader(api.CheckpointTopic(s.Topic), 0)
		return err == nil && leader != frozen
	})
	replaced := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	for _, m := range mirrors {
		_, err := m.WaitFor(ctx, revision)
		check(t, err)
		m.wantNoRequests(t)
	}
	t.Logf("the mirrors went on %v after the new leader was known", time.Since(replaced))
}
