// Package child runs processes that do not outlive their parent. It imports
// nothing of ours.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// A Process is a running program, or one that has run.
type Process struct {
	os   *os.Process
	done chan struct{}
	err  error // set before done closes
}

// Start starts cmd in a process group of its own, so that a Ctrl-C at the
// terminal reaches only the parent, which decides how to stop it. On Linux the
// kernel kills the process when the parent dies, however it dies.
func Start(cmd *exec.Cmd) (*Process, error) { return start(cmd, attributes()) }

// StartSurvivor is Start for the rare process whose job begins when its parent dies.
func StartSurvivor(cmd *exec.Cmd) (*Process, error) {
	return start(cmd, &syscall.SysProcAttr{Setpgid: true})
}

func start(cmd *exec.Cmd, attributes *syscall.SysProcAttr) (*Process, error) {
	cmd.SysProcAttr = attributes
	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel ties the child to the thread that started it, not to the
		// process, so that thread must stay ours until the child has gone.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.os = cmd.Process
	return p, nil
}

// StartLogged is Start with both of cmd's outputs appended to the file at path.
func StartLogged(cmd *exec.Cmd, path string) (*Process, error) {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Start(cmd)
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.os.Pid }

// Done is closed once the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends sig. It is no error that the process has already exited.
func (p *Process) Signal(sig syscall.Signal) error {
	if err := p.os.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Freeze sends SIGSTOP. On Linux it returns only once every thread has stopped.
func (p *Process) Freeze() error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	awaitStop(p.Pid())
	return nil
}

// Kill is kill -9 for the process and its group. It returns once the process
// has exited.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.Pid(), syscall.SIGKILL) // fails only if all have exited
	}
	<-p.done
}

// Stop sends SIGTERM and returns the result of Wait. A process that is still
// there after grace is killed.
func (p *Process) Stop(grace time.Duration) error {
	// A frozen process must run to see the request.
	if err := errors.Join(p.Signal(syscall.SIGTERM), p.Signal(syscall.SIGCONT)); err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-time.After(grace):
		p.Kill()
		return fmt.Errorf("still running %v after SIGTERM, so killed", grace)
	}
}
