package main

import (
	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cmd/tenure/internal/tail"
)

// devBroker is where `tenure dev` runs its Kafka broker.
const devBroker = "127.0.0.1:9092"

func newTailCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Print the changes from Kafka, and follow them",
		Long: `Print the changes that Kafka retains, in order, and then follow them.

It reads only committed records, from every topic that the routes name, and
asks nothing of the cluster. With --json each line is a record, byte for byte.`,
		Example: `  tenure tail
  tenure tail --prefix /app/ --new
  tenure tail --ownership
  tenure tail --until-end --json > changes.jsonl`,
		Args: arguments(0, 0),
	}
	var config tail.Config
	kafka := addKafkaFlags(cmd.Flags(), devBroker)
	prefix := cmd.Flags().String("prefix", "/", "show only the keys under this prefix")
	cmd.Flags().BoolVar(&config.Ownership, "ownership", false, "show ownership and membership instead of keys; with --prefix, both")
	cmd.Flags().BoolVar(&config.OnlyNew, "new", false, "pass over the changes that are already there")
	cmd.Flags().BoolVar(&config.UntilEnd, "until-end", false, "stop after the changes that are already there")
	cmd.MarkFlagsMutuallyExclusive("new", "until-end")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !config.Ownership || cmd.Flags().Changed("prefix") {
			if config.Prefix, err = api.ParseKey(*prefix); err != nil {
				return err
			}
		}
		p := flags.printer(cmd)
		config.Kafka, config.Topic, config.Notef = kafka.connection, kafka.topic, p.notef
		config.Emit = func(event api.Event, record []byte) error {
			if p.json {
				return p.linef("%s", record)
			}
			return p.event(event)
		}
		return tail.Run(cmd.Context(), config)
	}
	return cmd
}
