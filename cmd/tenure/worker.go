package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newWorkerCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("worker", "List the outside processes that hold leases, or remove one",
		newWorkerListCommand(flags),
		newWorkerGetCommand(flags),
		newWorkerRemoveCommand(flags),
	)
}

func newWorkerListCommand(flags *clientFlags) *cobra.Command {
	var read readFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the workers",
		Example: "  tenure worker list",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			whole, err := c.Workers(ctx, client.Page{}, read.options()...)
			for err == nil && whole.More {
				var next api.WorkerList
				next, err = c.Workers(ctx, client.Page{After: whole.Workers[len(whole.Workers)-1].Name}, read.options()...)
				whole.Workers, whole.More = append(whole.Workers, next.Workers...), next.More
			}
			if err != nil {
				return err
			}
			return reportWorkers(p, whole, whole.Workers...)
		}),
	}
	read.addStale(cmd.Flags())
	return cmd
}

func newWorkerGetCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "get NAME",
		Short:   "Show one worker",
		Example: "  tenure worker get w1",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			worker, err := c.WorkerStatus(ctx, args[0])
			if err != nil {
				return err
			}
			return reportWorkers(p, worker, worker)
		}),
	}
}

func reportWorkers[T any](p *printer, value T, workers ...api.Worker) error {
	var rows [][]string
	for _, w := range workers {
		removeAfter := "never"
		if w.RemoveAfter != 0 {
			removeAfter = w.RemoveAfter.String()
		}
		rows = append(rows, []string{w.Name, string(w.Status), fmt.Sprint(w.Owned), w.TTL.String(), removeAfter})
	}
	return reportTable(p, value, "NAME\tSTATUS\tOWNS\tTTL\tREMOVE AFTER", rows)
}

func newWorkerRemoveCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a worker with its candidacies",
		Long: `Remove a worker with its candidacies. What it owns moves once it has confirmed
that it stopped, or once its lease has run out.`,
		Example: "  tenure worker remove w1",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			if err := c.RemoveWorker(ctx, args[0], ""); err != nil {
				return err
			}
			return reportDone(p, fmt.Sprintf("The worker %s is removed.", args[0]))
		}),
	}
}
