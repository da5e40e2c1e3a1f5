package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newKafkaCommand(flags *clientFlags) *cobra.Command {
	return newParentCommand("kafka", "Route prefixes to topics, or take topics over",
		newParentCommand("route", "List or change which prefixes go to which topics",
			newRouteListCommand(flags),
			newRouteSetCommand(flags),
			newRouteRemoveCommand(flags),
		),
		newTakeoverCommand(flags),
	)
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
"" publishes nothing. The topics that gain or lose keys are resynced.`,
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
		Short: "Take the topics over from the cluster that last published to them",
		Long: `Take the topics over from the cluster that last published to them.

A feed that finds another cluster's checkpoint is blocked. After a takeover it
resyncs the topics, and every consumer of them follows this cluster instead.`,
		Example: "  tenure kafka takeover",
		Args:    arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
			if err := c.TakeOverTopics(ctx); err != nil {
				return err
			}
			return reportDone(p, "The feed is taking the topics over. Follow it with tenure status.")
		}),
	}
}
