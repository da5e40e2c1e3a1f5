package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// watchSilence is how long a watch may hear nothing, not even PROGRESS, before the user is told.
const watchSilence = 10 * time.Second

func newWatchCommand(flags *clientFlags) *cobra.Command {
	var (
		watch api.Watch
		after moment
		count uint
	)
	cmd := &cobra.Command{
		Use:   "watch [PREFIX]",
		Short: "Follow the changes of keys or entities, straight from the cluster",
		Long: `Follow the changes of keys or entities, straight from the cluster, one a line.
If its node fails, the watch goes on from another without a gap.`,
		Example: `  tenure watch /app/
  tenure watch --key /app/mode
  tenure watch /app/ --after-revision 0 --json
  tenure watch --entity-type netconf --initial`,
		Args: arguments(0, 1),
	}
	cmd.Flags().StringVar(&watch.Key, "key", "", "follow this one `KEY`, and none that merely starts with it")
	cmd.Flags().BoolVar(&watch.Ownership, "ownership", false, "follow every entity, member and worker")
	cmd.Flags().StringVar(&watch.EntityType, "entity-type", "", "follow the entities of this `TYPE`")
	cmd.Flags().StringVar(&watch.Owner, "owner", "", "follow what the member or worker of this `NAME` gains and loses")
	cmd.Flags().BoolVar(&watch.Initial, "initial", false, "first print what is there now")
	cmd.Flags().Var(&after, "after-revision", "start with the changes after this: "+momentHelp)
	cmd.Flags().StringVar(&watch.Cluster, "cluster", "", "fail unless the cluster has this `ID`, as when it gave the revision; see tenure status")
	cmd.Flags().UintVar(&count, "count", 0, "exit after `N` events")
	cmd.MarkFlagsMutuallyExclusive("initial", "after-revision")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		switch oneKey := cmd.Flags().Changed("key"); {
		case oneKey && watch.Key == "":
			return errors.New("--key is empty; name a key, or leave it out")
		case oneKey && len(args) > 0:
			return errors.New("a watch follows one key or a prefix, not both")
		case (oneKey || len(args) > 0) && watch.FollowsOwnership():
			return errors.New("a watch follows keys or ownership, not both; leave the prefix or the key out")
		}
		watch.Prefix = argumentOr(args, 0, "")
		if after != "" {
			revision, err := after.revision(ctx, c, watch.Key, watch.Prefix)
			if err != nil {
				return err
			}
			watch.AfterRevision = &revision
		}
		// A watch retries for ever, which would hide a wrong endpoint.
		_, err := c.Status(ctx)
		if err == nil {
			err = printWatch(ctx, c, p, watch, count)
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	return cmd
}

// printWatch returns after count events, unless that is 0.
func printWatch(ctx context.Context, c *client.Client, p *printer, watch api.Watch, count uint) error {
	silence := time.AfterFunc(watchSilence, func() { p.notef("No node with a leader answers. The watch goes on once one does.") })
	defer silence.Stop()
	var printed uint
	for events, err := range c.Watch(ctx, watch) {
		if err != nil {
			return err
		}
		if !silence.Stop() {
			p.notef("The watch goes on.")
		}
		for _, event := range events {
			if event.Type == api.EventProgress {
				continue
			}
			printed++
			if err := p.event(event); err != nil || printed == count {
				return err
			}
		}
		silence.Reset(watchSilence)
	}
	return nil
}
