package main

import (
	"context"
	"fmt"
	"math"
	"time"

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
  tenure settings --history-bytes 256MiB
  tenure settings --quota-bytes 4GiB --max-worker-ttl 2m`,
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
				{"history-bytes", byteSize(settings.HistoryBytes).orDash()},
				{"quota-bytes", byteSize(settings.QuotaBytes).String()},
				{"max-worker-ttl", settings.MaxWorkerTTL.String()},
			})
		}),
	}
	cmd.Flags().Var((*byteSize)(&change.ChangeLogBytes), "change-log-bytes",
		"how much of the newest changes is kept for watches and Kafka")
	cmd.Flags().Var((*byteSize)(&change.ChangeLogMaxBytes), "change-log-max-bytes",
		"how far the change log may grow to keep what Kafka has not yet received")
	cmd.Flags().Var((*byteSize)(&change.HistoryBytes), "history-bytes", "how much of the keys' past versions is kept, for history and rollback")
	cmd.Flags().Var((*byteSize)(&change.QuotaBytes), "quota-bytes", "how much the keys and the entities may take up")
	cmd.Flags().Func("max-worker-ttl", "the longest `TTL` that a worker may choose", func(s string) error {
		ttl, err := time.ParseDuration(s)
		if err != nil || ttl <= 0 {
			return fmt.Errorf("%q is not a duration above zero, such as 90s", s)
		}
		change.MaxWorkerTTL = api.Duration(ttl)
		return nil
	})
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

func (b byteSize) orDash() string {
	if b == 0 {
		return "-"
	}
	return b.String()
}

func (b *byteSize) Set(s string) error {
	n, err := humanize.ParseBytes(s)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size above zero, such as 65536 or 64MiB", s)
	}
	*b = byteSize(n)
	return nil
}
