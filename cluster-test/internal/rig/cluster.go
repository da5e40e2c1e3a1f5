package rig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// Config describes a cluster. The zero value is three nodes without Kafka.
type Config struct {
	// Nodes is the number of founders, named n1, n2 and so on. The default is 3.
	Nodes int
	// Flags are given to every node.
	Flags []string
	// Program stands in for "tenure serve", and must take the same flags: see
	// [Node.Command]. Use [Build] for one that embeds a member.
	Program []string
	// Kafka, if set, is the brokers to which the cluster publishes, under a topic
	// of its own: their addresses, separated by commas.
	Kafka string
	// Faults puts a fault network in front of every node, and of Kafka. Where
	// there can be none, the test ends as by [Lacks].
	Faults bool
}

// KafkaHost is every broker's name in a fault network.
const KafkaHost = "kafka"

// A Cluster is nodes that belong together. While one goroutine adds nodes, no
// other may use it.
type Cluster struct {
	Nodes []*Node
	// Dir holds each node's log and data.
	Dir string
	// Net is nil without Config.Faults. Each node and each spawned process is a
	// host of its own name.
	Net *faultnet.Network
	// Topic is the feed's main topic, and Brokers the addresses at which the nodes
	// find Kafka: behind the fault network, if there is one.
	Topic, Brokers string

	t              T
	program, flags []string
}

// Start starts a cluster, and waits until all of its nodes are ready.
func Start(t T, cfg Config) *Cluster {
	t.Helper()
	c := New(t, cfg)
	c.StartAll()
	return c
}

// New lays a cluster out, and starts nothing.
func New(t T, cfg Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t, Dir: TempDir(t), program: cfg.Program}
	if c.program == nil {
		c.program = []string{Tenure(t), "serve"}
	}
	if cfg.Faults {
		var err error
		if c.Net, err = faultnet.New(); errors.Is(err, errors.ErrUnsupported) {
			Lacks(t, err)
		}
		check(t, err)
		t.Cleanup(c.Net.Close)
	}
	if cfg.Kafka != "" {
		var fronts []string
		for broker := range strings.SplitSeq(cfg.Kafka, ",") {
			fronts = append(fronts, c.front(KafkaHost, faultnet.Kafka, broker))
		}
		c.Topic, c.Brokers = kafkatest.Topic(), strings.Join(fronts, ",")
		c.flags = []string{"--kafka-brokers", c.Brokers, "--kafka-topic", c.Topic}
	}
	c.flags = append(c.flags, cfg.Flags...)

	for i := range cmp.Or(cfg.Nodes, 3) {
		c.Nodes = append(c.Nodes, c.newNode("n"+strconv.Itoa(i+1)))
	}
	for _, n := range c.Nodes {
		n.Join, n.Expect = gossipAddrs(c.Except(n)), len(c.Nodes)
	}
	return c
}

// Add lays out one more node, which will join the others once it is started.
func (c *Cluster) Add(flags ...string) *Node {
	c.t.Helper()
	n := c.newNode("n" + strconv.Itoa(len(c.Nodes)+1))
	n.Join, n.Flags = gossipAddrs(c.Nodes), append(n.Flags, flags...)
	c.Nodes = append(c.Nodes, n)
	return n
}

// Spawn starts a program that is not a member, such as a worker. To meet the
// network's faults it must use [Cluster.Endpoints] or Brokers.
func (c *Cluster) Spawn(name string, argv ...string) *Process {
	c.t.Helper()
	p := newProcess(c.t, c.Dir, name, c.Net, func() []string { return argv })
	p.Start()
	return p
}

// StartAll starts the nodes that are not running, and waits until all are ready.
func (c *Cluster) StartAll() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	for _, n := range c.Nodes {
		n.WaitReady()
	}
}

// KillAll kills every node at once: none lives to notice another's death.
func (c *Cluster) KillAll() {
	c.t.Helper()
	running := c.Running()
	for _, n := range running {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range running {
		n.Wait()
	}
}

// Node returns the node of that name.
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })
	if i < 0 {
		c.t.Fatalf("there is no node named %q", name)
	}
	return c.Nodes[i]
}

// Running returns the nodes whose processes exist, frozen ones included.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() })
}

// Except returns the nodes other than those given.
func (c *Cluster) Except(nodes ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(nodes, n) })
}

// Leader waits until the given nodes, or by default all that are running, agree
// that one of them leads. Leave out any that is frozen or cut off.
func (c *Cluster) Leader(among ...*Node) (leader *Node) {
	c.t.Helper()
	if len(among) == 0 {
		among = c.Running()
	}
	wait.For(c.t, "a leader", func() error {
		var votes []string
		for _, n := range among {
			status, err := n.Status()
			if err != nil {
				return err
			}
			votes = append(votes, status.Leader)
		}
		for _, leader = range among {
			if !slices.ContainsFunc(votes, func(name string) bool { return name != leader.Name }) {
				return nil
			}
		}
		return fmt.Errorf("%v follow %q", Names(among), votes)
	})
	return leader
}

// Endpoints returns the nodes' advertised URLs: behind the fault network, if
// there is one.
func (c *Cluster) Endpoints() []string {
	return each(c.Nodes, func(n *Node) string { return "http://" + n.Advertise.HTTP })
}

// CLI returns the command line of a tenure client command that talks to the
// cluster, for [Exec], [Output] or [Cluster.Spawn]. The arguments must not hold "--".
func (c *Cluster) CLI(args ...string) []string {
	c.t.Helper()
	return slices.Concat([]string{Tenure(c.t)}, args, []string{"--endpoints", strings.Join(c.Endpoints(), ",")})
}

// front returns the address at which others reach a host that listens at addr.
func (c *Cluster) front(host string, plane faultnet.Plane, addr string) string {
	c.t.Helper()
	if c.Net == nil {
		return addr
	}
	proxy, err := c.Net.Proxy(host, plane, addr)
	check(c.t, err)
	return proxy
}

// Names returns the nodes' names, which are also their hosts in a fault network.
func Names(nodes []*Node) []string { return each(nodes, func(n *Node) string { return n.Name }) }

func gossipAddrs(nodes []*Node) []string {
	return each(nodes, func(n *Node) string { return n.Advertise.Gossip })
}

func each(nodes []*Node, property func(*Node) string) []string {
	values := make([]string, len(nodes))
	for i, n := range nodes {
		values[i] = property(n)
	}
	return values
}
