package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node"
)

const (
	// devicesPrefix, followed by a device's id, is the key of its deviceSpec.
	devicesPrefix = "/netconf/devices/"
	// deviceType is the type of the entity that stands for each device.
	deviceType = "netconf-device"
)

// masterRole is the entity whose owner is the master.
var masterRole = api.EntityID{Type: "topology-netconf", ID: "topology-manager"}

// deviceSpec is what an operator writes into the store for each device.
type deviceSpec struct {
	Address string `json:"address"`
	Config  string `json:"config"`
}

// controller connects to every device, configures those that it owns, and stands for master.
type controller struct {
	name string
	node *node.Node
	log  *slog.Logger
}

// runController prints the node's HTTP endpoint and gossip address, and runs until ctx ends.
func runController(ctx context.Context, name, dataDir, join string) (err error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	n, err := node.Open(ctx, node.Config{
		Name:            name,
		DataDir:         dataDir,
		HTTPAddr:        "127.0.0.1:0",
		RaftAddr:        "127.0.0.1:0",
		GossipAddr:      "127.0.0.1:0",
		Join:            strings.Fields(join),
		BootstrapExpect: len(controllerNames),
		Logger:          log,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	fmt.Println(n.Endpoint(), n.GossipAddr())

	c := &controller{name: name, node: n, log: log}
	g, running := errgroup.WithContext(ctx)
	g.Go(func() error { return n.RunWhileOwner(running, masterRole, c.publishTopology) })
	g.Go(func() error { return c.connectDevices(running) })
	if err := g.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// connectDevices keeps one link to each device that the store lists.
func (c *controller) connectDevices(ctx context.Context) error {
	type link struct {
		address string
		stop    func()
	}
	links := map[string]link{}
	defer func() {
		for _, l := range links {
			l.stop()
		}
	}()
	for events, err := range c.node.Client().Watch(ctx, api.Watch{Prefix: devicesPrefix, Initial: true}) {
		if err != nil {
			return err
		}
		for _, e := range events {
			id, ok := strings.CutPrefix(e.Key, devicesPrefix)
			if !ok {
				continue
			}
			var spec deviceSpec
			if e.Type == api.EventPut && json.Unmarshal(e.Value, &spec) != nil {
				c.log.Warn(`a device must be JSON such as {"address":"host:port","config":"text"}`, "key", e.Key)
			}
			if l, ok := links[id]; ok && l.address != spec.Address {
				l.stop()
				delete(links, id)
			}
			if _, ok := links[id]; !ok && spec.Address != "" {
				links[id] = link{spec.Address, background(ctx, func(ctx context.Context) { c.keepLink(ctx, id, spec.Address) })}
			}
		}
	}
	return nil
}

// background runs f until stop is called, which waits for it.
func background(ctx context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { f(ctx) })
	return func() {
		cancel()
		wg.Wait()
	}
}
