package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tenure/tenure/client/mirror"
)

// Command is a line for the shell. It learns of a view through a file alone, so
// nothing that was written to the store can reach the shell.
type Command struct {
	// Flag is the one that gave the line, for messages.
	Flag, Line string
	Timeout    time.Duration
	Output     io.Writer
}

func (c Command) run(ctx context.Context, file string, revision uint64, output io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Line)
	cmd.Env = append(os.Environ(), "TENURE_MIRROR_FILE="+file, "TENURE_MIRROR_REVISION="+strconv.FormatUint(revision, 10))
	cmd.Stdout, cmd.Stderr = output, output
	// Killing only the shell would leave its children to overlap the next run.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A child that it leaves running may hold its output open.
	cmd.WaitDelay = time.Second
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the %s command was killed after %s; make it quicker, or raise --exec-timeout", c.Flag, c.Timeout)
	default:
		return fmt.Errorf("the %s command failed: %w", c.Flag, err)
	}
}

// Check returns a [Config.Check] that runs the command on a file with the proposed view.
// The file lies in a private directory, where no gateway that watches its own can find it.
func (c Command) Check(owners bool) func(context.Context, *mirror.View) error {
	return func(ctx context.Context, view *mirror.View) error {
		dir, err := os.MkdirTemp("", "tenure-mirror-")
		if err != nil {
			return fmt.Errorf("%s needs a temporary directory, which TMPDIR can name: %w", c.Flag, err)
		}
		defer os.RemoveAll(dir)
		proposed := File{Path: filepath.Join(dir, "proposed.json"), Mode: 0o600}
		if err := writeView(&proposed, view, owners); err != nil {
			return err
		}
		var last lastWords
		err = c.run(ctx, proposed.Path, view.Revision(), io.MultiWriter(&last, c.Output))
		if words := strings.Join(strings.Fields(strings.ToValidUTF8(string(last), "")), " "); err != nil && words != "" {
			return fmt.Errorf("%w: %s", err, words)
		}
		return err
	}
}

// lastWords keeps the end of what is written to it.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	const limit = 512
	*w = append(*w, p...)
	*w = (*w)[max(0, len(*w)-limit):]
	return len(p), nil
}
