package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
)

func newMirrorCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror --prefix P --out FILE",
		Short: "Keep a JSON file equal to a prefix, from Kafka, and reload a gateway",
		Long: `Keep a JSON file equal to the keys under a prefix, and run a command after each change.

The file is replaced atomically, and always holds the store at one revision. It
starts from a snapshot, and then follows Kafka without asking the cluster.

The command runs in sh, one at a time, with TENURE_MIRROR_FILE and
TENURE_MIRROR_REVISION set. No key or value is passed to it. If it fails, it is
run again until it succeeds.`,
		Example: `  tenure mirror --prefix /routes/ --out routes.json
  tenure mirror --prefix /routes/ --out routes.json --cache routes.cache --exec 'nginx -s reload'`,
		Args: arguments(0, 0),
	}
	var (
		config mirror.Config
		out    mirrorOutput
		set    = cmd.Flags()
	)
	kafka := addKafkaFlags(set, devBroker)
	set.StringVar(&config.Prefix, "prefix", "/", "the keys to mirror")
	set.BoolVar(&config.Ownership, "ownership", false, "also mirror the owner of each entity")
	set.StringVar(&out.file, "out", "", "the JSON `FILE` to keep")
	set.StringVar(&out.command, "exec", "", "a shell `COMMAND` to run after each replacement of the file")
	set.DurationVar(&out.timeout, "exec-timeout", 30*time.Second, "how long the command may run before it is killed")
	set.StringVar(&config.CacheFile, "cache", "", "a `FILE` from which to start, even with the cluster and Kafka down")
	set.StringVar(&out.statusFile, "status-file", "", "a JSON `FILE` that says how current the mirror is, for health checks")
	set.DurationVar(&config.StaleAfter, "stale-after", 10*time.Second, "how long without word from the leader makes the mirror stale")
	kafkaOnly := set.Bool("kafka-only", false, "never contact the cluster; the prefix must be on a compacted route")

	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
		if err := checkMirrorFlags(out, config.CacheFile); err != nil {
			return usageError(cmd, err)
		}
		if !*kafkaOnly {
			config.Client = c
		}
		if set.Changed("kafka-topic") {
			config.Topic = kafka.topic
		}
		config.Kafka = kafka.connection
		config.Logger = slog.New(slog.NewTextHandler(p.stderr, nil))
		out.logger, out.stderr, out.owners = config.Logger, p.stderr, config.Ownership
		return runMirror(ctx, config, out)
	})
	return cmd
}

func checkMirrorFlags(out mirrorOutput, cache string) error {
	if out.file == "" {
		return errors.New("name the file to keep with --out")
	}
	if out.timeout <= 0 {
		return errors.New("--exec-timeout must be positive")
	}
	taken := map[string]bool{}
	for _, file := range []string{out.file, out.statusFile, cache} {
		if file == "" {
			continue
		}
		// Replacing a device or a directory would do harm, and a symbolic link would be lost.
		if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file, so it cannot be replaced", file)
		}
		path, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		if taken[path] {
			return fmt.Errorf("%s is named twice; --out, --status-file and --cache each need their own file", file)
		}
		taken[path] = true
	}
	return nil
}

func runMirror(ctx context.Context, config mirror.Config, out mirrorOutput) error {
	changed := make(chan struct{}, 1)
	config.OnChange = func(mirror.Update) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	m, err := mirror.Open(ctx, config)
	if err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return out.keepFile(ctx, m, changed) })
	tasks.Go(func() error { return out.keepStatus(ctx, m) })
	return errors.Join(tasks.Wait(), m.Close())
}
