package main

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// quietRow counts what Kafka does for a mirror whose own prefix does not change.
// It has a broker of its own, so that its many partitions burden no other row.
func quietRow(t *trial) {
	const (
		routes, partitions = 50, 12
		// A round must span several of the mirror's looks at the feed, whatever -duration is.
		round = 12 * time.Second
	)
	ctx, cancel := patiently()
	defer cancel()
	broker, err := kafkatest.Open(ctx, kafkatest.Config{Metered: true})
	t.must(err)
	t.Cleanup(func() { _ = broker.Close() }) // at worst a temporary directory stays
	c := startTenure(t, broker.Addr(), "--kafka-partitions", fmt.Sprint(partitions))
	t.cluster = c
	cl := c.client(0, 1, 2)
	t.Cleanup(cl.Close)
	for i := range routes {
		_, err := cl.SetRoute(ctx, api.Route{Prefix: fmt.Sprintf("/tenant%d/", i), Topic: fmt.Sprintf("tenant%d", i)})
		t.must(err)
	}
	revision, err := cl.Put(ctx, "/tenant0/key", nil)
	t.must(err)
	wait.Within(t, 4*wait.Patience, "the routes to be published", func() error {
		leader, _ := c.leader()
		return wait.Equal(c.status(leader).Kafka.PublishedRevision >= revision, true)
	})
	opening, cancel := patiently()
	defer cancel()
	m, err := mirror.Open(opening, mirror.Config{Prefix: "/tenant0/", Client: cl, Kafka: api.KafkaConnection{Brokers: []string{broker.Meter.Addr()}}})
	t.must(err)
	t.Cleanup(func() { m.Close() })

	time.Sleep(round / 2) // Connecting is not counted.
	for _, rate := range []int{0, t.fanOutRate} {
		for range t.rounds {
			before, began := broker.Meter.Read(), time.Now()
			if rate == 0 {
				time.Sleep(round)
			} else {
				writes := t.startStream(tenureStore{cl}, rate, 0)
				time.Sleep(round)
				_, err := writes.stop()
				t.must(err)
			}
			traffic, seconds := broker.Meter.Read().Since(before), time.Since(began).Seconds()
			if status := m.Status(); status.Stale || status.Err != nil {
				t.Fatalf("the mirror is not following: %+v", status)
			}
			title := fmt.Sprintf("Bytes/s that a quiet mirror reads, among %d routes of %d partitions, at %d writes/s elsewhere", routes, partitions, rate)
			t.record(measure{title, ""}, float64(traffic.BytesReceived)/seconds)
			t.record(measure{title: fmt.Sprintf("↳ its requests/s, at %d writes/s", rate)}, float64(traffic.Requests)/seconds)
		}
	}
}
