package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/health"
)

func newKafkaCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("kafka", "See how the feed is doing, route prefixes to topics, or take topics over",
		newKafkaStatusCommand(flags),
		newParentCommand("route", "List or change which prefixes go to which topics",
			newRouteListCommand(flags),
			newRouteSetCommand(flags),
			newRouteRemoveCommand(flags),
		),
		newTakeoverCommand(flags),
	)
}

func newKafkaStatusCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show how far the feed has published, and say what is wrong",
		Example: "  tenure kafka status\n  tenure kafka status --json",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			feed := status.Kafka
			if feed.State == api.FeedOff {
				return report(p, feed, "The feed is off. Start the nodes with --kafka-brokers to turn it on.")
			}
			text := fmt.Sprintf("Kafka: %s, topic %s, published up to revision %d", feed.State, feed.Topic, feed.PublishedRevision)
			for _, problem := range health.FeedProblems(status) {
				text += "\nProblem: " + problem
			}
			return report(p, feed, text)
		}),
	}
}

func newRouteListCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the routes",
		Example: "  tenure kafka route list",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			return p.routes(c.Routes(ctx))
		}),
	}
}

func newRouteSetCommand(flags *clientFlags) *cobra.Command {
	var compact bool
	cmd := &cobra.Command{
		Use:   "set PREFIX/ TOPIC",
		Short: "Send the keys under a prefix to a topic",
		Long: `Send the keys under a prefix to a topic. The longest prefix wins, and the topic
"" publishes nothing. The topics that gain or lose keys are resynced. A topic that
is somebody else's is left untouched: see tenure kafka status.`,
		Example: `  tenure kafka route set /gw/ gateways --compact
  tenure kafka route set /secrets/ ""`,
		Args: arguments(2, 2),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			return p.routes(c.SetRoute(ctx, api.Route{Prefix: args[0], Topic: args[1], Compact: compact}))
		}),
	}
	cmd.Flags().BoolVar(&compact, "compact", false, "have Kafka keep the newest record of every key for good")
	return cmd
}

func newRouteRemoveCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "remove PREFIX/",
		Short:   "Remove a route, so that its keys follow the next longest",
		Example: "  tenure kafka route remove /gw/",
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			return p.routes(c.RemoveRoute(ctx, args[0]))
		}),
	}
}

// routes prints what a call returned.
func (p *printer) routes(list api.RouteList, err error) error {
	if err != nil {
		return err
	}
	var rows [][]string
	for _, route := range list.Routes {
		rows = append(rows, []string{route.Prefix, orDash(route.Topic), fmt.Sprint(route.Compact)})
	}
	return reportTable(p, list, "PREFIX\tTOPIC\tCOMPACT", rows)
}

func newTakeoverCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "takeover",
		Short: "Take over the topics that are another cluster's or application's",
		Long: `Take over every topic that tenure kafka status reports as somebody else's.

The feed leaves such topics untouched. After a takeover it resyncs them, and every
consumer of them follows this cluster instead. A route with --compact also has
Kafka compact its topic, which discards records that were there before.`,
		Example: "  tenure kafka takeover",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			if err := c.TakeOverTopics(ctx); err != nil {
				return err
			}
			return reportDone(p, "The feed is taking the topics over. Follow it with tenure kafka status.")
		}),
	}
}
