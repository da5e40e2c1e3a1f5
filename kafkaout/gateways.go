package kafkaout

import (
	"cmp"
	"context"
	"strconv"

	"github.com/tenure/tenure/api"
)

// gatewaysSettings suit a topic that every node reads whole, and that outsiders write.
func gatewaysSettings() settings {
	return settings{
		cleanupPolicy: "compact", "segment.bytes": strconv.Itoa(16 << 20),
		// A report's age then does not depend on its gateway's clock.
		"message.timestamp.type": "LogAppendTime",
		// No batch can then swell, in a node's memory, past what the broker admits.
		"compression.type": "uncompressed",
	}
}

// PrepareGatewaysTopic creates the topic on which gateways report or, if it
// exists, gives it what settings it may. The caller must know that nobody else
// uses that topic. It has nothing to do with Run, and may be called at any time.
func (p *Publisher) PrepareGatewaysTopic(ctx context.Context, feed api.Feed) error {
	client, err := p.connector.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	topic := api.GatewaysTopic(feed.Topic)
	found, err := client.Describe(topic)
	if err != nil {
		return err
	}
	s := &session{Publisher: p, client: client, routing: routingOf(feed)}
	if _, exists := found[topic]; exists {
		return s.configure(topic, routing{})
	}
	_, err = s.createReplicated(topic, feed.Partitions, cmp.Or(p.config.ReplicationFactor, wantedReplicas))
	return err
}

// isGateways reports whether a topic is the one for gateways' reports, and no route has taken it.
func (r routing) isGateways(topic string) bool {
	return topic == api.GatewaysTopic(r.main) && !r.names(topic)
}
