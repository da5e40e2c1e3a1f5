package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cmd/tenure/internal/health"
)

// statusTimeout keeps one frozen node from holding up the news of the others.
const statusTimeout = 3 * time.Second

func newStatusCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the state of the cluster, and say what is wrong",
		Long: `Show the state of the cluster, and say what is wrong. It asks every endpoint and
needs no quorum. It waits 3s for each, unless --timeout is given, and fails if no
node answers or none knows of a leader.`,
		Example: `  tenure status
  tenure status --json`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := flags.config()
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("timeout") {
				config.Timeout = statusTimeout
			}
			survey, err := health.Survey(cmd.Context(), config)
			if err != nil {
				return err
			}
			if err := flags.printer(cmd).health(survey); err != nil {
				return err
			}
			if survey.Leader == "" {
				return errors.New("the cluster has no leader, so it takes no writes")
			}
			return nil
		},
	}
}

func (p *printer) health(r health.Report) error {
	if p.json {
		return printJSON(p, r)
	}
	var rows [][]string
	for _, node := range r.Nodes {
		row := []string{node.Endpoint, "-", "-", "-", "-", "-"}
		if s := node.Status; s != nil {
			row = []string{node.Endpoint, s.Name, orDash(s.Leader), fmt.Sprint(s.Revision), fmt.Sprint(s.Keys), s.Version}
			if s.Loading {
				row[3], row[4] = "-", "-"
			}
		}
		rows = append(rows, row)
	}
	if err := p.table("ENDPOINT\tNAME\tLEADER\tREVISION\tKEYS\tVERSION", rows); err != nil {
		return err
	}
	text := "\nKafka: " + string(r.Kafka.State)
	if r.Kafka.State != api.FeedOff {
		text += fmt.Sprintf(", topic %s, published up to revision %d", r.Kafka.Topic, r.Kafka.PublishedRevision)
	}
	if len(r.Problems) == 0 {
		text += "\nAll is well."
	}
	for _, problem := range r.Problems {
		text += "\nProblem: " + problem
	}
	return p.linef("%s", escapeText(text))
}
