// Package kafkatest runs Kafka on loopback, for tests and benchmarks: one broker, or a cluster.
//
// It is Apache Kafka, whose jars Maven fetches once into the user's cache
// directory. On a machine without Java or Maven a lone broker is kfake, a far
// more forgiving stand-in, unless the environment has CI=true: then that is an error.
//
// The package imports none of the code that it serves to test.
package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tenure/tenure/internal/testutil/freeport"
)

// Config describes a cluster. The zero value is one broker that is fit for
// tests, and creates no topic unless asked to.
type Config struct {
	// Dir is an empty directory for the data and the logs, each named kafka.log.
	// If unset, a temporary one is used, and Close removes it.
	Dir string
	// Brokers is how many there are. Several have a controller in a process of its
	// own, which stays up, and keep up to three replicas of a topic, two of them in sync.
	// The controller gives up on a silent broker after six seconds.
	Brokers int
	// Properties are "name=value" lines that override all others. The stand-in ignores them.
	Properties []string
	// Defaults leaves all but the addresses and directories as Kafka has them.
	// With fewer than three brokers no transaction can then start.
	Defaults bool
	// Oldest runs the oldest version that Tenure supports, with ZooKeeper. A broker
	// that was killed can be restarted only when the others have given up on it.
	Oldest bool
	// Metered gives a lone broker a Meter.
	Metered bool
	// FullSpeed runs the JVM as in production: slower to start, and quicker
	// under sustained load. Benchmarks want it.
	FullSpeed bool

	listeners string // further ones, each followed by a comma
	jvm       []string
	meter     *Meter
}

func (cfg Config) needsApache() bool {
	return cfg.Brokers > 1 || cfg.Defaults || cfg.Oldest || cfg.Metered
}

// A Cluster is some brokers and their controller.
type Cluster struct {
	// Brokers have the ids 1, 2 and so on.
	Brokers []*Broker
	// Meter is nil unless it was asked for.
	Meter *Meter

	controller *apache // nil where the lone broker is its own
	ports      []freeport.Port
	temporary  string
}

// Prepare fetches Apache Kafka if it is not yet cached. If brokers on this
// machine will be stand-ins instead, it says why.
func Prepare(ctx context.Context) (whyStandIn string, err error) {
	_, err = install(ctx, newestVersion)
	if fallsBack(err) {
		return err.Error(), nil
	}
	return "", err
}

func fallsBack(err error) bool { return errors.Is(err, errMissingTool) && os.Getenv("CI") != "true" }

// Open starts a lone broker and waits until it serves. The caller must Close it.
func Open(ctx context.Context, cfg Config) (*Broker, error) {
	c, err := OpenCluster(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return c.Brokers[0], nil
}

// OpenCluster starts a cluster and waits until it serves. The caller must Close it.
func OpenCluster(ctx context.Context, cfg Config) (*Cluster, error) {
	version := newestVersion
	if cfg.Oldest {
		version = oldestVersion
	}
	in, err := install(ctx, version)
	if err != nil && (!fallsBack(err) || cfg.needsApache()) {
		return nil, err
	}
	if !cfg.Oldest && !cfg.FullSpeed {
		cfg.jvm = append(cfg.jvm, "-XX:SharedArchiveFile="+in.classes())
	}
	return openCluster(ctx, in, cfg)
}

// openCluster starts a stand-in if there is no installation.
func openCluster(ctx context.Context, in installation, cfg Config) (*Cluster, error) {
	cfg.Brokers = max(cfg.Brokers, 1)
	c := new(Cluster)
	err := c.configure(in, cfg)
	if err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) configure(in installation, cfg Config) (err error) {
	if cfg.Dir == "" {
		if c.temporary, err = os.MkdirTemp("", "kafkatest-"); err != nil {
			return err
		}
		cfg.Dir = c.temporary
	}
	for range 1 + cfg.Brokers + 1 { // for the controller, the brokers and the meter
		port, err := freeport.Reserve()
		if err != nil {
			return err
		}
		c.ports = append(c.ports, port)
	}
	controller := c.ports[0]
	if cfg.Metered {
		if cfg.meter, err = openMeter(c.ports[cfg.Brokers+1].Addr()); err != nil {
			return err
		}
		c.Meter = cfg.meter
	}
	if dir := filepath.Join(cfg.Dir, "controller"); cfg.Oldest {
		c.controller, err = newZooKeeper(in, cfg, dir, controller.Number)
	} else if cfg.Brokers > 1 {
		c.controller, err = newApache(in, cfg, dir, controllerID, controllerProperties(controller.Addr()))
	}
	for id := int32(1); int(id) <= cfg.Brokers && err == nil; id++ {
		b, dir := &Broker{Cluster: c, ID: id, port: c.ports[id], transacts: !cfg.Defaults}, cfg.Dir
		if cfg.Brokers > 1 {
			dir = filepath.Join(dir, fmt.Sprint("broker", id))
		}
		if in == "" {
			b.server = &standIn{port: b.port.Number, dir: filepath.Join(dir, "data")}
		} else {
			b.server, err = newApache(in, cfg, dir, id, cfg.brokerProperties(id, b.Addr(), controller.Addr()))
		}
		c.Brokers = append(c.Brokers, b)
	}
	return err
}

func (c *Cluster) start(ctx context.Context) error {
	if c.controller != nil {
		if _, err := c.controller.start(); err != nil {
			return fmt.Errorf("start Kafka's controller: %w", err)
		}
	}
	for _, b := range c.Brokers {
		if err := b.launch(); err != nil {
			return err
		}
	}
	for _, b := range c.Brokers {
		if err := b.await(ctx, b.listed); err != nil {
			return err
		}
	}
	return c.Brokers[0].await(ctx, c.Brokers[0].probe)
}

// Addrs returns every broker's host:port.
func (c *Cluster) Addrs() (addrs []string) {
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr())
	}
	return addrs
}

// Close kills all the cluster's processes and gives up their ports.
func (c *Cluster) Close() error {
	for _, b := range c.Brokers {
		b.Kill()
	}
	if c.controller != nil && c.controller.process != nil {
		c.controller.kill()
	}
	if c.Meter != nil {
		c.Meter.listener.Close()
	}
	for _, port := range c.ports {
		port.Release()
	}
	return os.RemoveAll(c.temporary)
}
