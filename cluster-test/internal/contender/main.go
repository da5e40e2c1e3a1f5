// Contender is a program that competes for entities of the type "device" through
// the Go API. "contender member" embeds a node, and takes the flags that the rig
// gives to tenure serve. "contender worker" is a worker.
//
// A test drives it over HTTP at --control, and reads what it did in --journal.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node"
)

// holder is what a member and a worker have in common.
type holder interface {
	RegisterCandidate(context.Context, api.EntityID) (api.CandidateRegistration, error)
	RegisterListener(context.Context, string, func(api.OwnershipChange)) (api.ListenerRegistration, error)
	RunWhileOwner(context.Context, api.EntityID, api.OwnerFunc) error
	Done() <-chan struct{}
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var config node.Config
	pflag.StringVar(&config.Name, "name", "", "")
	pflag.StringVar(&config.DataDir, "data-dir", "", "")
	pflag.StringVar(&config.HTTPAddr, "http-addr", "", "")
	pflag.StringVar(&config.RaftAddr, "raft-addr", "", "")
	pflag.StringVar(&config.GossipAddr, "gossip-addr", "", "")
	pflag.StringVar(&config.HTTPAdvertise, "http-advertise", "", "")
	pflag.StringVar(&config.RaftAdvertise, "raft-advertise", "", "")
	pflag.StringVar(&config.GossipAdvertise, "gossip-advertise", "", "")
	pflag.StringSliceVar(&config.Join, "join", nil, "")
	pflag.IntVar(&config.BootstrapExpect, "bootstrap-expect", 0, "")
	endpoints := pflag.StringSlice("endpoints", nil, "where a worker finds the cluster")
	ttl := pflag.Duration("ttl", 0, "a worker's TTL")
	control := pflag.String("control", "", "the address at which to take orders")
	journalPath := pflag.String("journal", "", "the file to which all contenders append")
	pflag.Parse()

	journal, err := os.OpenFile(*journalPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer journal.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	c := &contender{name: config.Name, journal: journal}
	switch role := pflag.Arg(0); role {
	case "member":
		n, err := node.Open(ctx, config)
		if err != nil {
			return err
		}
		c.holder, c.client = n, n.Client()
		return errors.Join(c.serve(ctx, *control), n.Close())
	case "worker":
		if c.client, err = client.New(client.Config{Endpoints: *endpoints, Timeout: time.Minute}); err != nil {
			return err
		}
		w, err := c.client.OpenWorker(ctx, client.WorkerConfig{Name: c.name, TTL: *ttl})
		if err != nil {
			return err
		}
		c.holder = w
		return errors.Join(c.serve(ctx, *control), w.Close(context.Background()))
	default:
		return fmt.Errorf("the role is %q; it must be member or worker", role)
	}
}

// serve takes orders until ctx or the holder ends.
func (c *contender) serve(ctx context.Context, addr string) error {
	failed := make(chan error, 1)
	go func() { failed <- http.ListenAndServe(addr, c.orders()) }()
	select {
	case err := <-failed:
		return err
	case <-c.holder.Done():
	case <-ctx.Done():
	}
	return nil
}
