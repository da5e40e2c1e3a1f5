package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node"
)

func newBackupCommand(flags *clientFlags) *cobra.Command {
	var read readFlags
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the whole state of a running cluster to a file",
		Long: `Save the whole state of a running cluster, at one revision, to a file. The file
takes its name only once it has been read back and every checksum holds. It is
not encrypted, and it has no history.`,
		Example: `  tenure backup tenure.backup`,
		Args:    arguments(1, 1),
		RunE: flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
			progress := p.startProgress("backing up", -1)
			saved, err := saveBackup(args[0], func() (io.ReadCloser, error) { return c.Backup(ctx, read.options()...) })
			progress.end()
			if err != nil {
				return fmt.Errorf("%s was not written: %w", args[0], err)
			}
			return report(p, saved, fmt.Sprintf("Saved to %s and verified: %s", args[0], describeContents(saved)))
		}),
	}
	read.addStale(cmd.Flags())
	return cmd
}

func saveBackup(path string, fetch func() (io.ReadCloser, error)) (saved node.Contents, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return saved, errors.New("it is not a regular file; name one")
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return saved, err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	stream, err := fetch()
	if err != nil {
		return saved, err
	}
	defer stream.Close()
	size, err := io.Copy(temp, stream)
	if err != nil {
		return saved, fmt.Errorf("the transfer broke off after %d bytes: %w", size, err)
	}
	if err := temp.Sync(); err != nil {
		return saved, err
	}
	if saved, err = node.VerifyBackup(io.NewSectionReader(temp, 0, size)); err != nil {
		return saved, fmt.Errorf("%w; try again", err)
	}
	if saved.Cluster == "" {
		return saved, errors.New("the node that answered has no data yet; name another with --endpoints")
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return saved, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return saved, err
	}
	return saved, errors.Join(dir.Sync(), dir.Close())
}

func describeContents(c node.Contents) string {
	return fmt.Sprintf("revision %d of cluster %s, last written %s; keys: %d, entities: %d",
		c.Revision, c.Cluster, c.Time.Format(time.RFC3339), c.Keys, c.Entities)
}
