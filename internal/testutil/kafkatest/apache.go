package kafkatest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/child"
)

//go:embed server.properties
var commonProperties string

func properties(data, addr, controller string, cfg Config) []byte {
	return fmt.Appendf(nil, `%s
log.dirs=%s
listeners=%[6]sPLAINTEXT://%[3]s,CONTROLLER://%[4]s
advertised.listeners=%[6]sPLAINTEXT://%[3]s
controller.quorum.voters=1@%[4]s
%[5]s
`, commonProperties, data, addr, controller, strings.Join(cfg.Properties, "\n"), cfg.listeners)
}

// apache is Apache Kafka, in a process of its own.
type apache struct {
	command func() *exec.Cmd
	log     string
	process *child.Process
}

func newApache(in installation, cfg Config, addr, controller string) (*apache, error) {
	data, settings := filepath.Join(cfg.Dir, "data"), filepath.Join(cfg.Dir, "server.properties")
	if err := os.CopyFS(data, os.DirFS(in.formatted())); err != nil {
		return nil, err
	}
	if err := os.WriteFile(settings, properties(data, addr, controller, cfg), 0o600); err != nil {
		return nil, err
	}
	return &apache{
		command: func() *exec.Cmd { return in.java(context.Background(), cfg.FullSpeed, "kafka.Kafka", settings) },
		log:     filepath.Join(cfg.Dir, "kafka.log"),
	}, nil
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

func (a *apache) kill() { a.process.Kill() }

func (a *apache) lastWords() string {
	log, _ := os.ReadFile(a.log) // only ever adds to another error
	return string(log[max(0, len(log)-4096):])
}

// patience bounds a broker's start or shutdown, on a machine that is very busy.
const patience = 3 * time.Minute
