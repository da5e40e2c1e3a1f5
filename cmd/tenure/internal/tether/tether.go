// Package tether runs a process group that cannot go on without this process.
//
// The kernel can kill a child when its parent dies, but not the child's own
// children, and it does nothing about a parent that is frozen. So each group has
// a guard: a second process that listens for this one's heartbeat on a pipe, and
// kills the group when the pipe closes or falls silent.
//
// It imports only internal/child.
package tether

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/child"
)

const (
	heartbeat = 25 * time.Millisecond
	// killPatience is how long killed processes get to vanish. Those left are zombies, or stuck in the kernel.
	killPatience = 50 * time.Millisecond
)

// ErrCut means that the group was killed because this process had stalled, or the guard had died.
var ErrCut = errors.New("the command was killed, because tenure stalled or lost its guard")

// Run runs cmd in a process group of its own until it exits or ctx ends. Then the
// group gets SIGTERM, and after grace SIGKILL. Whatever becomes of this process,
// the group is killed within grace of the last moment at which ctx was seen live.
//
// The guard is a command that calls [Guard] with the same grace. The signals go to
// cmd's own process. Run returns the result of cmd's Wait, once the group has gone.
func Run(ctx context.Context, cmd, guard *exec.Cmd, grace time.Duration, signals <-chan os.Signal) error {
	watching, line, err := startGuard(guard)
	if err != nil {
		return fmt.Errorf("cannot start the command's guard: %w", err)
	}
	defer watching.Kill()
	if err := ctx.Err(); err != nil {
		return err
	}
	process, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer func() { stop(process, grace) }()

	// A write fails only if the guard has gone, which is seen below.
	_, _ = fmt.Fprintln(line, process.Pid())
	beating, stopBeating := context.WithCancel(ctx)
	defer stopBeating()
	go beat(beating, line)

	for {
		select {
		case sig := <-signals:
			_ = process.Signal(sig.(syscall.Signal)) // It may have changed its user.
		case <-ctx.Done():
			return ctx.Err()
		case <-watching.Done():
			grace = 0
			return ErrCut
		case <-process.Done():
			if wasKilled(process.Wait()) && exitsSoon(watching) {
				return ErrCut
			}
			return process.Wait()
		}
	}
}

// beat tells the guard that ctx is live, until it ends.
//
// A process that was frozen may run before the timer that should have ended ctx
// meanwhile. A beat then would give the group a second grace, which can outlast the
// lease. So after a stall it first lets the overdue timers run.
func beat(ctx context.Context, line io.Writer) {
	for ctx.Err() == nil {
		began := time.Now()
		_, _ = line.Write([]byte{0})
		if time.Sleep(heartbeat); time.Since(began) > 2*heartbeat {
			time.Sleep(heartbeat)
		}
	}
}

// startGuard returns once the guard is listening.
func startGuard(guard *exec.Cmd) (*child.Process, io.Writer, error) {
	line, err := guard.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	ready, err := guard.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	process, err := child.StartSurvivor(guard)
	if err != nil {
		return nil, nil, err
	}
	if _, err := io.ReadFull(ready, make([]byte, 1)); err != nil {
		process.Kill()
		return nil, nil, err
	}
	return process, line, nil
}

func wasKilled(result error) bool {
	exit, ok := errors.AsType[*exec.ExitError](result)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

func exitsSoon(p *child.Process) bool {
	select {
	case <-p.Done():
		return true
	case <-time.After(time.Second):
		return false
	}
}

// stop ends the process, and whatever it has left in its group.
func stop(process *child.Process, grace time.Duration) {
	g := group(process.Pid())
	if g.signal(syscall.SIGTERM) && g.signal(syscall.SIGCONT) && g.outlasts(grace) && g.signal(syscall.SIGKILL) {
		g.outlasts(killPatience)
	}
	_ = process.Signal(syscall.SIGKILL) // It may have left its group.
	<-process.Done()
}

type group int

// signal reports whether the group still exists.
func (g group) signal(sig syscall.Signal) bool {
	return !errors.Is(syscall.Kill(-int(g), sig), syscall.ESRCH)
}

func (g group) outlasts(d time.Duration) bool {
	for deadline := time.Now().Add(d); g.signal(0); time.Sleep(5 * time.Millisecond) {
		if !time.Now().Before(deadline) {
			return true
		}
	}
	return false
}

// Guard is the whole work of a guard process, on its standard input and output.
func Guard(in io.Reader, out io.Writer, grace time.Duration) error {
	if _, err := out.Write([]byte{0}); err != nil {
		return err
	}
	line := bufio.NewReader(in)
	var g group
	if _, err := fmt.Fscanln(line, &g); err != nil || g <= 1 {
		return errors.New("the guard was told of no process group")
	}
	beats := make(chan struct{})
	go func() {
		defer close(beats)
		for _, err := line.ReadByte(); err == nil; _, err = line.ReadByte() {
			beats <- struct{}{}
		}
	}()
	for beating := true; beating; {
		select {
		case _, beating = <-beats:
		case <-time.After(grace):
			beating = false
		}
	}
	g.signal(syscall.SIGKILL)
	return nil
}
