package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenure/tenure/cmd/tenure/internal/dev"
)

func newDevCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run three nodes on this machine, for development",
		Long: `Run three nodes on this machine, for development.

Each node is a process of its own, so you can kill one and watch the others go
on; its log and its pid are in --data-dir. Without --kafka-brokers the feed goes
to an embedded stand-in for Kafka. Ctrl-C stops everything, and the data is there
on the next run.`,
		Example: `  tenure dev
  tenure dev --port 8420 --kafka-brokers 127.0.0.1:9092`,
		Args: arguments(0, 0),
	}
	var cfg dev.Config
	set := cmd.Flags()
	set.StringVar(&cfg.DataDir, "data-dir", ".tenure-dev", "the `directory` for the data and logs of the whole cluster")
	set.IntVar(&cfg.Port, "port", dev.DefaultPort, "the first node's HTTP port; Raft, gossip and etcd's API take the next three, and each further node's are 10 higher")
	set.IntVar(&cfg.KafkaPort, "kafka-port", dev.DefaultKafkaPort, "the port of the stand-in for Kafka")
	kafka := addKafkaFlags(set)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cfg.Program, err = os.Executable(); err != nil {
			return err
		}
		cfg.Alias, cfg.Out = os.Args[0], guard(cmd.OutOrStdout())
		cfg.Brokers, cfg.Topic = kafka.connection.Brokers, kafka.topic
		set.Visit(func(flag *pflag.Flag) {
			switch name := flag.Name; {
			case name == "kafka-sasl-password" || name == "kafka-oauth-client-secret": // The nodes' command lines are shown.
				err = os.Setenv(variablesOf(flag)[0], flag.Value.String())
			case strings.HasPrefix(name, "kafka-") && name != "kafka-brokers" && name != "kafka-port":
				cfg.ServeFlags = append(cfg.ServeFlags, "--"+name+"="+flag.Value.String())
			}
		})
		if err != nil {
			return err
		}
		return dev.Run(cmd.Context(), cfg)
	}
	return cmd
}
