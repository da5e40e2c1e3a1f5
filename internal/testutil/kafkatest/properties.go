package kafkatest

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed server.properties
var testProperties string

const (
	clusterID = "dGVudXJlLWthZmthdGVzdA"
	// controllerID is the node id of a controller that is no broker.
	controllerID = 100
)

// properties returns the lines that all of a cluster's processes share. Of two that set the same name, the later counts.
func (cfg Config) properties() []string {
	var lines []string
	if !cfg.Defaults {
		replicas, inSync := min(cfg.Brokers, 3), min(cfg.Brokers+1, 4)/2
		lines = append(lines, testProperties)
		for _, name := range []string{"default", "offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
			lines = append(lines, fmt.Sprintf("%s.replication.factor=%d", name, replicas))
		}
		for _, name := range []string{"min.insync.replicas", "transaction.state.log.min.isr", "share.coordinator.state.topic.min.isr"} {
			lines = append(lines, fmt.Sprintf("%s=%d", name, inSync))
		}
	}
	return append(lines, cfg.Properties...)
}

// brokerProperties returns the lines that make a process one of the cluster's brokers.
func (cfg Config) brokerProperties(id int32, addr, controller string) []string {
	listeners := cfg.listeners + "PLAINTEXT://" + addr
	advertised := listeners
	if cfg.meter != nil {
		listeners, advertised = listeners+",METERED://"+cfg.meter.broker, listeners+",METERED://"+cfg.meter.Addr()
	}
	var lines []string
	switch {
	case cfg.Oldest:
		lines = []string{fmt.Sprint("broker.id=", id), "zookeeper.connect=" + controller, "zookeeper.connection.timeout.ms=60000", "listeners=" + listeners}
	case cfg.Brokers == 1:
		lines = kraft("broker,controller", id, id, controller, listeners+",CONTROLLER://"+controller)
	default:
		lines = kraft("broker", id, controllerID, controller, listeners)
	}
	return append(lines, "advertised.listeners="+advertised)
}

func controllerProperties(addr string) []string {
	return kraft("controller", controllerID, controllerID, addr, "CONTROLLER://"+addr)
}

func kraft(roles string, id, voter int32, controller, listeners string) []string {
	return []string{
		"process.roles=" + roles,
		fmt.Sprint("node.id=", id),
		fmt.Sprintf("controller.quorum.voters=%d@%s", voter, controller),
		"controller.listener.names=CONTROLLER",
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,METERED:PLAINTEXT",
		"listeners=" + listeners,
	}
}

func propertiesFile(lines ...string) []byte { return []byte(strings.Join(lines, "\n") + "\n") }
