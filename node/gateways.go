package node

import (
	"github.com/tenure/tenure/kafkaout"
	"github.com/tenure/tenure/node/internal/fleet"
)

func (n *Node) newPublisher() *kafkaout.Publisher {
	k := n.config.Kafka
	return kafkaout.New(kafkaout.Config{Kafka: k.KafkaConnection, ReplicationFactor: k.ReplicationFactor, Retention: k.Retention, Logger: n.config.Logger})
}

// newFleet returns the reader of the gateways' reports. It shares no connection and no state with the feed's publisher.
func (n *Node) newFleet() *fleet.Fleet {
	return fleet.New(fleet.Config{
		Kafka: n.config.Kafka.KafkaConnection, View: n.machine.View, Prepare: n.newPublisher().PrepareGatewaysTopic, Logger: n.config.Logger,
		Leads: func() bool {
			leader, _ := n.consensus.Leader()
			return leader == n.dir.ID()
		},
	})
}
