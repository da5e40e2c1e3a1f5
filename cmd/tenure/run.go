package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/tether"
	"github.com/tenure/tenure/internal/names"
)

// minGrace leaves room for several of the heartbeats that keep the guard from killing the command.
const minGrace = 200 * time.Millisecond

// exitStatus is a failure that says nothing, and ends the program with that status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// An ownedCommand is a program that runs only while its worker owns an entity.
type ownedCommand struct {
	entity  api.EntityID
	argv    []string
	worker  client.WorkerConfig
	p       *printer
	signals <-chan os.Signal // for the program
}

func newRunCommand(flags *clientFlags) *cobra.Command {
	var o ownedCommand
	cmd := &cobra.Command{
		Use:   "run TYPE/ID -- COMMAND [ARGUMENT...]",
		Short: "Run a program only while it is an entity's owner",
		Long: `Run a program only while it is an entity's owner. It finds its fencing token in
TENURE_FENCING_TOKEN. If the entity is lost or asked for, the program's process
group gets SIGTERM, and after --grace SIGKILL, both before anyone else can own the
entity; tenure then waits to own it again. If the program exits by itself, tenure
gives the entity up and exits with the same status. If somebody deletes the entity
or withdraws this candidate, tenure stops the program and fails. SIGHUP, SIGQUIT,
SIGUSR1, SIGUSR2 and SIGWINCH are passed on to the program.`,
		Example: "  tenure run job/scheduler -- ./scheduler --verbose",
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
			return usageError(cmd, errors.New("give the entity, then --, then the command"))
		}
		return nil
	}
	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, args []string) (err error) {
		o.argv, o.p, o.signals = args[1:], p, programSignals()
		if o.entity, err = entityArgument(args[0]); err != nil {
			return err
		}
		if _, err := exec.LookPath(o.argv[0]); err != nil {
			return err
		}
		if o.worker.Grace = cmp.Or(o.worker.Grace, o.worker.TTL*3/10); o.worker.Grace < minGrace || o.worker.Grace > o.worker.TTL/2 {
			return usageError(cmd, fmt.Errorf("--grace must be from %v to half of --ttl, which is at least 1s", minGrace))
		}
		if o.worker.Name == "" {
			o.worker.Name, o.worker.RemoveAfter = uniqueName(), 10*time.Minute
		}
		o.worker.Logger = slog.New(slog.NewTextHandler(p.stderr, nil))
		return o.run(ctx, c)
	})
	cmd.Flags().StringVar(&o.worker.Name, "worker", "", "the worker's `NAME` (default the host's, with a random ending)")
	cmd.Flags().DurationVar(&o.worker.TTL, "ttl", 10*time.Second, "how long the entity waits for this process after it falls silent")
	cmd.Flags().DurationVar(&o.worker.Grace, "grace", 0, "the time between SIGTERM and SIGKILL (default 30% of --ttl)")
	return cmd
}

func uniqueName() string {
	host, _ := os.Hostname()
	if names.Check(host) != nil {
		host = "run"
	}
	return fmt.Sprintf("%.100s-%s", host, strings.ToLower(rand.Text()[:8]))
}

// run outlasts its leases. Only the first must be had at once, so that a wrong endpoint shows.
func (o *ownedCommand) run(ctx context.Context, c *client.Client) error {
	for started := false; ctx.Err() == nil; {
		worker, err := c.OpenWorker(ctx, o.worker)
		if err == nil {
			started, err = true, o.stand(ctx, worker)
		}
		refusal, _ := errors.AsType[*api.Error](err)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, api.ErrLeaseLost), errors.Is(err, tether.ErrCut), refusal != nil && refusal.RetryAfter > 0,
			started && (errors.Is(err, api.ErrNoLeader) || errors.Is(err, api.ErrOutcomeUnknown) || errors.Is(err, api.ErrOverloaded)):
			o.p.notef("tenure: %v; trying again", err)
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		default:
			return err
		}
	}
	return nil
}

func (o *ownedCommand) stand(ctx context.Context, worker *client.Worker) error {
	o.p.notef("tenure: %s is waiting to own %s", o.worker.Name, o.entity)
	err := worker.RunWhileOwner(ctx, o.entity, o.work)
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.worker.TTL)
	defer cancel()
	if err := worker.Close(closing); err != nil {
		o.p.notef("tenure: %v", err)
	}
	return err
}

func (o *ownedCommand) work(ctx context.Context, token uint64) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	guard := exec.Command(self, "run-guard", o.worker.Grace.String())
	if _, err := os.Stat("/proc/self/exe"); err == nil {
		guard.Path = "/proc/self/exe" // It outlasts an upgrade that replaces the file.
	}
	cmd := exec.Command(o.argv[0], o.argv[1:]...)
	cmd.Env = append(os.Environ(), fmt.Sprint("TENURE_FENCING_TOKEN=", token), "TENURE_ENTITY_TYPE="+o.entity.Type, "TENURE_ENTITY_ID="+o.entity.ID)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if !term.IsTerminal(int(os.Stdin.Fd())) { // A group in the background is stopped if it reads the terminal.
		cmd.Stdin = os.Stdin
	}

	o.p.notef("tenure: %s owns %s with the token %d, and starts the command", o.worker.Name, o.entity, token)
	for len(o.signals) > 0 { // They were not meant for a program that had not started.
		<-o.signals
	}
	err = tether.Run(ctx, cmd, guard, o.worker.Grace, o.signals)
	if ctx.Err() != nil {
		o.p.notef("tenure: the command has been stopped: %v", context.Cause(ctx))
		return nil
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitStatus(128 + status.Signal()) // as a shell has it
	}
	return exitStatus(exit.ExitCode())
}

// newRunGuardCommand is what "tenure run" starts beside its command. It outlives
// the signals that "tenure run" handles, which may be sent to both by name.
func newRunGuardCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "run-guard GRACE",
		Short:   `Kill the command of a "tenure run" that has died or stalled`,
		Example: "  tenure run-guard 3s",
		Hidden:  true,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			grace, err := time.ParseDuration(args[0])
			if err != nil {
				return err
			}
			programSignals()
			return tether.Guard(cmd.InOrStdin(), cmd.OutOrStdout(), grace)
		},
	}
}
