package main

import (
	"context"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func newSettingsCommand(flags *clientFlags) *cobra.Command {
	var change api.Settings
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show or change the replicated settings",
		Example: `  tenure settings
  tenure settings --change-log-bytes 128MiB`,
		Args: arguments(0, 0),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) (err error) {
			var settings api.Settings
			if change == (api.Settings{}) {
				settings, err = c.Settings(ctx)
			} else {
				settings, err = c.ChangeSettings(ctx, change)
			}
			if err != nil {
				return err
			}
			return reportTable(p, settings, "SETTING\tVALUE", [][]string{
				{"change-log-bytes", byteSize(settings.ChangeLogBytes).String()},
				{"change-log-max-bytes", byteSize(settings.ChangeLogMaxBytes).String()},
			})
		}),
	}
	cmd.Flags().Var((*byteSize)(&change.ChangeLogBytes), "change-log-bytes",
		"how much of the newest changes is kept for history, watches and rollback")
	cmd.Flags().Var((*byteSize)(&change.ChangeLogMaxBytes), "change-log-max-bytes",
		"how far the change log may grow to keep what Kafka has not yet received")
	return cmd
}

// byteSize is a flag's value such as 65536 or 64MiB.
type byteSize int64

func (byteSize) Type() string { return "SIZE" }

func (b byteSize) String() string {
	if b == 0 {
		return "0"
	}
	return humanize.IBytes(uint64(b))
}

func (b *byteSize) Set(s string) error {
	n, err := humanize.ParseBytes(s)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size above zero, such as 65536 or 64MiB", s)
	}
	*b = byteSize(n)
	return nil
}
