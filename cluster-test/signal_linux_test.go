package clustertest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// reportingChild logs each signal that it gets.
const reportingChild = `for s in HUP QUIT USR1 USR2; do trap "echo got $s" $s; done; echo started; while :; do sleep 0.05; done`

// undoNohup keeps the processes that a test starts from inheriting an ignored SIGHUP.
func undoNohup(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Log("running under nohup")
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

func TestServeOutlastsSIGHUP(t *testing.T) {
	undoNohup(t)
	o, n, _ := oneNode(t)
	n.Signal(syscall.SIGHUP)
	o.must(n, "PUT", "/v1/kv/a", "1")
	n.Stop() // A signal that had been fatal would show in the exit status.
}

func TestRunPassesSignalsOnAndKeepsItsEntity(t *testing.T) {
	undoNohup(t)
	o, n, _ := oneNode(t)
	spawn := func(name string) *rig.Process {
		return o.Spawn(name, append(o.CLI("run", "device/e", "--worker", name), "--", "sh", "-c", reportingChild)...)
	}
	owner := spawn("a")
	owner.WaitLog("started")
	standby := spawn("b")
	before := o.awaitEntity(n, "e", "a [a b]")
	for name, sig := range map[string]syscall.Signal{"HUP": syscall.SIGHUP, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2} {
		standby.Signal(sig)
		owner.Signal(sig)
		owner.WaitLog("got " + name)
	}
	o.wantSameGrant(n, before)
	owner.Stop()
	standby.WaitLog("started")
	standby.Stop()
	if strings.Contains(standby.Log(), "got ") {
		t.Errorf("a program got a signal from before its start:\n%s", standby.Log())
	}
}

func TestUnderNohupAProgramIgnoresSIGHUP(t *testing.T) {
	o, _, _ := oneNode(t)
	run := o.Spawn("run", append(append([]string{"nohup"}, o.CLI("run", "device/e")...), "--", "sh", "-c", "kill -HUP $$ $PPID; exit 7")...)
	check(t, wait.Equal(run.Wait(), 7))
}

// startWith starts a command on a file of the test's choosing, and returns a wait for its end.
func startWith(t *testing.T, out *os.File, attributes *syscall.SysProcAttr, argv ...string) (*exec.Cmd, func() error) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, attributes
	check(t, errors.Join(cmd.Start(), out.Close()))
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	return cmd, func() error {
		select {
		case err := <-done:
			return err
		case <-time.After(soon):
			return errors.New("it is still running")
		}
	}
}

func TestRunGivesItsEntityUpWhenItsTerminalCloses(t *testing.T) {
	undoNohup(t)
	o, n, c := oneNode(t)
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(t, err)
	defer master.Close()
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(t, errors.Join(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(t, err)
	o.register(n, "e", "n1") // A standby has no program whose death would end it.
	_, ended := startWith(t, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1},
		append(o.CLI("run", "device/e", "--worker", "a", "--ttl", "60s"), "--", "sleep", "600")...)
	o.awaitEntity(n, "e", "n1 [n1 a]")
	check(t, master.Close())
	check(t, ended())
	w, err := c.WorkerStatus(t.Context(), "a")
	check(t, errors.Join(err, wait.Equal(w.Status, api.Unreachable)))
}

func TestServeAndRunOutlastTheReaderOfTheirLogs(t *testing.T) {
	o, n, _ := oneNode(t)
	n.Stop()
	closedPipe := func() *os.File {
		r, w, err := os.Pipe()
		check(t, errors.Join(err, r.Close()))
		return w
	}
	serve, serveEnded := startWith(t, closedPipe(), nil, n.Command()...)
	wait.Within(t, soon, "the node to be ready", n.Ready)
	// The program still dies of SIGPIPE, as it would alone.
	_, runEnded := startWith(t, closedPipe(), nil, append(o.CLI("run", "device/e"), "--", "sh", "-c", "echo; exit 7")...)
	check(t, wait.Equal(fmt.Sprint(runEnded()), "exit status 141"))
	check(t, serve.Process.Signal(syscall.SIGTERM))
	check(t, serveEnded())
}

func TestAWatchEndsWithItsReaderOrASignal(t *testing.T) {
	o, n, _ := oneNode(t)
	o.must(n, "PUT", "/v1/kv/large", strings.Repeat("x", 400<<10))
	// stuck starts a watch that has begun to print more than its pipe holds.
	stuck := func(t *testing.T) (*os.File, *exec.Cmd, func() error) {
		r, w, err := os.Pipe()
		check(t, err)
		t.Cleanup(func() { _ = r.Close() })
		cmd, ended := startWith(t, w, nil, o.CLI("watch", "--initial", "--json")...)
		_, err = r.Read(make([]byte, 1))
		check(t, err)
		return r, cmd, ended
	}
	t.Run("the reader goes", func(t *testing.T) {
		r, _, ended := stuck(t)
		check(t, r.Close())
		check(t, wait.Equal(fmt.Sprint(ended()), "signal: broken pipe"))
	})
	t.Run("SIGTERM", func(t *testing.T) {
		_, cmd, ended := stuck(t)
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, wait.Equal(fmt.Sprint(ended()), "exit status 143"))
	})
}

func TestASecondCtrlCEndsARunThatIsWaitingForItsProgram(t *testing.T) {
	o, _, _ := oneNode(t)
	pidFile := filepath.Join(o.Dir, "pid")
	run := o.Spawn("run", append(o.CLI("run", "device/e", "--ttl", "60s", "--grace", "30s"), "--",
		"sh", "-c", `trap 'echo got TERM' TERM; echo $$ >"$0"; echo started; while :; do sleep 0.05; done`, pidFile)...)
	run.WaitLog("started")
	run.Signal(syscall.SIGINT)
	run.WaitLog("got TERM")
	run.Signal(syscall.SIGINT)
	check(t, wait.Equal(run.Wait(), 130))
	pid, err := os.ReadFile(pidFile)
	check(t, err)
	wait.Within(t, soon, "the program to die", func() error {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat")
		return wait.Equal(err != nil || strings.Contains(string(stat), ") Z "), true)
	})
}
