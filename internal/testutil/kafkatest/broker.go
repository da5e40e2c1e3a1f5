// Package kafkatest runs a Kafka broker on loopback, for tests and benchmarks.
//
// The broker is Apache Kafka in KRaft mode, whose jars Maven fetches once into
// the user's cache directory. On a machine without Java or Maven it is kfake, a
// far more forgiving stand-in, unless the environment has CI=true: then that is
// an error.
//
// The package imports none of the code that it serves to test.
package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/internal/testutil/freeport"
)

// Config describes a broker. The zero value is fit for tests.
type Config struct {
	// Dir is an empty directory for the broker's data and its log, kafka.log.
	// If unset, a temporary one is used, and Close removes it.
	Dir string
	// Properties are "name=value" lines that override server.properties. The
	// stand-in ignores them.
	Properties []string
	// FullSpeed runs the JVM as in production: slower to start, and quicker
	// under sustained load. Benchmarks want it.
	FullSpeed bool

	listeners string // further ones, each followed by a comma
}

// A Broker is a one-node Kafka cluster. It creates no topic unless asked to.
// Addr and Real may be called at any time; its other methods must not overlap.
type Broker struct {
	server           server
	running          bool
	port, controller freeport.Port
	temporary        string
}

type server interface {
	start() (exited <-chan struct{}, err error)
	stop() error
	kill()
	lastWords() string
}

// Prepare fetches Apache Kafka if it is not yet cached. If brokers on this
// machine will be stand-ins instead, it says why.
func Prepare(ctx context.Context) (whyStandIn string, err error) {
	_, err = install(ctx)
	if fallsBack(err) {
		return err.Error(), nil
	}
	return "", err
}

func fallsBack(err error) bool { return errors.Is(err, errMissingTool) && os.Getenv("CI") != "true" }

// Open starts a broker and waits until it serves. The caller must Close it.
func Open(ctx context.Context, cfg Config) (*Broker, error) {
	b := new(Broker)
	if err := b.open(ctx, cfg); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) open(ctx context.Context, cfg Config) (err error) {
	if cfg.Dir == "" {
		if b.temporary, err = os.MkdirTemp("", "kafkatest-"); err != nil {
			return err
		}
		cfg.Dir = b.temporary
	}
	if b.port, err = freeport.Reserve(); err != nil {
		return err
	}
	if b.controller, err = freeport.Reserve(); err != nil {
		return err
	}
	switch in, err := install(ctx); {
	case fallsBack(err):
		b.server = &standIn{port: b.port.Number, dir: filepath.Join(cfg.Dir, "data")}
	case err != nil:
		return err
	default:
		if b.server, err = newApache(in, cfg, b.Addr(), b.controller.Addr()); err != nil {
			return err
		}
	}
	return b.start(ctx)
}

// Addr returns the broker's host:port, which restarts do not change.
func (b *Broker) Addr() string { return b.port.Addr() }

// Real reports whether the broker is Apache Kafka.
func (b *Broker) Real() bool {
	_, ok := b.server.(*apache)
	return ok
}

// Stop shuts the broker down in good order, if it is running.
func (b *Broker) Stop() error {
	if !b.running {
		return nil
	}
	b.running = false
	if err := b.server.stop(); err != nil {
		return fmt.Errorf("stop Kafka: %w\n%s", err, b.server.lastWords())
	}
	return nil
}

// Kill is kill -9, if the broker is running. The stand-in can only be stopped.
func (b *Broker) Kill() {
	if b.running {
		b.running = false
		b.server.kill()
	}
}

// Restart starts the broker on the same address and data, stopping it first if
// it is running, and waits until it serves.
func (b *Broker) Restart() error {
	if err := b.Stop(); err != nil {
		return err
	}
	return b.start(context.Background())
}

// Close kills the broker and gives up its ports.
func (b *Broker) Close() error {
	b.Kill()
	b.port.Release()
	b.controller.Release()
	return os.RemoveAll(b.temporary)
}

func (b *Broker) start(ctx context.Context) error {
	exited, err := b.server.start()
	if err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	b.running = true
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := b.probe(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("the Kafka broker exited as it started:\n%s", b.server.lastWords())
		case <-ctx.Done():
			return fmt.Errorf("the Kafka broker does not serve: %w\n%s", err, b.server.lastWords())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// probe succeeds once the broker can coordinate transactions, which is the last
// thing that it becomes able to do.
func (b *Broker) probe(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = new("kafkatest")
	request.TransactionTimeoutMillis = 1000
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.ErrorCode)
}
