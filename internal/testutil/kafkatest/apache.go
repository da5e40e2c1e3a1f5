package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/child"
)

// apache is a process of Apache Kafka's: a broker, a controller or ZooKeeper.
type apache struct {
	command   func() *exec.Cmd
	data, log string
	process   *child.Process
}

func newProcess(in installation, cfg Config, dir, class string, properties []string) (*apache, error) {
	settings := filepath.Join(dir, "server.properties")
	a := &apache{
		command: func() *exec.Cmd {
			return in.java(context.Background(), cfg.FullSpeed, slices.Concat(cfg.jvm, []string{class, settings})...)
		},
		data: filepath.Join(dir, "data"),
		log:  filepath.Join(dir, "kafka.log"),
	}
	return a, errors.Join(os.MkdirAll(a.data, 0o700), os.WriteFile(settings, propertiesFile(properties...), 0o600))
}

func newApache(in installation, cfg Config, dir string, id int32, role []string) (*apache, error) {
	a, err := newProcess(in, cfg, dir, "kafka.Kafka", slices.Concat(role, []string{"log.dirs=" + filepath.Join(dir, "data")}, cfg.properties()))
	if err != nil || cfg.Oldest {
		return a, err
	}
	if cfg.Brokers == 1 || id == controllerID {
		if err := os.CopyFS(a.data, os.DirFS(in.formatted())); err != nil {
			return nil, err
		}
	}
	identity := propertiesFile("version=1", "cluster.id="+clusterID, fmt.Sprint("node.id=", id))
	return a, os.WriteFile(filepath.Join(a.data, "meta.properties"), identity, 0o600)
}

func newZooKeeper(in installation, cfg Config, dir string, port int) (*apache, error) {
	cfg.jvm = []string{"-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true"}
	return newProcess(in, cfg, dir, "org.apache.zookeeper.server.ZooKeeperServerMain", []string{
		"dataDir=" + filepath.Join(dir, "data"), "clientPortAddress=127.0.0.1", fmt.Sprint("clientPort=", port), "tickTime=500",
	})
}

func (a *apache) start() (exited <-chan struct{}, err error) {
	if a.process, err = child.StartLogged(a.command(), a.log); err != nil {
		return nil, err
	}
	return a.process.Done(), nil
}

func (a *apache) stop() error {
	const afterSIGTERM = 128 + 15 // how the JVM reports an orderly shutdown
	err := a.process.Stop(patience)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == afterSIGTERM {
		return nil
	}
	return err
}

func (a *apache) kill()         { a.process.Kill() }
func (a *apache) freeze() error { return a.process.Freeze() }
func (a *apache) thaw() error   { return a.process.Signal(syscall.SIGCONT) }

func (a *apache) lastWords() string {
	log, _ := os.ReadFile(a.log) // only ever adds to another error
	return string(log[max(0, len(log)-4096):])
}

// patience bounds a broker's start or shutdown, on a machine that is very busy.
const patience = 3 * time.Minute
