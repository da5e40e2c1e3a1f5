package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/reports"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func gatewayName(i int) string { return fmt.Sprintf("gateway-%06d", i) }

// awaitCurrent polls, as apply --wait does, until the nodes list so many gateways as current.
func (t *trial) awaitCurrent(cl *client.Client, n int) {
	wait.For(t, "the gateways to be current", func() error {
		ctx, cancel := patiently()
		defer cancel()
		list, err := cl.Gateways(ctx, api.GatewayFilter{}, client.Page{Limit: 1})
		if err != nil {
			return err
		}
		return wait.Equal(list.Counts, api.GatewayCounts{Current: n})
	})
}

// openNamedMirror may be called from any goroutine.
func (t *trial) openNamedMirror(cl *client.Client, broker, name string) (*mirror.Mirror, error) {
	ctx, cancel := patiently()
	defer cancel()
	return mirror.Open(ctx, mirror.Config{Name: name, Prefix: keyPrefix, Client: cl, Kafka: api.KafkaConnection{Brokers: []string{broker}}})
}

// confirmRow times a write until a node has every mirror's report of it.
func confirmRow(t *trial) {
	f := t.startWithFeed(0)
	cl := t.cluster.(tenureCluster).client(0, 1, 2)
	t.Cleanup(cl.Close)
	t.awaitCurrent(cl, 0)
	var opening errgroup.Group
	opening.SetLimit(8)
	for i := range t.mirrors {
		opening.Go(func() error {
			m, err := t.openNamedMirror(cl, f.broker, gatewayName(i))
			if err == nil {
				t.Cleanup(func() { m.Close() })
			}
			return err
		})
	}
	t.must(opening.Wait())
	t.awaitCurrent(cl, t.mirrors)

	m := measure{title: fmt.Sprintf("From a write until %s mirrors have all confirmed it", counted(t.mirrors)), unit: "ms"}
	for round := range 1 + t.rounds {
		time.Sleep(2 * time.Second) // A mirror reports once a second at most.
		ctx, cancel := patiently()
		began := time.Now()
		_, err := t.data.write(ctx, tenureStore{cl}, round)
		cancel()
		t.must(err)
		if t.awaitCurrent(cl, t.mirrors); round > 0 { // The first warms the JVM up.
			t.record(m, millis(time.Since(began)))
		}
	}
}

// reportsRow measures what reports cost the nodes and Kafka, over one interval
// with one real mirror, and over another with many gateways that only report.
func reportsRow(t *trial) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	broker, err := kafkatest.Open(ctx, kafkatest.Config{Metered: true})
	t.must(err)
	t.Cleanup(func() { _ = broker.Close() }) // at worst a temporary directory stays
	t.start(broker.Addr())
	c := t.cluster.(tenureCluster)
	cl := c.client(0, 1, 2)
	t.Cleanup(cl.Close)
	t.awaitCurrent(cl, 0)

	// during returns the traffic of the work, which takes one interval.
	during := func(gateways int, work func()) kafkatest.Traffic {
		traffic, cpu, began := broker.Meter.Read(), t.nodeCPU(), time.Now()
		work()
		share := float64(t.nodeCPU()-cpu) / float64(time.Since(began)) / clusterSize
		t.record(measure{title: fmt.Sprintf("CPU per node, of one core; gateways reporting: %s", counted(gateways)), unit: "%"}, 100*share)
		t.record(measure{title: fmt.Sprintf("↳ memory per node without mapped files, with %s", counted(gateways)), unit: "MiB"}, t.footprint().anonymous)
		return broker.Meter.Read().Since(traffic)
	}
	recordTraffic := func(what string, traffic kafkatest.Traffic, per float64) {
		t.record(measure{title: "↳ requests to Kafka " + what}, float64(traffic.Requests)/per)
		t.record(measure{title: "↳ bytes sent " + what}, float64(traffic.BytesSent)/per)
		t.record(measure{title: "↳ bytes received " + what}, float64(traffic.BytesReceived)/per)
	}

	m, err := t.openNamedMirror(cl, broker.Meter.Addr(), "real")
	t.must(err)
	t.Cleanup(func() { m.Close() })
	t.awaitCurrent(cl, 1)
	time.Sleep(3 * time.Second) // Connecting is not counted.
	recordTraffic("in 30 s, by a named mirror of an idle cluster", during(1, func() { time.Sleep(api.GatewayReportInterval) }), 1)
	t.must(m.Close())

	producer, err := kafka.NewClient(ctx, api.KafkaConnection{Brokers: []string{broker.Meter.Addr()}})
	t.must(err)
	defer producer.Close()
	topic, err := reports.Find(producer, c.Topic)
	t.must(err)
	status := c.status(0)
	report := api.GatewayReport{Instance: "ABCDEFGHIJKL", Cluster: status.Cluster, Prefixes: []string{keyPrefix}, Revision: status.Revision, AppliedRevision: status.Revision}
	// Each report is a request of its own, as a mirror's is.
	reportAll := func(over time.Duration) {
		var sending errgroup.Group
		sending.SetLimit(64)
		began := time.Now()
		for i := range t.gateways {
			time.Sleep(time.Until(began.Add(over * time.Duration(i+1) / time.Duration(t.gateways))))
			sending.Go(func() error { return topic.Write(producer, reports.Encode(gatewayName(i), report)) })
		}
		t.must(sending.Wait())
	}
	reportAll(0)
	t.awaitCurrent(cl, t.gateways)
	recordTraffic("for a report", during(t.gateways, func() { reportAll(api.GatewayReportInterval) }), float64(t.gateways))
	t.awaitCurrent(cl, t.gateways)
}
