package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/ownership"
)

// Config describes a node. Each field is the flag of "tenure serve" with the
// same name, and errors name it as that flag. Only Name and DataDir are required.
type Config struct {
	// Name is how people and other nodes know this one.
	Name string
	// DataDir is created if it is missing.
	DataDir string

	// The addresses to listen on. They default to ports 7420, 7421 and 7422 of
	// 127.0.0.1. Port 0 picks a free one.
	HTTPAddr, RaftAddr, GossipAddr string
	// The addresses at which others reach those, if they differ. DNS names work.
	HTTPAdvertise, RaftAdvertise, GossipAdvertise string

	// EtcdAddr, if set, is where the node serves etcd's v3 API. EtcdAdvertise is where clients reach that, if it differs.
	EtcdAddr, EtcdAdvertise string

	// Join lists the gossip addresses of other nodes. It may include this one's.
	Join []string
	// BootstrapExpect forms a new cluster once this many nodes without data have
	// found each other. With neither it nor Join, a node on loopback forms one alone.
	BootstrapExpect int
	// NonVoter keeps a node that joins from being given a vote.
	NonVoter bool
	// LeaveOnExit has Close remove the node from the cluster for good.
	LeaveOnExit bool
	// Rejoin has a node that was removed from its cluster stop only once. At its
	// next start it deletes its data, and joins as a new member.
	Rejoin bool

	// SecretFile holds the cluster secret, from "tenure keygen". With it, all that passes
	// between nodes is encrypted, and a node without it can neither join nor vote.
	SecretFile string
	// AdminTokenFile holds the admin's token. With it, every caller but [Node.Client] must show a token.
	AdminTokenFile string
	// TLSCert and TLSKey are PEM files, with which the API is served over TLS.
	// Like the other files, they are read again whenever they change.
	TLSCert, TLSKey string
	// HTTPNames lists more DNS names under which the API answers. Without TLS, a node
	// on loopback or without tokens refuses others, against DNS rebinding.
	HTTPNames []string
	// Insecure allows addresses other than loopback without all of those four files.
	Insecure bool

	// MaxConnections bounds the connections to HTTPAddr and EtcdAddr. The default is 16,384, or
	// three quarters of the process's limit on open files if that is less.
	MaxConnections int
	// MaxWatches bounds the watches through them. The default is 10,000, or two thirds of MaxConnections if that is less.
	MaxWatches int

	Kafka KafkaConfig

	// Strategies are ways to choose owners, beside the built-in ones. A policy can
	// name one once every member has it, and from then on a node that lacks it
	// stops with an error. They have no flag.
	Strategies []ownership.Strategy

	// SnapshotBytes is how much Raft log is written between snapshots, at least. The default is 64 MiB.
	SnapshotBytes int64
	// TrailingLogs is how many entries a snapshot leaves for slow followers, at most. The default is 65,536.
	TrailingLogs uint64

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// KafkaConfig says where the feed goes. Without brokers there is none.
//
// Topic, Prefix and Partitions become replicated settings when the feed is first
// turned on. After that, a node that was given others says so in its status.
type KafkaConfig struct {
	api.KafkaConnection
	// Topic defaults to "tenure".
	Topic string
	// Prefix selects the keys that go to Topic. It ends in a slash, and defaults to "/".
	Prefix string
	// Partitions is the number of partitions with which data topics are created. The default is 1.
	Partitions int
	// ReplicationFactor is that of the topics that are created. The default is 3, or fewer with fewer brokers.
	ReplicationFactor int
	// Retention is how long the topics that are created keep their records. The default is the broker's.
	Retention time.Duration
}

// maxFounders is more voters than any cluster should have.
const maxFounders = 9

// checked returns the configuration with its defaults filled in.
func (c Config) checked() (Config, error) {
	c.HTTPAddr = cmp.Or(c.HTTPAddr, "127.0.0.1:7420")
	c.RaftAddr = cmp.Or(c.RaftAddr, "127.0.0.1:7421")
	c.GossipAddr = cmp.Or(c.GossipAddr, "127.0.0.1:7422")
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if err := names.Check(c.Name); err != nil {
		return c, fmt.Errorf("--name: %w", err)
	}
	if err := ownership.CheckStrategies(c.Strategies); err != nil {
		return c, fmt.Errorf("Config.Strategies: %w", err)
	}
	exposed, err := c.checkAddresses()
	alone := c.BootstrapExpect == 0 && len(c.Join) == 0
	switch {
	case err != nil:
		return c, err
	case exposed != "" && !c.Insecure && c.missingSafeguards() != nil:
		return c, fmt.Errorf("%s is not a loopback address, so others could control the cluster or overhear it; give %s (see \"tenure keygen\"), or --insecure if the network is trusted",
			exposed, strings.Join(c.missingSafeguards(), ", "))
	case exposed != "" && alone:
		return c, errors.New("off loopback, a node needs --join to find its cluster, or --bootstrap-expect to form one")
	case c.BootstrapExpect < 0 || c.BootstrapExpect > maxFounders:
		return c, fmt.Errorf("--bootstrap-expect is %d; it must be from 1 to %d, and is best 3 or 5", c.BootstrapExpect, maxFounders)
	case c.NonVoter && (c.BootstrapExpect > 0 || alone):
		return c, errors.New("a --non-voter cannot form a cluster; give it --join, and no --bootstrap-expect")
	case c.Rejoin && (len(c.Join) == 0 || c.BootstrapExpect == 1):
		return c, errors.New("with --rejoin, a node that was removed must not form a cluster of its own; give it --join, and no --bootstrap-expect 1")
	case c.SnapshotBytes < 0 || c.MaxConnections < 0 || c.MaxWatches < 0:
		return c, errors.New("--snapshot-bytes, --max-connections and --max-watches cannot be negative")
	case alone:
		c.BootstrapExpect = 1
	}
	c.MaxConnections = cmp.Or(c.MaxConnections, defaultMaxConnections())
	c.MaxWatches = cmp.Or(c.MaxWatches, min(service.DefaultMaxWatches, c.MaxConnections-c.MaxConnections/3))
	c.Kafka, err = c.Kafka.checked()
	return c, err
}

// missingSafeguards returns the flags that a node off loopback lacks.
func (c Config) missingSafeguards() (flags []string) {
	for _, file := range [][2]string{{"--secret-file", c.SecretFile}, {"--admin-token-file", c.AdminTokenFile}, {"--tls-cert", c.TLSCert}, {"--tls-key", c.TLSKey}} {
		if file[1] == "" {
			flags = append(flags, file[0])
		}
	}
	return flags
}

func (k KafkaConfig) checked() (_ KafkaConfig, err error) {
	k.Topic, k.Partitions = cmp.Or(k.Topic, "tenure"), cmp.Or(k.Partitions, 1)
	if k.Prefix, err = api.ParseFolder(cmp.Or(k.Prefix, "/")); err != nil {
		return k, fmt.Errorf("--kafka-prefix: %w", err)
	}
	for _, broker := range k.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil {
			return k, fmt.Errorf("--kafka-brokers: %q is not HOST:PORT", broker)
		}
	}
	if k.Partitions < 0 || k.ReplicationFactor < 0 || k.Retention < 0 || k.Timeout < 0 {
		return k, errors.New("--kafka-partitions, --kafka-replication-factor, --kafka-retention and --kafka-timeout cannot be negative")
	}
	if len(k.Brokers) > 0 {
		if err := kafka.Check(k.KafkaConnection); err != nil {
			return k, err
		}
	}
	if err := fsm.CheckFeed(k.feed()); err != nil {
		return k, fmt.Errorf("--kafka-topic or --kafka-partitions: %w", err)
	}
	return k, nil
}

// feed returns the settings with which this node would turn the feed on.
func (k KafkaConfig) feed() *pb.Feed {
	return &pb.Feed{
		Topic: k.Topic, Prefix: k.Prefix, Partitions: uint32(min(k.Partitions, 1<<31-1)),
		Routes: []*pb.Route{{Prefix: k.Prefix, Topic: k.Topic}},
	}
}
