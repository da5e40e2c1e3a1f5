// Package dev runs a cluster for development: three node processes on loopback
// and, unless it is given brokers, a stand-in for Kafka in this process. It
// knows the nodes only by their command line and their HTTP API, and of the
// product imports only api and internal/child.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Config describes a development cluster. Its errors name the flags of "tenure dev".
type Config struct {
	// Program is the path of the tenure binary, and Alias what the user calls it.
	Program, Alias string
	DataDir        string
	// Port is the first node's HTTP port. Raft, gossip and etcd's API take the next three, and
	// each further node's ports are 10 higher.
	Port int
	// Brokers is a Kafka cluster to use. Without it the stand-in listens on KafkaPort.
	Brokers   []string
	KafkaPort int
	Topic     string
	// ServeFlags are passed on to every node.
	ServeFlags []string
	// Out gets the directions for the user, and news of the nodes.
	Out io.Writer
}

const (
	size = 3
	// startTime bounds the wait for the nodes to be ready.
	startTime = time.Minute
	// askTime bounds a question to a node, which the user may have frozen.
	askTime = 5 * time.Second
	// stopTime is how long a node has to exit before it is killed.
	stopTime = 15 * time.Second
)

type cluster struct {
	Config
	nodes []*node
}

// Run runs the cluster until ctx ends, and then stops it. A node that exits
// stays down, so that failures can be tried out, until this process gets SIGUSR1.
func Run(ctx context.Context, cfg Config) (err error) {
	if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil {
		return err
	}
	c := &cluster{Config: cfg}
	if err := c.checkPorts(); err != nil {
		return err
	}
	lock, err := lockDir(c.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()

	if c.standIn() {
		dir := filepath.Join(c.DataDir, "kafka")
		broker, err := kfake.NewCluster(kfake.Ports(c.KafkaPort), kfake.DataDir(dir), kfake.DefaultNumPartitions(1))
		if err != nil {
			return fmt.Errorf("start the stand-in for Kafka from %s: %w", dir, err)
		}
		defer broker.Close()
	}
	for i := range size {
		c.nodes = append(c.nodes, c.newNode(i))
	}
	defer c.stop()
	return c.supervise(ctx)
}

func (c *Config) standIn() bool { return len(c.Brokers) == 0 }

// supervise starts the nodes, and from then on reports what becomes of them.
func (c *cluster) supervise(ctx context.Context) error {
	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR1)
	defer signal.Stop(restart)

	for _, n := range c.nodes {
		if err := n.start(); err != nil {
			return err
		}
	}
	if err := c.awaitReady(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	c.printDirections()

	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
			c.reportExits(ctx)
		case <-restart:
			c.reportExits(ctx)
			c.restart()
		}
	}
}

// awaitReady waits until each node is ready or has exited. One that is ready is
// enough to go on with: the user may have removed the others.
func (c *cluster) awaitReady(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	failures := make([]error, size)
	var all sync.WaitGroup
	for i, n := range c.nodes {
		all.Go(func() { failures[i] = n.awaitReady(bounded) })
	}
	all.Wait()
	if ctx.Err() != nil || slices.Contains(failures, nil) {
		return nil
	}
	return fmt.Errorf("the cluster did not start:\n%w\nTo start afresh, delete %s", errors.Join(failures...), c.DataDir)
}

func (c *cluster) reportExits(ctx context.Context) {
	for _, n := range c.nodes {
		if !n.process.Running() && !n.mourned {
			n.mourn()
			if slices.ContainsFunc(c.nodes, func(other *node) bool { return other != n && other.saysRemoved(ctx, n.name) }) {
				c.printRemoval(n)
			} else {
				c.printExit(n)
			}
		}
	}
}

func (c *cluster) restart() {
	for _, n := range c.nodes {
		if n.process.Running() {
			continue
		}
		if err := n.start(); err != nil {
			c.printf("%v\n", err)
		} else {
			c.printf("%s is restarting as pid %d.\n", n.name, n.process.Pid())
		}
	}
}

func (c *cluster) stop() {
	failures := make([]error, size)
	var all sync.WaitGroup
	for i, n := range c.nodes {
		all.Go(func() { failures[i] = n.stop() })
	}
	all.Wait()
	if err := errors.Join(failures...); err != nil {
		c.printf("%v\n", err)
	}
}

// lockDir keeps a second cluster out of dir. The nodes lock their own
// directories, but the stand-in for Kafka does not.
func lockDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose another --data-dir", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		return nil, fmt.Errorf("another tenure dev is using %s (%w); stop it, or choose another --data-dir", dir, err)
	}
	return lock, nil
}
