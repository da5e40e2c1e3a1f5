package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/internal/child"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A Process is a program that can be started again and again, with one log for
// all of its lives. Running, Pid and Log may be called at any time; calls of its
// other methods must not overlap.
type Process struct {
	Name string
	// Env is added to the environment at the next start, as NAME=VALUE.
	Env []string

	t    T
	argv func() []string
	log  string
	net  *faultnet.Network // may be nil

	mu       sync.Mutex
	life     *child.Process // nil before the first start
	excused  bool           // this life's end was asked for, or waited for
	reported int            // how much of the log has been searched for crashes
}

// Spawn starts a program that has nothing to do with a cluster's network.
func Spawn(t T, name string, argv ...string) *Process {
	t.Helper()
	p := newProcess(t, TempDir(t), name, nil, func() []string { return argv })
	p.Start()
	return p
}

func newProcess(t T, dir, name string, net *faultnet.Network, argv func() []string) *Process {
	p := &Process{Name: name, t: t, argv: argv, log: filepath.Join(dir, name+".log"), net: net}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("the end of %s:\n%s", p.log, lastLines(p.Log(), 25))
		}
	})
	return p
}

// Start starts the program, and does not wait for it to do anything.
func (p *Process) Start() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is already running", p.Name)
	}
	p.inspect()
	cmd := command(p.argv(), p.Env)
	var (
		life *child.Process
		err  error
	)
	start := func() (pid int) {
		if life, err = child.StartLogged(cmd, p.log); err != nil {
			return 0
		}
		return life.Pid()
	}
	if p.net != nil {
		p.net.Launch(p.Name, start)
	} else {
		start()
	}
	check(p.t, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.life, p.excused = life, false
}

// Kill is kill -9, if the process is running. It returns once it is gone.
func (p *Process) Kill() {
	p.t.Helper()
	if p.Running() {
		p.excuse().Kill()
	}
	p.inspect()
}

// Abandon is Kill for a process that may also have ended by itself.
func (p *Process) Abandon() {
	p.t.Helper()
	p.excuse()
	p.Kill()
}

// Stop sends SIGTERM, and waits for the process to exit with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	if err := p.excuse().Stop(wait.Patience); err != nil {
		p.t.Fatalf("stop %s: %v", p.Name, err)
	}
	p.inspect()
}

// Restart kills the process, if it is running, and starts it.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// Freeze sends SIGSTOP, and returns once the process has stopped.
func (p *Process) Freeze() {
	p.t.Helper()
	check(p.t, p.current().Freeze())
}

// Thaw sends SIGCONT.
func (p *Process) Thaw() {
	p.t.Helper()
	p.Signal(syscall.SIGCONT)
}

// Signal sends a signal. If that ends the process, call Wait.
func (p *Process) Signal(sig syscall.Signal) {
	p.t.Helper()
	check(p.t, p.current().Signal(sig))
}

// Wait waits for the process to exit by itself, and returns its exit status, or
// -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	status := exitStatus(p.t, p.Name, p.excuse())
	p.inspect()
	return status
}

// Running reports whether the process exists, even if it is frozen.
func (p *Process) Running() bool {
	life := p.current()
	return life != nil && life.Running()
}

// Pid returns the process id of the newest life.
func (p *Process) Pid() int { return p.current().Pid() }

// Log returns all that the process has written to either output, in all its lives.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.log) // absent until the first start
	return string(log)
}

// WaitLog waits until the log matches a regular expression, and returns the
// first match followed by its groups.
func (p *Process) WaitLog(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	p.await(fmt.Sprintf("%s to log %q", p.Name, pattern), func() error {
		if match = re.FindStringSubmatch(p.Log()); match == nil {
			return errors.New("it has not")
		}
		return nil
	})
	return match
}

// await is Await, but gives up at once if the process is gone.
func (p *Process) await(what string, check func() error) {
	p.t.Helper()
	wait.For(p.t, what, func() error {
		p.t.Helper()
		running := p.Running()
		err := check()
		if err != nil && !running {
			p.t.Fatalf("waited for %s, but it is not running: %v", what, err)
		}
		return err
	})
}

func (p *Process) current() *child.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.life
}

func (p *Process) excuse() *child.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.excused = true
	return p.life
}

// inspect is the inquest into a life that has ended.
func (p *Process) inspect() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life == nil {
		return
	}
	log := p.Log()
	checkForCrash(p.t, p.Name, log[p.reported:])
	if !p.excused {
		p.t.Errorf("%s exited unbidden (%v):\n%s", p.Name, p.life.Wait(), lastLines(log, 5))
	}
	p.reported, p.excused = len(log), true
}

// command keeps the developer's own settings from reaching the program.
func command(argv, env []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "TENURE_") || strings.HasPrefix(v, "KAFKA_")
	})
	// By default the race detector sleeps for a second at exit.
	cmd.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, env)
	return cmd
}

func exitStatus(t T, name string, life *child.Process) (status int) {
	t.Helper()
	select {
	case <-life.Done():
	case <-time.After(wait.Patience):
		life.Kill()
		t.Fatalf("%s did not exit within %v", name, wait.Patience)
	}
	err := life.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	check(t, err)
	return 0
}

// crash also matches a panic that net/http has recovered from.
var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE)|http: panic serving`)

func checkForCrash(t T, name, output string) {
	t.Helper()
	if at := crash.FindStringIndex(output); at != nil {
		report := output[at[0]:]
		t.Errorf("%s crashed or raced:\n%s", name, report[:min(len(report), 8<<10)])
	}
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
