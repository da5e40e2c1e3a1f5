package clustertest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/freeport"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A devSetup is a place for "tenure dev" to run: a directory, and ports.
type devSetup struct {
	t         *testing.T
	dir       string
	port      int
	kafkaPort int
}

func newDevSetup(t *testing.T) devSetup {
	ports, err := freeport.ReserveRun(25)
	check(t, err)
	t.Cleanup(ports.Release)
	return devSetup{t, filepath.Join(rig.TempDir(t), "it's data"), ports.Number, ports.Number + 24}
}

func (s devSetup) command(flags ...string) []string {
	return append([]string{
		rig.Tenure(s.t), "dev", "--data-dir", s.dir, "--port", strconv.Itoa(s.port), "--kafka-port", strconv.Itoa(s.kafkaPort),
	}, flags...)
}

func (s devSetup) node(i int) rig.Endpoint { return rig.Endpoint("http://" + loopback(s.port+10*i)) }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// start returns once the directions have been printed.
func (s devSetup) start(flags ...string) *rig.Process {
	dev := rig.Spawn(s.t, "dev", s.command(flags...)...)
	dev.WaitLog("Ctrl-C")
	return dev
}

// printed returns the line to paste that matches the pattern.
func printed(dev *rig.Process, pattern string) string {
	return dev.WaitLog(`(?m)^  (` + pattern + `.*)$`)[1]
}

// paste runs a line to its end, and returns its output.
func paste(t *testing.T, line string) string {
	t.Helper()
	return rig.Output(t, "", "sh", "-c", line)
}

// follow runs the printed tail line until it shows the text.
func follow(t *testing.T, dev *rig.Process, text string) {
	tail := rig.Spawn(t, "tail", "sh", "-c", "exec "+printed(dev, `\S+ tail`))
	tail.WaitLog(text)
	tail.Kill()
}

// nodePids returns every process id that "tenure dev" has announced.
func nodePids(t *testing.T, dev *rig.Process) (pids []int) {
	for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(dev.Log(), -1) {
		pid, err := strconv.Atoi(match[1])
		check(t, err)
		pids = append(pids, pid)
	}
	if len(pids) < 3 {
		t.Fatalf("only the pids %v were printed", pids)
	}
	return pids
}

func interrupt(t *testing.T, dev *rig.Process) {
	t.Helper()
	dev.Signal(syscall.SIGINT)
	if status := dev.Wait(); status != 0 || strings.Contains(dev.Log(), "did not stop cleanly") {
		t.Errorf("after Ctrl-C it exited with status %d", status)
	}
	for _, pid := range nodePids(t, dev) {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d was left behind", pid)
		}
	}
}

func TestDevDoesWhatItsDirectionsSay(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	rig.Need(t, "curl")
	s := newDevSetup(t)
	dev := s.start()
	paste(t, printed(dev, "curl -X PUT"))
	follow(t, dev, "/app/greeting.*hello")
	t.Run("kcat", func(t *testing.T) {
		wantChanges(t, kcat(t, loopback(s.kafkaPort), "tenure"), []pair{{"/app/greeting", "hello"}})
	})

	awaitOwner := func(want string) {
		wait.For(t, want+" to own the device", func() error {
			entity, err := rig.JSON[api.Entity](s.node(2).Do(http.MethodGet, "/v1/entities/device/dev1", ""))
			return errors.Join(err, wait.Equal(entity.Owner, want))
		})
	}
	paste(t, printed(dev, "for n in"))
	awaitOwner("n1")
	paste(t, printed(dev, "kill -9"))
	awaitOwner("n2")

	dev.WaitLog("n1 is down")
	byHand := rig.Spawn(t, "n1", "sh", "-c", "exec "+printed(dev, `\S+ serve`))
	wait.For(t, "n1, run by hand", s.node(0).Ready)
	byHand.Stop()
	paste(t, printed(dev, "kill -USR1"))
	wait.For(t, "n1, restarted", s.node(0).Ready)
	dev.WaitLog("n1 is restarting")
	interrupt(t, dev)

	dev = s.start()
	if got := paste(t, printed(dev, "export")+"; "+rig.Tenure(t)+" get /app/greeting"); got != "hello" {
		t.Errorf("on the next run the key holds %q", got)
	}
	follow(t, dev, "/app/greeting.*hello")
	interrupt(t, dev)
}

func TestDevSaysHowANodeThatHasLeftComesBack(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := newDevSetup(t)
	dev := s.start()
	paste(t, printed(dev, "export")+"; "+rig.Tenure(t)+" member leave n3 --timeout 1m")
	rejoin := printed(dev, "rm -r")
	if _, err := os.Stat(filepath.Join(s.dir, "n3.pid")); err == nil || strings.Contains(dev.Log(), "n3 is down") {
		t.Error("n3 keeps its pid file, or is said to be merely down")
	}
	paste(t, rejoin)
	wait.For(t, "n3, as a new member", s.node(2).Ready)
	interrupt(t, dev)
}

func TestDevTakesItsNodesWithItWhenKilled(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ends a process with its parent")
	}
	s := newDevSetup(t)
	put := func(dev *rig.Process, value string) {
		_, err := s.node(0).Do(http.MethodPut, "/v1/kv/k", value)
		check(t, err)
		follow(t, dev, "(?s)first.*"+strings.TrimPrefix(value, "first"))
	}
	dev := s.start()
	put(dev, "first")
	dev.Kill()
	for i := range 3 {
		wait.For(t, fmt.Sprintf("node %d to die", i+1), func() error {
			_, err := s.node(i).Status()
			return wait.Equal(errors.Is(err, syscall.ECONNREFUSED), true)
		})
	}

	dev = s.start()
	put(dev, "second")
	interrupt(t, dev)
}

func TestDevUsesTheBrokersThatItIsGiven(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s, broker, topic := newDevSetup(t), sharedKafka.Broker(t).Addr(), kafkatest.Topic()
	occupy(t, "tcp", loopback(s.kafkaPort)) // it starts no broker of its own
	dev := s.start("--kafka-brokers", broker, "--kafka-topic", topic)
	_, err := s.node(1).Do(http.MethodPut, "/v1/kv/k", "published")
	check(t, err)
	rig.Consume(t, broker, topic).AwaitEvent("the change", func(e api.Event) bool { return e.Key == "/k" })
	follow(t, dev, "published")

	second := newDevSetup(t)
	second.dir = s.dir
	wantFailure(t, rig.Exec(t, "", second.command()...), "another tenure dev", "--data-dir")
	interrupt(t, dev)
}

func TestDevNamesTheFlagThatMovesAPortInUse(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for _, test := range []struct {
		flag, network string
		offset        int
	}{{"--port", "tcp", 0}, {"--port", "tcp", 11}, {"--port", "udp", 22}, {"--port", "tcp", 23}, {"--kafka-port", "tcp", 24}} {
		s := newDevSetup(t)
		addr := loopback(s.port + test.offset)
		occupy(t, test.network, addr)
		wantFailure(t, rig.Exec(t, "", s.command()...), addr, "in use", test.flag)
	}
}
