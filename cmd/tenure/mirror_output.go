package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
)

const (
	firstReloadRetry = time.Second
	lastReloadRetry  = 30 * time.Second
)

// mirrorOutput hands a mirror's views to a gateway that is another process.
type mirrorOutput struct {
	file, statusFile string
	owners           bool
	command          string
	timeout          time.Duration
	logger           *slog.Logger
	stderr           io.Writer
}

// keepFile delivers the newest view after each change, and again after a
// failure. Only a file that cannot be written at the start ends it.
func (o mirrorOutput) keepFile(ctx context.Context, m *mirror.Mirror, changed <-chan struct{}) error {
	var retry <-chan time.Time
	pause := firstReloadRetry
	for first := true; ; first = false {
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return nil
		}
		view := m.View()
		err := o.write(view)
		if err != nil && first {
			return err
		}
		if err == nil && o.command != "" {
			err = o.reload(ctx, view.Revision())
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			o.logger.Error("the gateway may not have this revision", "revision", view.Revision(), "err", err, "retry_in", pause)
			retry, pause = time.After(pause), min(2*pause, lastReloadRetry)
		default:
			o.logger.Info("updated", "file", o.file, "revision", view.Revision(), "keys", view.Len())
			retry, pause = nil, firstReloadRetry
		}
	}
}

func (o mirrorOutput) write(view *mirror.View) error {
	contents := struct {
		Revision uint64         `json:"revision"`
		Items    []api.Item     `json:"items"`
		Owners   []mirror.Owner `json:"owners,omitzero"`
	}{Revision: view.Revision(), Items: slices.AppendSeq(make([]api.Item, 0, view.Len()), view.List("/"))}
	if o.owners {
		contents.Owners = slices.AppendSeq([]mirror.Owner{}, view.Owners(""))
	}
	return replaceJSON(o.file, contents)
}

// reload runs the command. It learns of the view through the file alone, so
// nothing that was written to the store can reach the shell.
func (o mirrorOutput) reload(ctx context.Context, revision uint64) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", o.command)
	cmd.Env = append(os.Environ(), "TENURE_MIRROR_FILE="+o.file, "TENURE_MIRROR_REVISION="+strconv.FormatUint(revision, 10))
	cmd.Stdout, cmd.Stderr = o.stderr, o.stderr
	// Killing only the shell would leave its children to overlap the next run.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the --exec command was killed after %s; make it quicker, or raise --exec-timeout", o.timeout)
	default:
		return fmt.Errorf("the --exec command failed: %w", err)
	}
}

// keepStatus logs when the mirror turns stale or fresh, and keeps the status file.
func (o mirrorOutput) keepStatus(ctx context.Context, m *mirror.Mirror) error {
	var wasStale, wasFailing bool
	for first := true; ; first = false {
		status := m.Status()
		switch {
		case status.Stale && !wasStale:
			o.logger.Warn("the mirror is stale", "revision", status.Revision, "as_of", status.AsOf)
		case wasStale && !status.Stale:
			o.logger.Info("the mirror is fresh again", "revision", status.Revision)
		}
		err := o.writeStatus(status)
		switch {
		case err != nil && first:
			return err
		case err != nil && !wasFailing:
			o.logger.Error("the status file is falling behind", "err", err)
		}
		wasStale, wasFailing = status.Stale, err != nil
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
	}
}

func (o mirrorOutput) writeStatus(status mirror.Status) error {
	if o.statusFile == "" {
		return nil
	}
	contents := struct {
		Revision uint64    `json:"revision"`
		AsOf     time.Time `json:"as_of"`
		Stale    bool      `json:"stale"`
		Error    string    `json:"error"`
	}{Revision: status.Revision, AsOf: status.AsOf.UTC(), Stale: status.Stale}
	if status.Err != nil {
		contents.Error = status.Err.Error()
	}
	return replaceJSON(o.statusFile, contents)
}

// replaceJSON replaces a file atomically, keeping its permissions.
func replaceJSON[T any](path string, contents T) error {
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err == nil {
		defer file.Cleanup() //nolint:errcheck // It only removes what a failure left.
		enc := json.NewEncoder(file)
		enc.SetEscapeHTML(false)
		if err = enc.Encode(contents); err == nil {
			err = file.CloseAtomicallyReplace()
		}
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
