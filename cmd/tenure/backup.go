package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node"
)

// backupSource starts the transfer of a backup.
type backupSource func() (io.ReadCloser, error)

func newBackupCommand(flags *clientFlags) *cobra.Command {
	var (
		read readFlags
		keep uint
	)
	cmd := &cobra.Command{
		Use:   "backup FILE|DIR|-",
		Short: "Save the whole state of a running cluster to a file",
		Long: `Save the whole state of a running cluster, at one revision, to a file. The file
takes its name only once it has been read back and every checksum holds. It is
not encrypted, and it has no history.

With - it goes to stdout, and the exit status says whether it was whole. With
--keep it goes into a directory, under a name that holds the time.`,
		Example: `  tenure backup tenure.backup
  tenure backup - | gzip > tenure.backup.gz
  tenure backup /var/backups/tenure --keep 48`,
		Args: arguments(1, 1),
	}
	read.addStale(cmd.Flags())
	cmd.Flags().UintVar(&keep, "keep", 0, "save into a directory, and then delete all but the newest `N` backups there")
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) error {
		fetch := func() (io.ReadCloser, error) { return c.Backup(ctx, read.options()...) }
		path := args[0]
		switch {
		case path == "-" && keep > 0:
			return usageError(cmd, errors.New("--keep needs a directory"))
		case path == "-":
			return printBackup(p, fetch)
		case keep > 0:
			path = filepath.Join(args[0], time.Now().UTC().Format(datedBackup))
		}
		progress := p.startProgress("backing up", -1)
		saved, err := saveBackup(path, fetch)
		progress.end()
		if err != nil {
			return fmt.Errorf("%s was not written: %w", path, err)
		}
		if keep > 0 {
			if err := deleteOlderBackups(path, keep); err != nil {
				return fmt.Errorf("%s was written, but an older backup was not deleted: %w", path, err)
			}
		}
		return report(p, saved, fmt.Sprintf("Saved to %s and verified: %s", path, describeContents(saved)))
	})
	return cmd
}

// datedBackup is the layout of the names that --keep gives. They sort by time.
const datedBackup = "tenure-20060102T150405Z.backup"

// deleteOlderBackups leaves the newest backup, and enough of those before it to make keep.
func deleteOlderBackups(newest string, keep uint) error {
	dir, name := filepath.Dir(newest), filepath.Base(newest)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		if _, err := time.Parse(datedBackup, entry.Name()); err != nil || entry.Name() >= name {
			continue
		}
		if keep > 1 {
			keep--
		} else if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// printBackup verifies a backup on its way to stdout.
func printBackup(p *printer, fetch backupSource) error {
	if p.onTerminal() {
		return errors.New("a backup is not text; redirect it, or name a file")
	}
	stream, err := fetch()
	if err != nil {
		return err
	}
	defer stream.Close()
	progress := p.startProgress("backing up", -1)
	saved, err := verifyBackup(io.TeeReader(stream, p.stdout))
	progress.end()
	if err != nil {
		return fmt.Errorf("what was written is no backup: %w", err)
	}
	p.notef("Written to stdout and verified: %s", describeContents(saved))
	return nil
}

func verifyBackup(backup io.Reader) (node.Contents, error) {
	contents, err := node.VerifyBackup(backup)
	switch {
	case err != nil:
		return contents, fmt.Errorf("%w; try again", err)
	case contents.Cluster == "":
		return contents, errors.New("the node that answered has no data yet; name another with --endpoints")
	}
	return contents, nil
}

func saveBackup(path string, fetch backupSource) (saved node.Contents, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return saved, errors.New("it is not a regular file; name one, or add --keep to save into a directory")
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
	if saved, err = verifyBackup(io.NewSectionReader(temp, 0, size)); err != nil {
		return saved, err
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
