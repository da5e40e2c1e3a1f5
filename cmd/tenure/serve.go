package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/node"
)

func newServeCommand() *cobra.Command {
	var config node.Config
	var level slog.Level
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node of a cluster",
		Long: `Run one node of a cluster.

With no flags it is a one-node cluster on loopback, without Kafka. SIGTERM is a
restart: the node hands over its entities and its leadership, and stays a member.
SIGHUP does nothing, since the node follows changes to its files by itself.`,
		Example: `  tenure serve
  tenure serve --name n2 --data-dir n2 --bootstrap-expect 3 --join 127.0.0.1:7422 \
    --http-addr 127.0.0.1:7430 --raft-addr 127.0.0.1:7431 --gossip-addr 127.0.0.1:7432 \
    --kafka-brokers 127.0.0.1:9092`,
		Args: arguments(0, 0),
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&config.Name, "name", "n1", "the node's name, which no other member or worker may have")
	set.StringVar(&config.DataDir, "data-dir", "tenure-data", "the `directory` for the node's data")
	set.StringSliceVar(&config.Join, "join", nil, "the gossip `addresses` of other nodes")
	set.IntVar(&config.BootstrapExpect, "bootstrap-expect", 0, "form a new cluster once this many `nodes` without data have found each other")
	set.BoolVar(&config.NonVoter, "non-voter", false, "join without a vote")
	set.BoolVar(&config.LeaveOnExit, "leave-on-exit", false, "leave the cluster for good on SIGTERM")
	set.BoolVar(&config.Rejoin, "rejoin", false, "if the node turns out to have been removed, delete its data at the next start and join as a new member")
	set.StringVar(&config.HTTPAddr, "http-addr", "127.0.0.1:7420", "the `address` of the HTTP API")
	set.StringVar(&config.RaftAddr, "raft-addr", "127.0.0.1:7421", "the `address` for Raft and for calls between nodes")
	set.StringVar(&config.GossipAddr, "gossip-addr", "127.0.0.1:7422", "the `address` for gossip, TCP and UDP")
	set.StringVar(&config.EtcdAddr, "etcd-addr", "", "the `address` of etcd's v3 API, such as 127.0.0.1:2379 (default: off)")
	set.StringVar(&config.HTTPAdvertise, "http-advertise", "", "the `address` at which clients reach --http-addr")
	set.StringVar(&config.RaftAdvertise, "raft-advertise", "", "the `address` at which other nodes reach --raft-addr")
	set.StringVar(&config.GossipAdvertise, "gossip-advertise", "", "the `address` at which other nodes reach --gossip-addr")
	set.StringVar(&config.EtcdAdvertise, "etcd-advertise", "", "the `address` at which clients reach --etcd-addr")
	set.StringSliceVar(&config.HTTPNames, "http-names", nil, "more DNS `names` under which the API answers without TLS")
	set.StringVar(&config.SecretFile, "secret-file", "", "the `file` with the cluster secret, which secures all that passes between nodes")
	set.StringVar(&config.AdminTokenFile, "admin-token-file", "", "the `file` with the admin's token; with it, every caller needs a token")
	set.StringVar(&config.TLSCert, "tls-cert", "", "the PEM `file` with the API's certificate")
	set.StringVar(&config.TLSKey, "tls-key", "", "the PEM `file` with the key of --tls-cert")
	set.BoolVar(&config.Insecure, "insecure", false, "listen off loopback without the secret, tokens or TLS")
	kafka := addKafkaFlags(set)
	set.StringVar(&config.Kafka.Prefix, "kafka-prefix", "/", "the `prefix` of the keys that go to --kafka-topic")
	set.IntVar(&config.Kafka.Partitions, "kafka-partitions", 1, "the `number` of partitions of the data topics that are created")
	set.IntVar(&config.Kafka.ReplicationFactor, "kafka-replication-factor", 0, "the `replicas` of the topics that are created (default 3, or fewer with fewer brokers)")
	set.DurationVar(&config.Kafka.Retention, "kafka-retention", 0, "the retention of the topics that are created (default: the broker's)")
	set.IntVar(&config.MaxConnections, "max-connections", 0, "the `number` of connections of clients, at most (default 16384, or 3/4 of the limit on open files)")
	set.IntVar(&config.MaxWatches, "max-watches", 0, "the `number` of watches, at most (default 10000, or 2/3 of --max-connections)")
	set.Int64Var(&config.SnapshotBytes, "snapshot-bytes", 64<<20, "how many `bytes` of Raft log are written between snapshots, at least")
	set.Uint64Var(&config.TrailingLogs, "trailing-logs", 1<<16, "how many `entries` a snapshot leaves for slow followers, at most")
	set.TextVar(&level, "log-level", slog.LevelInfo, "the least `level` that is logged: debug, info, warn or error")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.Kafka.KafkaConnection, config.Kafka.Topic = kafka.connection, kafka.topic
		config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
		go paceCollector(cmd.Context())
		n, err := node.Open(cmd.Context(), config)
		if errors.Is(err, context.Canceled) { // It was asked to stop while it started.
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-cmd.Context().Done():
		case <-n.Done():
		}
		return n.Close()
	}
	return cmd
}
