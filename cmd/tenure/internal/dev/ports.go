package dev

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
)

// A node's ports, from its first.
const (
	httpPort = iota
	raftPort
	gossipPort
	etcdPort

	portsApart = 10
)

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (c *Config) addr(node, port int) string { return loopback(c.Port + node*portsApart + port) }

func (c *Config) brokers() string {
	if c.standIn() {
		return loopback(c.KafkaPort)
	}
	return strings.Join(c.Brokers, ",")
}

// checkPorts finds a port in use before anything is started. A node would find
// it too, but would name a flag that "tenure dev" does not have.
func (c *Config) checkPorts() error {
	if highest := math.MaxUint16 - (size-1)*portsApart - etcdPort; c.Port < 1 || c.Port > highest {
		return fmt.Errorf("--port is %d; it must be from 1 to %d", c.Port, highest)
	}
	if c.KafkaPort < 1 || c.KafkaPort > math.MaxUint16 {
		return fmt.Errorf("--kafka-port is %d; it must be from 1 to %d", c.KafkaPort, math.MaxUint16)
	}

	var nodes, kafka error
	for i := range size {
		for _, port := range []int{httpPort, raftPort, gossipPort, etcdPort} {
			addr := c.addr(i, port)
			if c.standIn() && addr == c.brokers() {
				return fmt.Errorf("a node needs %s; choose another --kafka-port or --port", addr)
			}
			if err := tryPort(addr, port == gossipPort); err != nil && nodes == nil {
				nodes = fmt.Errorf("%w; stop what is using it, or move the nodes with --port", err)
			}
		}
	}
	if c.standIn() {
		if err := tryPort(c.brokers(), false); err != nil {
			kafka = fmt.Errorf("%w; move the stand-in for Kafka with --kafka-port or, if that is a broker, use it with --kafka-brokers %s", err, c.brokers())
		}
	}
	return errors.Join(nodes, kafka)
}

func tryPort(addr string, udpToo bool) error {
	stream, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer stream.Close()
	if !udpToo {
		return nil
	}
	packets, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	return packets.Close()
}
